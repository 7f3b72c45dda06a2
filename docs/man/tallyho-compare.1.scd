tallyho-compare(1)

# NAME

tallyho-compare - tell whether one command is faster than another

# SYNOPSIS

*tallyho compare* [_OPTION_]... '_COMMAND A_' '_COMMAND B_'...

*tallyho compare* {*--save*|*--baseline*} _FILE_ [_OPTION_]... '_COMMAND_'

# DESCRIPTION

*compare* runs the commands in random order until the answer is clear or the time
is spent. For CPU time, wall time, peak memory and each event it gives the ratio
of B to A, a 95% interval, and a verdict: *better*, *worse*, *same* or
*inconclusive*. A run that fails stops it.

The commands get no input, and their output is discarded. If any uses shell
syntax or a builtin, all run through *sh*(1). A count that misses some work, such
as that of a background job, is *inconclusive*. With *--fail-above* or *--save* it
is an error.

# OPTIONS

*-e*, *--event* _EVENTS_
	The events that decide when to stop, and that are gated. The default is CPU
	time, or instructions under *--exact*.

*--time* _SECONDS_
	Stop by then. The default is ten seconds, but at least seven rounds. It is
	refused with *--runs*.

*-r*, *--runs* _N_
	Run each command exactly _N_ times.

*-w*, *--warmup* _N_
	Unmeasured runs of each command, first. The default is 1.

*--setup* _COMMAND_, *--prepare* _COMMAND_
	Run this once before all else, or before every run.

*--margin* _PERCENT_
	An interval within this is *same*. The default is 1. Exact counts have none,
	so it is refused with *--exact*.

*--exact*, *--cpu-level* _LEVEL_, *--pin-random*, *--catalog* _DIR_, *--cpu-id* _ID_
	As in *tallyho-stat*(1). An exact comparison also lists the functions and
	the call paths that account for the difference.

*--simulate*[=_MODEL_]
	Decide on simulated *cycles*; see *tallyho-stat*(1). *--margin* applies. A
	baseline records its model, and is compared under no other.

*--fail-above* _PERCENT_
	Exit 1 if the whole interval of a deciding event is above this.

*--save* _FILE_
	Save the last command's runs as a baseline, unless the gate failed.

*--baseline* _FILE_
	Take A from this file, and measure as it was measured.

*--markdown* _FILE_
	Also write a summary for a pull request.

*-j*, *--json*
	Write one JSON object for each event and later command.

*-o*, *--output* _FILE_
	Write there, and not to standard output.

# EXIT STATUS

1 past *--fail-above*, 2 on an error or if the two sides are not comparable, and
otherwise 0.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1)
