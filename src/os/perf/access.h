/* The permissions and limits that decide what this thread may measure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The highest values of kernel.perf_event_paranoid at which a plain user may count each. */
enum {
    PARANOID_FOR_CPUS = 0,
    PARANOID_FOR_KERNEL_MODE = 1,
    PARANOID_FOR_USER_MODE = 2 /* Debian's and Ubuntu's kernels have levels above it */
};

struct access {
    bool has_perf_event; /* else `paranoid` means nothing */
    int paranoid;
    /* Capabilities count only if they are held outside any user namespace. */
    bool has_cap_perfmon, has_cap_sys_admin, has_cap_ipc_lock;
    bool is_in_user_namespace;
    bool is_blocked_by_seccomp; /* a filter answers perf_event_open in the kernel's place */
};

struct access access_read(void);

/* Whether the paranoid level and the capabilities allow what needs `level`. */
bool access_allows(const struct access *access, int level);

/* Before Linux 5.8, it takes CAP_SYS_ADMIN. */
bool access_knows_cap_perfmon(void);

/* How much of the events' rings this process may map in all; SIZE_MAX if there is no limit. */
size_t access_lockable_bytes(void);
/* In samples a second. The kernel lowers it by itself if they take too long. UINT64_MAX if the
 * kernel doesn't say. */
uint64_t access_highest_frequency(void);

/* Whether the kernel has a driver for the CPU's own counters. True if /sys doesn't say. */
bool access_has_core_pmu(void);

/* The real user of a thread, or -1. */
uid_t access_owner_of(pid_t tid);
