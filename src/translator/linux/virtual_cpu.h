/* The processor that the virtual PMU belongs to, which is one that libpfm4, PAPI and perf know. The
 * architecture's folder implements this.
 *
 * Under `run`, every program is shown it. While a command is being counted, that would change which
 * routines its libraries choose, so a process sees it only once it looks for counters. */
#pragma once

#include "translator/linux/substitute.h"

/* These are for substitute.c's table. */
void virtual_cpu_cpuinfo(struct substitute *file);
void virtual_cpu_paranoia(struct substitute *file);
void virtual_cpu_event_sources(struct substitute *file);
void virtual_cpu_pmu(struct substitute *file);
void virtual_cpu_hide(struct substitute *file);
