tallyho-stat(1)

# NAME

tallyho-stat - count the events of a command, a process, CPUs or a cgroup

# SYNOPSIS

*tallyho stat* [_OPTION_]... *--* _COMMAND_ [_ARG_]...

*tallyho stat* [_OPTION_]... {*-p* _PIDS_|*-t* _TIDS_|*-a*|*-C* _CPUS_|*-G* _CGROUPS_} [*--* _COMMAND_]

# DESCRIPTION

*stat* counts a command from its exec on, with all its threads and children, and
writes the results to standard error. If you give a command as well as another
target, the command only sets how long to count. *stat* prints the results even
after Ctrl-C.

The status of each count is *counted*, *estimated*, *not-counted*,
*unsupported*, *denied* or *inconsistent*. Only the first two have a value.
Every status except *counted* comes with the cause and the fix.

# COUNTING

*-e*, *--event* _EVENTS_
	The events to count; see *tallyho-events*(7).

*-M*, *--metrics* _METRICS_
	Compute metrics. Each item is a metric, a metric group, or _NAME_=_FORMULA_.

*--metric-no-threshold*
	Do not count the events that only a catalog's thresholds need. It needs *-M*.

*-d*, *--detailed*
	Add the loads and misses of the first and last data caches. *-dd* adds the
	instruction cache and the TLBs, and *-ddd* prefetches. It is refused with
	*--exact*.

*-n*, *--null*
	Report only times and peak memory, and open no counter.

*--catalog* _DIR_, *--cpu-id* _ID_
	Take events and metrics from files in the layout of Linux's pmu-events.

*-I*, *--interval-print* _MS_
	Also report the counts of each interval of _MS_ milliseconds.

*-r*, *--repeat* _N_
	Run the command _N_ times, and report the mean and the spread.

*--per-thread*, *--per-process*, *-A*, *--per-cpu*
	Also report each thread, process or CPU. The first two follow the target with
	ptrace.

# THE RUN

*--timeout* _MS_, *--interval-count* _N_
	End the run after _MS_ milliseconds, or after _N_ intervals of *-I*. A command
	gets SIGTERM, and is counted until it ends.

*--pre* _COMMAND_, *--post* _COMMAND_
	Run a shell command before or after each run, uncounted. If it fails, *stat*
	stops.

# TARGETS

*-p*, *--pid* _PIDS_; *-t*, *--tid* _TIDS_
	Count running processes with their children, or count running threads. Both
	include any threads and processes that they start.

*--no-existing-children*
	With *-p*, leave out the children that are running already. Those that
	start later are still included.

*-a*, *--all-cpus*; *-C*, *--cpu* _CPUS_; *-G*, *--cgroup* _CGROUPS_
	Count everything that runs on all CPUs, on these CPUs, or in these cgroups.

# EXACT COUNTS

*--exact*
	Count user-mode instructions, branches, calls, loads and stores by binary
	translation, which needs no PMU. *-e* can also name *flops*, *bytes-loaded*,
	*bytes-stored* and the instruction mix. This option turns off address
	randomisation, and sets the hash seeds of Python and Perl unless they are
	already set. A program that opens counters itself gets exact ones; see
	*tallyho-run*(1).

*--simulate*[=_MODEL_]
	Like *--exact*, and also simulate cycles, cache misses and branch misses with a
	model of a processor. _MODEL_ is *host* or a file; see *tallyho-model*(1). Each
	simulated value has the source *simulated* and the model's label, which *-x*
	adds as two more columns.

*--cpu-level* *x86-64-v2*|*x86-64-v3*|*x86-64-v4*
	Like *--exact*, and show the program the same CPU on every machine, so that
	libraries select the same code.

*--pin* _LIST_, *--no-pin* _LIST_
	Like *--exact*, and make the things in the comma-separated _LIST_ the same on
	every run and machine, or leave them as they are:

	- *threads*: a process's threads run one at a time, in an order that repeats.
	- *clock*: time passes with the instructions that run. It includes *threads*.
	- *cpus*[=_N_]: the program sees an idle machine with _N_ CPUs, 4 by default.
	- *environment*: the variables are sorted, and their size does not move the stack.
	- *all*: those four.
	- *date*[=_SECONDS_]: the clock starts at 2025-01-01, or _SECONDS_ after the
	  Unix epoch, instead of at the real date. It includes *clock*.

*--pin-random*
	Like *--exact*, and give the program the same random bytes on every run. Keys
	that it generates are then not secret.

# TRIGGERS

*--function* _NAME_
	Count only while this function and its callees run.

*--start-at* _LOCATION_, *--stop-at* _LOCATION_
	Start or stop counting at a function, at 0x_ADDRESS_, or at an access to a
	variable: *read:*_VARIABLE_, *write:*_VARIABLE_ or *access:*_VARIABLE_.

*--children* _PATTERN_
	Count only the processes whose name or first argument matches.

*-D*, *--delay* _MS_; *--control* _CHANNEL_
	Start after a delay, or when told to, as in *perf-stat*(1).

# MULTIPLEXING

If there are more hardware events than counters, *stat* divides the events into
event sets, gives each set short time slices, and scales up the counts.

*--set* _EVENTS_
	Define an event set. By default, *stat* makes sets that fit the counters.

*--turn* _MS_|_EVENT_=_COUNT_|*kernel*
	Set the length of a time slice: _MS_ milliseconds, or until an event of *-e*
	has counted _COUNT_ more. With *kernel*, the kernel multiplexes as it does for
	perf, which gives wider confidence intervals.

*--rerun*
	Run the command once for each event set, instead of multiplexing.

# OUTPUT

*-j*, *--json*; *--csv*
	Write one JSON object per line, or the same fields as CSV.

*-x*, *--field-separator* _SEP_
	Write the columns of *perf stat -x*.

*-o*, *--output* _FILE_
	Write the results to _FILE_. In its name, *%r* is the rank, *%h* the host and
	*%p* the process ID. Each rank of a parallel job gets its own file. An existing
	file is replaced only when there are results.

*--append*
	Append to the file of *-o*. Several runs may append at once, and CSV gets only
	one header.

*--prometheus* _FILE_
	With *-I*, update _FILE_ after each interval, for Prometheus's node exporter.

perf's *--topdown*, *--no-aggr*, *--json-output* and *-B* are accepted too.

# ENVIRONMENT

*stat* gives the command *TALLYHO_REGIONS*, which tells its regions where to
report; see *tallyho*(3). *NO_COLOR* turns colour off.

# EXIT STATUS

*stat* exits with the command's status, or with 128 plus the number of the
signal that killed it. It exits with 126 or 127 if the command could not start,
and with 125 if *stat* itself failed.

# EXAMPLES

```
tallyho stat -e task-clock,page-faults -r 5 -- ./program
tallyho stat --exact --function solve -- ./program
```

# SEE ALSO

*tallyho*(1), *tallyho-compare*(1), *tallyho-doctor*(1), *tallyho-list*(1), *tallyho-merge*(1)
