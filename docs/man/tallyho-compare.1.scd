tallyho-compare(1)

# NAME

tallyho-compare - tell whether one command is faster than another

# SYNOPSIS

*tallyho compare* [_OPTION_]... '_COMMAND A_' ['_COMMAND B_']...

*tallyho compare* {*--save*|*--baseline*} _FILE_ [_OPTION_]... '_COMMAND_'

# DESCRIPTION

*compare* runs the commands in random order until the answer is clear or the
time is up. For CPU time, wall time, peak memory and each event, it gives the
ratio of B to A, a 95% confidence interval, and a verdict: *better*, *worse*,
*same* or *inconclusive*. It stops if a run fails. For a single command, it gives
the median, mean, standard deviation and range of up to 40 runs.

The commands' output is discarded. If any command uses
shell syntax or a builtin, all of them run through *sh*(1), so that each pays
the same start-up cost. A count that misses some work, such as that of a
background job, is *inconclusive*, and is an error with *--fail-above* or
*--save*.

Under *--exact* or *--simulate*, each _benchmark_ of the command also has a row, a
verdict and a place in the baseline. A benchmark is a function that
*--benchmarks* matches, a timed loop of Google Benchmark or Go, a region, a
pytest test, or a stretch between Callgrind's client requests. It includes the
work of the threads and child processes that run meanwhile. _gating.md_, in
Tallyho's documentation, explains how to use this in CI.

# OPTIONS

*-e*, *--event* _EVENTS_
	The deciding events. *compare* stops when their verdicts are clear, and
	*--fail-above* applies to them. The default is CPU time, instructions with
	*--exact*, or cycles with *--simulate*.

*--time* _SECONDS_
	Stop after this time at the latest. The default is ten seconds, or seven rounds
	if those take longer. It can't be used with *--runs*.

*-r*, *--runs* _N_
	Run each command exactly _N_ times.

*-w*, *--warmup* _N_
	First run each command _N_ times without measuring. The default is 1. An exact
	comparison without *--runs* has none, and drops its first run if that differs.

*-i*, *--ignore-failure*
	Also measure runs that exit with an error, and report how many did.

*-s*, *--setup* _COMMAND_, *-c*, *--cleanup* _COMMAND_
	Run _COMMAND_ before the first run, or after the last, even one that failed.
	Give it once, or once for each command. If the commands' setups differ, the
	cleanup and the setup run each time that *compare* moves to another command.

*-p*, *--prepare* _COMMAND_, *--conclude* _COMMAND_
	Run _COMMAND_ before every run, or after every run. Give it once, or once for
	each command. None of these four is measured.

*--input* _FILE_
	Give each run _FILE_ as its standard input, which is otherwise empty. It can't
	be a pipe.

*-n*, *--command-name* _NAME_
	Name a command in the output. Repeat it for the next ones.

*-L*, *--parameter-list* _VAR_ _VALUES_
	Run each command with {_VAR_} replaced by each of the comma-separated _VALUES_.
	A backslash escapes a comma. Several parameters give every combination. Values
	are also filled into names, the input's path, and the four commands
	above. A value acts as a shell variable would: outside quotes it is split at
	spaces, and it is never taken for shell syntax.

*-P*, *--parameter-scan* _VAR_ _MIN_ _MAX_, *-D*, *--parameter-step-size* _STEP_
	The same, for the numbers from _MIN_ to _MAX_. The default step is 1.

*--margin* _PERCENT_
	The verdict is *same* if the whole confidence interval is within this margin.
	The default is 1. Exact counts have no margin, so it is refused with *--exact*.

*--exact*, *--cpu-level* _LEVEL_, *--pin-random*, *--catalog* _DIR_, *--cpu-id* _ID_
	As in *tallyho-stat*(1). An exact comparison also lists the functions and
	the call paths that account for the difference. Its verdicts read *more
	instructions* or *fewer instructions*, and it has a row for *rep-bytes* if the
	work of *rep* instructions has changed.

*--pin* _LIST_, *--no-pin* _LIST_
	As in *tallyho-stat*(1), but an exact comparison starts from *--pin all*, or
	from what its baseline pinned. It adds *date* if a command's work turns out to
	depend on the date, unless *--no-pin* names that.

*--simulate*[=_MODEL_]
	Compare simulated *cycles*; see *tallyho-stat*(1). *--margin* applies. A
	change is divided among its causes, such as cache misses. A baseline records
	its model, and can only be compared under the same one.

*--benchmarks* _PATTERN_
	Make a benchmark of each function whose symbol or demangled name matches the
	shell pattern. It may be repeated, and implies *--exact*. A baseline records it.

*--fail-above* [_NAME_=]_PERCENT_
	Exit with 1 if a deciding event is worse by more than _PERCENT_ over its whole
	confidence interval, in any benchmark or in the rest of the command. With
	_NAME_, which may be a shell pattern, it is the limit of those benchmarks alone.
	It may be repeated, and the last _NAME_ that matches counts.

*--save* _FILE_
	Save the last command's runs as a baseline, unless *--fail-above* failed.

*--baseline* _FILE_
	Compare the command with the baseline in _FILE_, using the baseline's settings.
	If the variables, paths or user differ from an exact baseline's, the command
	also runs with stand-in variables added, to measure what that costs. The change
	is corrected by that, and its interval is widened.

*--markdown* _FILE_, *--export-markdown* _FILE_
	Also write a summary for a pull request. It leads with the benchmarks that
	changed.

*-j*, *--json*
	Write one JSON object for each event of each command after the first, and of
	each of its benchmarks.

*--csv*, *--export-csv* _FILE_
	Write CSV in place of the text, or to _FILE_ as well. It has a row for each
	event of each command.

*--export-bencher-v0* _FILE_, *--export-bencher-v1* _FILE_
	Also write the medians in that version of Bencher Metric Format.

*--export-github-benchmark* _FILE_
	Also write the medians of the deciding events for github-action-benchmark's
	*customSmallerIsBetter*.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of standard output.

# EXIT STATUS

1 if a limit of *--fail-above* is exceeded. 2 on an error, if the two sides are
not comparable, or if something that has a limit could not be judged. Otherwise 0.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1)
