tallyho-record(1)

# NAME

tallyho-record - sample a program, with whole stacks and no silent loss

# SYNOPSIS

*tallyho record* [_OPTION_]... *--* _COMMAND_ [_ARG_]...

*tallyho record* [_OPTION_]... {*-p* _PIDS_ | *-t* _TIDS_ | *-a* | *-C* _CPUS_ | *-G* _CGROUPS_}

# DESCRIPTION

*record* samples the target and writes a perf.data file for *tallyho-report*(1)
or perf. It unwinds stacks while recording, and embeds the names of the sampled
functions in the file. The file stays readable if *record* is killed.

At the end, *record* prints the numbers of samples kept and lost, how often the
kernel throttled the event, how often the ring buffers were drained, the share
of stacks that are complete, and the CPU time that could not be sampled.

# OPTIONS

*-e*, *--event* _EVENTS_
	What to sample. The default is cycles, or cpu-clock where there is no PMU.
	In *{a,b}:S*, only _a_ is sampled and _b_ is read with it.
	*calls:*_FUNCTION_ samples each call, and implies *--block* if all the
	events are calls.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of perf.data. An existing file becomes _FILE_.old. *-*
	streams to standard output, and sends the command's standard output to standard
	error. *%r*, *%h* and *%p* are as in *tallyho-stat*(1).

*-z*, *--compress*
	Compress with zstd.

*-q*, *--quiet*
	Leave out the summary.

## Sampling

*-F*, *--freq* _HZ_
	Take _HZ_ samples a second. The default is 999, and *max* is the kernel's limit.

*-c*, *--count* _PERIOD_
	Take a sample every _PERIOD_ events. For a clock, it is in nanoseconds.

*--call-graph* unwind|fp|lbr|none
	Take stacks from unwind tables (the default), frame pointers or branch records,
	or take none. *-g* (*--stacks*) is accepted for compatibility with perf. With
	unwind tables, stacks of CPython 3.10 to 3.14 show its Python functions.

*--block*
	Lose no samples: stop a thread whose ring buffer is nearly full until the
	buffer has been drained. This uses ptrace, and samples user mode only.

*--jitter* _PERCENT_
	Vary each period at random by up to _PERCENT_. This implies *--block*.

*-m*, *--mmap-pages* _PAGES_
	The size of each ring buffer, in pages or as in *8M*, rounded up to a power of two.

## Details

*--memory*
	Sample loads and stores with their address, latency and source, by PEBS or
	IBS, or from the model with *--simulate*.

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

## Exact counts

*--exact*
	Save the cost of each instruction, and the cost and calls of each call path.
	*-e* chooses among the exact events, and *--call-graph none* leaves out the
	paths. With *-c*, save a sample and its stack at every Nth event instead.

*--simulate*[=_MODEL_]
	Like *--exact*, with a model's cycles and misses for each instruction and call
	path. The default events are cycles, instructions, branch-misses,
	L1-dcache-load-misses and cache-misses. With *--memory*, save about one in
	2,000 loads and stores instead, or one in the period of *-c*. See
	*tallyho-stat*(1) for the models.

*--cpu-level* _LEVEL_, *--pin* _LIST_, *--no-pin* _LIST_, *--pin-random*
	As in *tallyho-stat*(1).

## Targets, triggers and catalogs

These are as in *tallyho-stat*(1).

*-p* _PIDS_, *-t* _TIDS_, *-a*, *-C* _CPUS_, *-G* _CGROUPS_
	Sample running processes with their children, threads, CPUs or cgroups. A
	command then only sets how long to sample.

*--no-existing-children*
	With *-p*, leave out the children that are running already. Those that
	start later are still included.

*--function* _NAME_, *--start-at* _LOCATION_, *--stop-at* _LOCATION_, *--children* _PATTERN_, *-D* _MS_, *--control* _CHANNEL_
	Sample only part of the run.

*--catalog* _DIR_, *--cpu-id* _ID_
	See *tallyho-events*(7).

perf's *-T*, *-P*, *-N*, *--buildid-mmap* and *-k mono* are accepted, since
*record* always does what they ask for.

# EXIT STATUS

*record* exits with the command's status. It exits with 126 or 127 if the
command could not start, and with 125 if *record* itself failed.

# SEE ALSO

*tallyho*(1), *tallyho-report*(1), *tallyho-stat*(1)
