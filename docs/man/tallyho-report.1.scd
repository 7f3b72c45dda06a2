tallyho-report(1)

# NAME

tallyho-report - show where a recording's samples fell

# SYNOPSIS

*tallyho report* [*-i* _FILE_]... [*--format* _FORMAT_] [*-o* _FILE_] [_OPTION_]... [_FILE_]...

# DESCRIPTION

*report* sums recordings from *tallyho record* or from perf. It first states what
was lost, cut short or has no names, and then lists the hottest functions.

# OPTIONS

*-i*, *--input* _FILE_
	A recording: _perf.data_ by default, and *-* for standard input. Several merge.

*--diff* _FILE_
	Show each function's change from this recording, in the event's own unit.

*--format* *text*|*json*|*folded*|*html*|*pprof*|*callgrind*
	The default is text, unless the name of *-o* ends in _.json_, _.folded_,
	_.html_, _.pb.gz_, _.pprof_ or _.callgrind_, or holds _callgrind.out_.
	Folded stacks are those of one event. KCachegrind and
	*callgrind_annotate*(1) read the last format.

*-o*, *--output* _FILE_
	Write here, not to standard output.

## Views

*-s*, *--sort* *function*|*total*|*object*|*thread*|*process*|*line*|*comm*
	What the rows are. Processes have their command lines, and *comm* sums the
	threads of one name. Several keys with commas between, other than *total*,
	give a row for each combination.

*--callers* _FUNCTION_, *--callees* _FUNCTION_
	What calls it, and what it calls. An exact profile has the number of calls.

*--tree*, *--inverted*
	The call tree, from its roots or from its leaves.

*--percent-limit* _PERCENT_
	The lightest branches of a tree to show. The default is 1.

*--annotate* _FUNCTION_
	Its source and instructions, with the samples beside them.

*--memory*
	Memory samples by level, function and cache line.

*--branches*
	Recorded branches, by misprediction.

*--off-cpu*
	The time that threads spent blocked or waiting for a CPU, by the program's own
	function and line, and by what it waited for. A recording made with *--wall*
	gets this table by default, with the running time too.

*--limit* _N_, *--all*
	How many rows a table has. Text fits one screen by default.

*-n*, *--show-nr-samples*
	Tables give samples in place of time.

*--periods*
	Folded stacks count periods, not samples.

## Filters

A pattern is a name, or has a shell's wildcards.

*-e*, *--event* _EVENT_
	Only this event. A hybrid CPU's core types are summed, unless _EVENT_ names
	one, as *cpu_core/cycles/* does.

*--thread* _LIST_, *--pid* _LIST_
	Only these threads, by ID or by a pattern for their name; only these processes.

*--time* _FROM_,_UNTIL_
	Seconds after the first sample. Either may be left out.

*--function* _PATTERN_
	Only stacks that hold such a function.

*--object* _PATTERN_
	Only samples that were taken in such an object.

## Names

*--inline*, *--no-inline*
	Name inlined functions always, or never. By default they are named in
	sampled recordings that have stacks. With *--inline*, an exact profile shows
	no callers.

*--symfs* _DIR_
	Look for the recorded files under _DIR_ first.

*--debuginfod*
	Fetch missing files from the servers in *DEBUGINFOD_URLS*.

*--no-cache*
	Neither read nor write _~/.cache/tallyho/names_, which holds the kernel's names
	and those from libraries' debug files.

## perf's spellings

*--sort* takes perf's *srcline*, *symbol*, *dso*, *pid*, *tid* and *tgid*.
*--children* is *--sort total*. *-g* is *--tree*,
*-g callee* is *--inverted*, and *-g folded* is that format. *--dsos* is
*--object*, and *--comms* and *--tid* are *--thread*. *--stdio*, *--no-children*,
*-g none* and *-f* ask for what is done anyway.

# EXIT STATUS

0, also for a recording that was cut short. 2 on an error.

# SEE ALSO

*tallyho*(1), *tallyho-annotate*(1), *tallyho-diff*(1), *tallyho-record*(1),
*tallyho-script*(1)
