tallyho-run(1)

# NAME

tallyho-run - give a program that opens counters itself a PMU, on any machine

# SYNOPSIS

*tallyho run* [_OPTION_]... -- _COMMAND_ [_ARG_]...

# DESCRIPTION

*run* runs _COMMAND_ and its children under a binary translator, which answers
their calls of *perf_event_open*(2). Programs that use PAPI, libpfm4, perf or
*tallyho*(3) then get hardware events on a machine that has no PMU. It needs
x86-64, and no privileges.

Instructions, branches, loads, stores and floating-point operations are exact.
Cycles and misses are simulated, and a process pays for the simulation only
once such an event is opened on it. When the command has ended, one line on
standard error says which of the two kinds it used.

Groups, inherited events, *rdpmc*, overflow signals and samples all work.
Software events go to the kernel, and include the translator's work. Events on
whole CPUs, or on processes outside the command, are refused with *EACCES*.
Programs see an Intel Xeon with Skylake cores, and raw codes are that CPU's.

Address randomisation is turned off, and the hash seeds of Python and Perl are
set unless they are set already.

# OPTIONS

*--simulate*[=_MODEL_]
	Simulate *host* or a model file instead of the built-in model; see
	*tallyho-model*(1).

*--cpu-level* _LEVEL_, *--pin* _LIST_, *--no-pin* _LIST_, *--pin-random*
	Make counts repeat; see *tallyho-stat*(1).

# EXIT STATUS

The command's, or 128 plus the signal's number if it was killed. 126 or 127 if
it could not start, and 125 for a failure of Tallyho's own.

# EXAMPLES

```
tallyho run -- ./program
tallyho run -- perf stat -e instructions,cycles ./program
```

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1), *tallyho-model*(1), *perf_event_open*(2)
