tallyho-record(1)

# NAME

tallyho-record - sample a program, with whole stacks and no silent loss

# SYNOPSIS

*tallyho record* [_OPTION_]... *--* _COMMAND_ [_ARG_]...

*tallyho record* [_OPTION_]... {*-p* _PIDS_ | *-t* _TIDS_ | *-a* | *-C* _CPUS_ | *-G* _CGROUP_}

# DESCRIPTION

*record* samples the target and writes a perf.data file for *tallyho-report*(1)
or perf. Stacks are unwound while recording, and the file carries the names of
the sampled functions. It stays readable if *record* is killed.

The closing summary gives the samples kept and lost, throttling, wake-ups, the
share of whole stacks, and the CPU time that could not be sampled.

# OPTIONS

*-e*, *--event* _EVENTS_
	What to sample. The default is cycles, or cpu-clock where there is no PMU.
	In *{a,b}:S*, only _a_ is sampled and _b_ is read with it.
	*calls:*_FUNCTION_ samples each call, and implies *--block* if all the
	events are calls.

*-o*, *--output* _FILE_
	Where to write; perf.data by default. An earlier file becomes _FILE_.old.
	*-* streams, and moves the command's standard output to standard error.

*-z*, *--compress*
	Compress with zstd.

*-q*, *--quiet*
	Leave out the summary.

## Sampling

*-F*, *--freq* _HZ_
	Samples a second; 999 by default, or *max* for the kernel's limit.

*-c*, *--count* _PERIOD_
	Events for each sample; nanoseconds for a clock.

*--call-graph* unwind|fp|lbr|none
	Take stacks from unwind tables (the default), frame pointers or branch
	records, or take none. *-g* (*--stacks*) is accepted, as perf has it. With
	unwind tables, stacks of CPython 3.10 to 3.14 show its Python functions.

*--block*
	Lose nothing: stop a thread until its buffer is drained. It uses ptrace, and
	samples user mode only.

*--jitter* _PERCENT_
	Draw each period at random from this far either side. It blocks too.

*-m*, *--mmap-pages* _PAGES_
	The size of each buffer, in pages or as in *8M*, rounded up to a power of two.

## Details

*--memory*
	Sample loads and stores with their address, latency and source, by PEBS or
	IBS.

*-d*, *--data*
	Record data addresses.

*-b*, *--branch-any*; *-j*, *--branch-filter* _KINDS_
	Record the latest branches: all, or those among any_call, any_ret, ind_call
	and cond, in mode u or k.

*--off-cpu*
	Also record where threads wait, what for, and for how long. It needs no root,
	and includes waits that began before the recording or outlast it.

*--wall*
	Make one profile of all of every thread's time: running, blocked, or waiting
	for a CPU. It samples the clock, so it takes no *-e*.

## The exact engine

*--exact*
	Save the cost of each instruction, and the cost and calls of each call path.
	*-e* chooses among the exact events, and *--call-graph none* leaves out the
	paths. With *-c*, save a sample and its stack at every Nth event instead.

*--simulate*[=_MODEL_], *--cpu-level* _LEVEL_, *--pin-random*
	As in *tallyho-stat*(1).

## Targets, triggers and catalogs

These are as in *tallyho-stat*(1).

*-p* _PIDS_, *-t* _TIDS_, *-a*, *-C* _CPUS_, *-G* _CGROUP_
	Running processes with their children, threads, CPUs or a cgroup. A command
	then only says for how long.

*--no-existing-children*
	With *-p*, leave out the children that are running already. Those that
	start later are still included.

*--function* _NAME_, *--start-at* _PLACE_, *--stop-at* _PLACE_, *--children* _PATTERN_, *-D* _MS_, *--control* _CHANNEL_
	Sample only part of the run.

*--catalog* _DIR_, *--cpu-id* _ID_
	Where vendors' event names come from.

perf's *-T*, *-P*, *-N*, *--buildid-mmap* and *-k mono* ask for what is always done.

# EXIT STATUS

The command's; 126 or 127 if it could not start; 125 if *record* itself failed.

# SEE ALSO

*tallyho*(1), *tallyho-report*(1), *tallyho-stat*(1)
