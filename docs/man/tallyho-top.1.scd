tallyho-top(1)

# NAME

tallyho-top - show the hottest functions while a program runs

# SYNOPSIS

*tallyho top* [_OPTION_]... *--* _COMMAND_ [_ARG_]...

*tallyho top* [_OPTION_]... *-p* _PIDS_ | *-t* _TIDS_ | *-a* | *-C* _CPUS_ | *-G* _CGROUPS_

# DESCRIPTION

*top* samples a target as *tallyho-record*(1) does, and lists its functions,
objects (programs and libraries) or threads on the terminal. _Self_ is the share
of the event that was sampled in a function, and _Total_ also includes its
callees. The line above the table gives the lost samples and incomplete stacks
of the whole run.

When the target ends or you quit, the table for the whole run stays on the
terminal. Nothing is saved.

A command that *top* starts can't use the terminal. If it reads from the
terminal, it gets no input. If it writes to the terminal, the last 64 KiB are
shown when *top* ends. Redirected streams are not affected.

# OPTIONS

*-d*, *--delay* _SECONDS_
	The time between updates, from 0.05 to 3600. The default is 2.

*-e*, *--event* _EVENTS_
	What to sample. The default is cycles, or the clock where there is no PMU.

*-F*, *--freq* _HZ_
	Take about this many samples a second.

*-c*, *--count* _PERIOD_
	Take a sample every _PERIOD_ events.

*--call-graph* unwind|fp|lbr|none
	How to find callers. The default is unwind. With none, sampling costs
	least, and there is no _Total_.

*-g*, *--stacks*; *--block*; *--jitter* _PERCENT_; *-m*, *--mmap-pages* _PAGES_
	As in *tallyho-record*(1).

*-p*, *--pid* _PIDS_; *-t*, *--tid* _TIDS_
	Running processes with their threads and children; or just these threads.

*--no-existing-children*
	With *-p*, leave out the children that are running already. Those that
	start later are still included.

*-a*, *--all-cpus*; *-C*, *--cpu* _CPUS_; *-G*, *--cgroup* _CGROUPS_
	Everything that runs on any CPU, on these CPUs, or in these cgroups.

*--catalog* _DIR_, *--cpu-id* _ID_
	See *tallyho-events*(7).

# KEYS

*f*, *o*, *t*
	List functions, objects or threads.

*s*
	Sort by self, or by total.

*a*
	Show the whole run, or the last interval.

*e*
	Show the next event.

*p*, *Space*
	Pause the display. Sampling goes on.

*Up*, *Down*, *Page Up*, *Page Down*, *Home*
	Scroll.

*q*, *Ctrl-C*
	Quit. An attached process runs on. A command that *top* started gets SIGTERM
	from *q*, or SIGINT from *Ctrl-C*, and is waited for.

# EXIT STATUS

0, or 2 on an error, such as a command that could not start or the lack of a
terminal. A command's own status is printed if it is not 0.

# SEE ALSO

*tallyho*(1), *tallyho-record*(1), *tallyho-report*(1)
