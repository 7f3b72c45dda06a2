tallyho-doctor(1)

# NAME

tallyho-doctor - show what you can measure on this machine

# SYNOPSIS

*tallyho doctor* [*--json*]

# DESCRIPTION

*doctor* tries each kind of event, reads the limits that apply to this user, and
counts work of a known length to check the counters. For what does not work it
gives the cause and the smallest fix. It distinguishes a missing PMU, the level of
_kernel.perf_event_paranoid_, a seccomp filter, missing capabilities and
resource limits.

It measures only itself, and changes no setting. Run it as the user, and in the
container, that will do the measuring.

The result of each check is *ok*, *limited*, *unsupported* by the machine,
*denied* to this user, or *wrong* if a counter miscounted the known work.

# OPTIONS

*--json*
	Write one JSON object per line. The first describes the machine. The others
	have _check_, _kind_, _status_ and _detail_; _fix_ if there is one; and
	_expected_ and _measured_ for a count of known work.

# EXIT STATUS

1 if a counter miscounted, 2 on an error, and otherwise 0, even if nothing can
be measured.

# SEE ALSO

*tallyho*(1), *tallyho-list*(1), *tallyho-verify*(1), *perf_event_open*(2)
