tallyho-encode(1)

# NAME

tallyho-encode - show an event's attribute and its register's fields

# SYNOPSIS

*tallyho encode* [*--catalog* _DIR_] [*--cpu-id* _ID_] [*--json*] _EVENT_...

# DESCRIPTION

*encode* shows the _perf_event_attr_ for an event name, the vendor's register
values, and the first register's fields. It opens no counter. An event on
several core types or uncore boxes is shown once for each.

For a CPU other than this one, use libpfm4's prefix, as in
*nhm::INST_RETIRED:ANY_P*, or *--cpu-id* with a catalog.

# OPTIONS

*--catalog* _DIR_, *--cpu-id* _ID_
	See *tallyho-events*(7).

*--json*
	Write one JSON object per line, with _event_, _pmu_, _type_, _config_,
	_config1_, _config2_, the attribute's flags, _raw_ and _fields_. _type_ is null
	if the kernel assigns the PMU's number and this machine lacks that PMU. The
	fields from _pmu_ to _config2_ are null for an event that has no attribute,
	such as *duration_time*.

# EXIT STATUS

2 if an event can't be encoded, and then nothing is written. Otherwise 0.

# SEE ALSO

*tallyho*(1), *tallyho-list*(1), *tallyho-events*(7), *perf_event_open*(2)
