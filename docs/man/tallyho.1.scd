tallyho(1)

# NAME

tallyho - count and sample the events of Linux programs

# SYNOPSIS

*tallyho* _command_ [_option_]...

*tallyho* *help* [_command_]

*tallyho* *--version*

# DESCRIPTION

Tallyho measures programs with the kernel's software events and with the CPU's
hardware counters, the performance monitoring unit (PMU). Where there is no PMU,
it can count instructions exactly by binary translation, and simulate cycles and
cache misses. Every count has a status and a source. If an event can't be
counted, Tallyho gives the cause and the fix instead of a value.

Every command refuses an option that would have no effect, such as one that
needs another option, and the message explains why.

# COMMANDS

*stat*
	Count events.

*record*
	Sample events into a perf.data file.

*report*, *script*
	Summarise a recording, or print its samples.

*annotate*, *diff*
	Show the samples in one function's code, or the change between two recordings.

*stacks*
	Print every thread's stack now, and what it is waiting for.

*top*
	Show the busiest functions as they run.

*compare*
	Tell whether one command is faster than another, or than a saved baseline.

*merge*
	Combine saved counts, such as those of a parallel job's ranks.

*run*
	Give a program that opens counters itself a PMU, on any machine.

*verify*
	Check the CPU's counters against exact counts.

*list*, *encode*
	Search the events, or show what a name means to the kernel.

*model*
	Print a model of a processor for *--simulate*.

*doctor*
	Show what you can measure on this machine.

# TARGETS

The target is what Tallyho measures. If you give a command after *--* as well as
another target, the command only sets how long to measure.

*--* _command_ [_argument_]...
	Start a command, and measure it from its exec on, with its threads and
	children.

*-p* _pids_, *-t* _tids_
	Running processes with their children, or single threads.

*-a*, *-C* _cpus_
	Everything on all CPUs, or on those listed, such as 0,2-5.

*-G* _cgroups_
	Everything in these cgroups.

# FILES

_~/.cache/tallyho_
	The caches of function names and of translated code. You can delete them at any
	time. *XDG_CACHE_HOME* replaces _~/.cache_, and if it is _/dev/null_, nothing is
	cached.

# EXIT STATUS

*stat*, *record* and *run* exit with the command's status, or with 128 plus the
signal's number if it was killed. They exit with 126 or 127 if it could not
start, and with 125 for a failure of their own. The other commands exit with 2
on an error.

# EXAMPLES

```
tallyho doctor
tallyho stat -- xz -k data
tallyho record -- ./program && tallyho report
```

# SEE ALSO

*tallyho-stat*(1), *tallyho-record*(1), *tallyho-report*(1),
*tallyho-annotate*(1), *tallyho-diff*(1),
*tallyho-script*(1), *tallyho-stacks*(1), *tallyho-top*(1),
*tallyho-compare*(1), *tallyho-run*(1),
*tallyho-merge*(1), *tallyho-verify*(1), *tallyho-list*(1),
*tallyho-model*(1), *tallyho-valgrind*(1),
*tallyho-encode*(1), *tallyho-doctor*(1), *tallyho*(3), *tallyho-events*(7),
*perf_event_open*(2)
