/* Explains why the kernel refused an event, and how to fix that. */
#pragma once

#include "event/event.h"

/* Describes perf_event_open's failure `code` in `why`, with the smallest fix as the hint, and
 * returns TLY_UNSUPPORTED, TLY_DENIED or, if resources ran out, TLY_NOT_COUNTED. It tells apart no
 * PMU, the paranoid level, seccomp, capabilities, another user's process and limits. `tid` and
 * `cpu` are the call's; `tid` is -1 for a cgroup. */
tly_status event_explain_refusal(const struct perf_event_attr *attr, pid_t tid, int cpu, int code,
                                 tly_error *why);

/* Finding that there is no PMU takes a dozen system calls and a trap to the hypervisor, and is the
 * same for each event of a list. A zeroed one knows nothing yet. */
struct refusal_cache {
    enum {
        PMU_UNKNOWN,
        PMU_PRESENT,
        PMU_MISSING,
        PMU_MISSING_IN_VM
    } pmu;
};

tly_status event_explain_refusal_with(struct refusal_cache *cache,
                                      const struct perf_event_attr *attr, pid_t tid, int cpu,
                                      int code, tly_error *why);
