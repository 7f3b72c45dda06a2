tallyho-script(1)

# NAME

tallyho-script - print every sample of a recording

# SYNOPSIS

*tallyho script* [*-i* _FILE_] [*-o* _FILE_] [_OPTION_]...

# DESCRIPTION

*script* writes each sample in order of time, in the default layout of *perf
script*, for the tools that parse it. Lost samples, incomplete stacks and
missing names are reported on standard error.

# OPTIONS

*-i*, *--input* _FILE_
	The recording: _perf.data_ by default, and *-* for standard input.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of standard output.

*-F*, *--fields* _LIST_
	Print only these fields. With *+* or *-* before each, add them to the usual
	fields or remove them. The fields are
	*comm*, *pid*, *tid*, *cpu*, *time*, *period*, *event*, *trace*, *addr*,
	*data_src*, *weight*, *ip*, *sym*, *symoff* and *dso*. They always come in
	that order, and the last three need *ip*.

*--inline*, *--no-inline*
	Name inlined functions in every stack, or in none. By default they are named
	where perf names them: in recordings that have copies of the stack.

*--symfs* _DIR_, *--debuginfod*, *--no-cache*
	As in *tallyho-report*(1).

# EXIT STATUS

0, also for a truncated recording. 2 on an error.

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1)
