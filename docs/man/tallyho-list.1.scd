tallyho-list(1)

# NAME

tallyho-list - search events and metrics, and see which are available

# SYNOPSIS

*tallyho list* [*--available*] [*--catalog* _DIR_] [*--cpu-id* _ID_] [*--json*] [_PATTERN_]

# DESCRIPTION

*list* shows the portable events, the events in sysfs, the catalog and libpfm4,
the tracepoints and the metrics. It tries to open each event, and either marks
it as available or gives the reason why not. It tries only one tracepoint, and
applies the result to all.

*list* searches for _PATTERN_ in names, synonyms, metric groups and
descriptions, ignoring case. A pattern with wildcards must match a whole name.
_PATTERN_ may also be a kind of event: *portable*, *PAPI*, *sysfs*, *catalog*, *vendor*,
*tracepoint* or *metrics*, or perf's *hw*, *sw*, *pmu* or *metricgroup*.
_PMU_*::* lists the events of one of libpfm4's PMUs, on any machine.

# OPTIONS

*--available*
	Leave out what this user can't count here.

*--catalog* _DIR_, *--cpu-id* _ID_
	See *tallyho-events*(7).

*--json*
	Write one JSON object per line, with _event_ or _metric_, _description_,
	_available_ and _kind_; _reason_ if it is not available; and an event's
	_synonyms_ or a metric's _groups_.

# EXIT STATUS

2 on an error, and otherwise 0, even if nothing matches.

# SEE ALSO

*tallyho*(1), *tallyho-encode*(1), *tallyho-events*(7)
