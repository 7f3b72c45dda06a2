tallyho-stacks(1)

# NAME

tallyho-stacks - print every thread's stack now, and what it is waiting for

# SYNOPSIS

*tallyho stacks* [_OPTION_]... *-p* _PIDS_ | *-t* _TIDS_

# DESCRIPTION

*stacks* prints the stack of each thread, with what the thread is waiting for: a
lock, a file, a socket, a child or a sleep. Threads with the same stack are
grouped, and the largest group comes first. For a glibc mutex it also names the
thread that holds it.

No thread is stopped or signalled, so no system call fails or returns early.
Blocked threads are read through /proc, one after another, and running threads
are sampled once.

It needs the permission that a debugger needs. Your own processes can be read
unless they have changed their user, or *kernel.yama.ptrace_scope* is above 0.

# OPTIONS

*-p*, *--pid* _PIDS_; *-t*, *--tid* _TIDS_
	Running processes with their threads and children; or just these threads.

*--no-existing-children*
	With *-p*, leave out the children.

*--all*
	List every thread of a large group, not only the first five.

*--full-names*
	Do not fold the template arguments of C++ and Rust names.

*--json*
	Write one JSON object. Each item of its _stacks_ has _threads_ and _frames_.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of standard output.

*--inline*, *--no-inline*, *--symfs* _DIR_, *--debuginfod*, *--no-cache*
	As in *tallyho-report*(1).

# EXIT STATUS

0, or 2 on an error, for example if no thread could be read.

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1)
