tallyho-verify(1)

# NAME

tallyho-verify - check the PMU's counts of a command against exact ones

# SYNOPSIS

*tallyho verify* [_OPTION_]... -- _COMMAND_ [_ARG_]...

# DESCRIPTION

*verify* runs _COMMAND_ once with its instructions counted exactly, and several
times on the PMU. It prints the exact count, and the PMU's mean, error and
spread. All runs count user mode only, with address randomisation off and fixed
hash seeds for Python and Perl. The command should do the same work each time.

On x86-64 the exact count comes from the binary translator. Elsewhere the
command is single-stepped with *ptrace*(2), which suits small programs and
counts only *instructions*. Without a PMU, the exact count is still given.

# OPTIONS

*-e*, *--event* _EVENTS_
	What to count on the PMU. The default is *instructions* and, with the
	translator, *branches*.

*--against* _EVENTS_
	For each event, the exact count that it should equal, such as
	*conditional-branches* for *BR_INST_RETIRED.COND*.

*--catalog* _DIR_, *--cpu-id* _ID_
	See *tallyho-events*(7).

*-r*, *--repeat* _N_
	The number of runs on the PMU. The default is 5.

*--simulate*[=_MODEL_]
	Check a model against the PMU; see *tallyho-model*(1). The default events
	are then *cycles*, *instructions*, *branch-misses* and
	*L1-dcache-load-misses*. For a simulated event the error is the model's, and
	JSON has *simulated* and *model* in place of *exact*.

*--step*
	Single-step, even where there is a translator.

*-j*, *--json*
	One JSON object for each event, with *event*, *against*, *exact*, *method*
	(*translator* or *stepper*), and the PMU's *status*, *reason*, *value* (the
	mean), *error*, *n*, *min*, *max* and *stddev*.

*-o*, *--output* _FILE_
	Write to _FILE_ instead of standard output.

# EXIT STATUS

0 if there is an exact count, whatever the command's own status; 2 otherwise.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1)
