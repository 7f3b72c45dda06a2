tallyho-report(1)

# NAME

tallyho-report - show where a recording's samples fell

# SYNOPSIS

*tallyho report* [*-i* _FILE_]... [*--format* _FORMAT_] [*-o* _FILE_] [_OPTION_]... [_FILE_]...

# DESCRIPTION

*report* summarises recordings from *tallyho record* or from perf. It starts
with notes on lost samples, incomplete stacks and missing names, and then lists
the hottest functions.

# OPTIONS

*-i*, *--input* _FILE_
	Read this recording instead of _perf.data_. *-* is standard input. Several
	recordings are merged.

*--diff* _FILE_
	Show each function's change from this recording, in the event's own unit.

*--format* *text*|*json*|*folded*|*html*|*svg*|*pprof*|*callgrind*
	The default is text, unless the name of *-o* ends in _.json_, _.folded_,
	_.html_, _.svg_, _.pb.gz_, _.pprof_ or _.callgrind_, or contains _callgrind.out_.
	*html* is a page to explore in a browser, and *svg* is a picture of its flame
	graph. The picture and folded stacks are of one event. KCachegrind and
	*callgrind_annotate*(1) read the last format.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of standard output.

*--source*
	Put the source text around each line that has a cost in the HTML page.
	Without this option, the page contains no source text.

*--full-names*
	Show the template arguments of C++ and Rust names, which text and flame graphs
	otherwise fold to _<...>_.

## Views

*-s*, *--sort* *function*|*total*|*object*|*thread*|*process*|*line*|*comm*
	Choose what each row stands for. Processes are shown with their command lines,
	and *comm* adds up the threads that have the same name. Several comma-separated
	keys, other than *total*, give a row for each combination.

*--callers* _FUNCTION_, *--callees* _FUNCTION_
	Show the function's callers, or its callees. An exact profile also shows the
	number of calls.

*--tree*, *--inverted*
	Show the call tree, from its roots or from its leaves.

*--percent-limit* _PERCENT_
	Hide the branches of a tree that are below _PERCENT_. The default is 1.

*--annotate* _FUNCTION_
	Show the function's source and instructions, with their samples.

*--memory*
	Show memory samples by cache level, function, variable or mapping, and cache
	line. Then show false sharing: the lines that several threads write at
	different offsets.

*--branches*
	Show the recorded branches, sorted by mispredictions.

*--off-cpu*
	Show the time that threads spent blocked or waiting for a CPU, by the program's own
	function and line, and by what it waited for. A recording made with *--wall*
	gets this table by default, with the running time too.

*--limit* _N_, *--all*
	Show _N_ rows of each table, or all. By default, text fits on one screen.

*-n*, *--show-nr-samples*
	Show numbers of samples instead of times.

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
	Only stacks that contain a matching function.

*--object* _PATTERN_
	Only samples that were taken in a matching program or library.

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
*-g none* and *-f* are accepted, since they ask for the default behaviour.

# EXIT STATUS

0, also for a truncated recording. 2 on an error.

# SEE ALSO

*tallyho*(1), *tallyho-annotate*(1), *tallyho-diff*(1), *tallyho-record*(1),
*tallyho-script*(1)
