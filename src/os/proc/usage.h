/* The resource usage that the kernel keeps for every thread, even where perf_event is denied. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

enum usage_field {
    USAGE_CPU_NS,
    USAGE_USER_NS,
    USAGE_SYSTEM_NS,
    USAGE_FAULTS,
    USAGE_MINOR_FAULTS,
    USAGE_MAJOR_FAULTS,
    USAGE_SWITCHES,
    USAGE_PEAK_BYTES, /* of the whole process; only in usage_from_rusage */
    USAGE_FIELDS
};

struct usage {
    uint64_t of[USAGE_FIELDS];
};

struct usage usage_from_rusage(const struct rusage *rusage);

/* Reads at least the fields whose bit is set in `wanted`. Returns 0 or a negative errno value. It
 * is safe in a signal handler if `tid` is the calling thread. */
int usage_of_thread(pid_t tid, unsigned wanted, struct usage *usage);
/* Its faults, and its times with those of the children that it has waited for. */
int usage_of_process(pid_t pid, struct usage *usage);
