tallyho-events(7)

# NAME

tallyho-events - how to name events and metrics

# EVENTS

Separate events with commas. *{*_a_*,*_b_*}* is an event group, whose events are
always counted at the same time.

*cycles*, *page-faults*, *L1-dcache-load-misses*, *PAPI_TOT_INS*
	Portable events: perf's generic events and PAPI's presets.

*r5100c0*, *cpu/event=0xc0,umask=0/*, *power/energy-pkg/*
	A raw code, or the terms or named event of any PMU in sysfs. *name=*,
	*period=* and *freq=* are terms too.

*sched:sched_switch*, *sched:\**
	Tracepoints.

*mem:*_ADDRESS_[*/*_LENGTH_][*:*_ACCESS_]
	A breakpoint. _ACCESS_ is *r*, *w*, *rw* or *x*.

*calls:*_FUNCTION_
	The calls of a function in the measured program.

*loads*, *flops*, *L2-load-misses*
	Events that only *--exact* or *--simulate* can count; see *tallyho-stat*(1).

\[_PMU_*::*]_EVENT_[*:*_UMASK_]...[*:*_MODIFIER_[*=*_VALUE_]]...
	A vendor's event, through libpfm4 and with its modifiers.

Other names take perf's modifiers after a colon: *u*, *k* and *h* for user mode,
the kernel and the hypervisor; *G* and *H* for guests and the host; *I* for not
idle; *p* to *ppp* and *P* for precision; *D* for pinned; *e* for exclusive.

# METRICS

*stat -M* takes a list of metrics, groups of metrics, and _NAME_*=*_FORMULA_.
A formula is in the language of perf's MetricExpr, and may have any event's
spelling in double quotes. *tallyho list metrics* shows the metrics and their
groups. A metric has the worst status of its inputs.

# CATALOGS

A catalog is a copy of _tools/perf/pmu-events_ from Linux's source. It adds a
vendor's events and metrics, and is read only when a name needs it.

*--catalog* _DIR_
	The catalog's folder. The default is the first that exists of *$TALLYHO_CATALOG*,
	_~/.local/share/tallyho/catalog_ (except for root),
	_/usr/local/share/tallyho/catalog_ and _/usr/share/tallyho/catalog_.

*--cpu-id* _ID_
	Use the events of this CPU in place of the machine's own, such as
	*GenuineIntel-6-8F*, Arm's *0x00000000410fd0c0* or POWER's *0x004e1202*.

# SEE ALSO

*tallyho*(1), *tallyho-stat*(1), *tallyho-list*(1), *tallyho-encode*(1)
