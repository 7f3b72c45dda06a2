#include "os/perf/access.h"

#include "base/array.h"
#include "os/perf/kernel.h"
#include "os/proc/cpus.h"
#include "os/proc/sysfs.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38 /* since Linux 5.8 */
#endif

enum {
    STATUS_SIZE = 16384 /* a long list of groups comes before the fields that we need */
};

static bool is_in_user_namespace(void)
{
    char map[128];
    if (sysfs_read(map, sizeof map, "/proc/self/uid_map") < 0)
        return false;
    /* The first namespace maps every user; the third column is how many. */
    char *at = map;
    unsigned long long column = 0;
    for (int i = 0; i < 3; i++)
        column = strtoull(at, &at, 10);
    return column != UINT32_MAX;
}

/* The kernel's first act is to refuse unknown flags, so any other answer is not the kernel's. */
static bool is_call_intercepted(void)
{
    const unsigned long unknown_flag = 1UL << 30;
    int fd = kernel_perf_open(&(struct perf_event_attr){0}, 0, -1, -1, unknown_flag);
    if (fd >= 0)
        kernel_perf_close(fd);
    return fd != -EINVAL;
}

struct access access_read(void)
{
    int64_t paranoid = 0;
    struct access access = {
        .has_perf_event = !sysfs_read_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid"),
        .is_in_user_namespace = is_in_user_namespace(),
    };
    access.paranoid = (int)paranoid;

    char status[STATUS_SIZE];
    sysfs_read(status, sizeof status, "/proc/thread-self/status");
    uint64_t capabilities =
        access.is_in_user_namespace ? 0 : sysfs_field_number(status, "CapEff", 16);
    access.has_cap_perfmon = capabilities >> CAP_PERFMON & 1;
    access.has_cap_sys_admin = capabilities >> CAP_SYS_ADMIN & 1;
    access.has_cap_ipc_lock = capabilities >> CAP_IPC_LOCK & 1;
    access.is_blocked_by_seccomp =
        access.has_perf_event && sysfs_field_number(status, "Seccomp", 10) == SECCOMP_MODE_FILTER &&
        is_call_intercepted();
    return access;
}

bool access_allows(const struct access *access, int level)
{
    return access->paranoid <= level || access->has_cap_sys_admin || access->has_cap_perfmon;
}

bool access_knows_cap_perfmon(void)
{
    int64_t last;
    return sysfs_read_number(&last, "/proc/sys/kernel/cap_last_cap") < 0 || last >= CAP_PERFMON;
}

size_t access_lockable_bytes(void)
{
    struct access access = access_read();
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (access.has_cap_ipc_lock || access.paranoid < 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    int64_t kibibytes_per_cpu = 0;
    sysfs_read_number(&kibibytes_per_cpu, "/proc/sys/kernel/perf_event_mlock_kb");
    struct cpus online = {0};
    cpus_online(&online, NULL);
    size_t page = getpagesize(); /* the kernel rounds each CPU's share down to pages */
    return limit.rlim_cur + kibibytes_per_cpu * 1024 / page * page * MAX(cpus_count(&online), 1);
}

uint64_t access_highest_frequency(void)
{
    int64_t highest;
    int code = sysfs_read_number(&highest, "/proc/sys/kernel/perf_event_max_sample_rate");
    return code < 0 ? UINT64_MAX : (uint64_t)highest;
}

/* Arm's PMUs and those of hybrid x86 CPUs have names of their own, and list their CPUs. */
static int is_core_pmu(const char *name, void *unused)
{
    (void)unused;
    return sysfs_may_be_core_pmu(name) && sysfs_exists(PMU_FOLDER "/%s/cpus", name);
}

bool access_has_core_pmu(void)
{
    return sysfs_exists(PMU_FOLDER "/cpu") || sysfs_list(is_core_pmu, NULL, PMU_FOLDER) != 0;
}

uid_t access_owner_of(pid_t tid)
{
    char status[1024];
    sysfs_read(status, sizeof status, "/proc/%d/status", tid);
    return sysfs_field(status, "Uid") ? (uid_t)sysfs_field_number(status, "Uid", 10) : (uid_t)-1;
}
