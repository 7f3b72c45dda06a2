tallyho-stat(1)

# NAME

tallyho-stat - count the events of a command, a process, CPUs or a cgroup

# SYNOPSIS

*tallyho stat* [_OPTION_]... *--* _COMMAND_ [_ARG_]...

*tallyho stat* [_OPTION_]... {*-p* _PIDS_|*-t* _TIDS_|*-a*|*-C* _CPUS_|*-G* _CGROUPS_} [*--* _COMMAND_]

# DESCRIPTION

*stat* counts a command from its exec on, with all its threads and children, and
writes the results to standard error. Beside another target, a command only says
for how long. Ctrl-C still prints the results.

Each count is *counted*, *estimated*, *not-counted*, *unsupported*, *denied* or
*inconsistent*. Only the first two have a value, and all but the first have a
reason, with the fix.

# COUNTING

*-e*, *--event* _EVENTS_
	What to count; see *tallyho-events*(7).

*-M*, *--metrics* _METRICS_
	Metrics, their groups, or _NAME_=_FORMULA_.

*--metric-no-threshold*
	Do not count the events that only a catalog's thresholds need. It needs *-M*.

*-d*, *--detailed*
	Add the loads and misses of the first and last data caches. *-dd* adds the
	instruction cache and the TLBs, and *-ddd* prefetches. It is refused with
	*--exact*.

*-n*, *--null*
	Give only times and peak memory, and open no counter.

*--catalog* _DIR_, *--cpu-id* _ID_
	Take events and metrics from files in the layout of Linux's pmu-events.

*-I*, *--interval-print* _MS_
	Also give each interval.

*-r*, *--repeat* _N_
	Run _N_ times, for the mean and the spread.

*--per-thread*, *--per-process*, *-A*, *--per-cpu*
	Also give each part. The first two follow the target with ptrace.

# THE RUN

*--timeout* _MS_, *--interval-count* _N_
	End after that long, or when _N_ intervals of *-I* are due. A command gets
	SIGTERM, and is counted until it ends.

*--pre* _COMMAND_, *--post* _COMMAND_
	Run a shell command before or after each run, uncounted. If it fails, *stat*
	stops.

# TARGETS

*-p*, *--pid* _PIDS_; *-t*, *--tid* _TIDS_
	Running processes with their children, or threads; and all that they start.

*--no-existing-children*
	With *-p*, leave out the children that are running already. Those that
	start later are still included.

*-a*, *--all-cpus*; *-C*, *--cpu* _CPUS_; *-G*, *--cgroup* _CGROUPS_
	All that runs on every CPU, on some, or in cgroups.

# EXACT COUNTS

*--exact*
	Count user-mode instructions, branches, calls, loads and stores by binary
	translation, with no PMU; and if they are named, *flops*, *bytes-loaded*,
	*bytes-stored* and the instruction mix. It turns off address randomisation, and sets the hash
	seeds of Python and Perl unless they are set.

*--simulate*[=_MODEL_]
	The same, with cycles, cache misses and branch misses from a model of a
	processor. _MODEL_ is *host* or a file; see *tallyho-model*(1). Each such
	value has the source *simulated* and its model's label, which *-x* gives as
	two more columns.

*--cpu-level* *x86-64-v2*|*x86-64-v3*
	The same, showing the program a CPU that is alike on any machine.

*--pin-random*
	The same, with predictable random bytes. Keys that the program makes are then
	not secret.

# TRIGGERS

*--function* _NAME_
	Count only while this function and its callees run.

*--start-at* _PLACE_, *--stop-at* _PLACE_
	Start or stop at a function, an address or an access to a variable.

*--children* _PATTERN_
	Count only the processes whose command matches.

*-D*, *--delay* _MS_; *--control* _CHANNEL_
	Start after a delay, or when told to, as in *perf-stat*(1).

# MORE EVENTS THAN COUNTERS

*--set* _EVENTS_
	A set that takes turns with the other sets. By default sets are made to fit.

*--turn* _MS_|_EVENT_=_COUNT_|*kernel*
	How long a turn lasts: a time, or until an event of *-e* overflows after so
	many. *kernel* leaves the turns to it, which makes the intervals wider.

*--rerun*
	Run the command once for each set, and estimate nothing.

# OUTPUT

*-j*, *--json*; *--csv*
	One JSON object per line, or the same fields as CSV.

*-x*, *--field-separator* _SEP_
	The columns of *perf stat -x*.

*-o*, *--output* _FILE_
	Write there. *%r*, *%h* and *%p* are the rank, the host and the process number.
	Each rank of a parallel job gets a file of its own. An earlier file is replaced
	only once there are results.

*--append*
	Add to the file of *-o*, which several runs may do at once. CSV gets one header.

*--prometheus* _FILE_
	With *-I*, keep counters there for node exporter.

perf's *--topdown*, *--no-aggr*, *--json-output* and *-B* are accepted too.

# ENVIRONMENT

*stat* gives the command *TALLYHO_REGIONS*, which tells its regions where to
report; see *tallyho*(3). *NO_COLOR* turns colour off.

# EXIT STATUS

The command's, or 128 + the signal that killed it. 126 or 127 if it could not
start, and 125 if *stat* itself failed.

# SEE ALSO

*tallyho*(1), *tallyho-compare*(1), *tallyho-doctor*(1), *tallyho-list*(1), *tallyho-merge*(1)
