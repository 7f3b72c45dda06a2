/* No text here names the event, so that events refused for one cause share one line. */
#include "event/refusal.h"

#include "os/access.h"
#include "os/arch/hypervisor.h"
#include "os/sysfs.h"

#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct refusal {
    const struct perf_event_attr *attr;
    pid_t tid;
    int cpu;
    int code; /* positive */
    tly_error *why;
};

static tly_status explain(const struct refusal *refusal, tly_status status, const char *cause,
                          const char *fix)
{
    error_set(refusal->why, refusal->code, "%s", cause);
    error_hint(refusal->why, "%s", fix);
    return status;
}

static bool needs_core_pmu(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

static tly_status explain_missing_pmu(const struct refusal *refusal)
{
    if (hypervisor_is_announced())
        return explain(refusal, TLY_UNSUPPORTED, "this VM has no PMU",
                       "turn on its virtual PMU, or count instructions with --exact");
    return explain(refusal, TLY_UNSUPPORTED, "the kernel found no PMU on this machine",
                   "in a VM, turn on its virtual PMU; else use a kernel that knows this CPU");
}

static tly_status explain_paranoid(const struct refusal *refusal, const struct access *access,
                                   int level)
{
    static const char *const forbidden[] = {
        [PARANOID_FOR_CPUS] = "measure whole CPUs",
        [PARANOID_FOR_KERNEL_MODE] = "measure kernel mode",
        [PARANOID_FOR_USER_MODE] = "use perf events",
    };
    bool forbids_all = access->paranoid > PARANOID_FOR_USER_MODE;
    error_set(refusal->why, refusal->code, "perf_event_paranoid is %d, so this user may not %s",
              access->paranoid, forbidden[forbids_all ? PARANOID_FOR_USER_MODE : level]);
    /* Most people who are refused everything need only their own programs' user mode. */
    if (forbids_all && level == PARANOID_FOR_KERNEL_MODE)
        level = PARANOID_FOR_USER_MODE;
    error_hint(refusal->why, "run 'sudo sysctl kernel.perf_event_paranoid=%d'%s", level,
               access->is_in_user_namespace ? " on the host"
               : forbids_all                ? ""
                                            : ", or grant CAP_PERFMON");
    return TLY_DENIED;
}

static int paranoid_level_needed(const struct refusal *refusal)
{
    if (refusal->tid == -1)
        return PARANOID_FOR_CPUS;
    return refusal->attr->exclude_kernel ? PARANOID_FOR_USER_MODE : PARANOID_FOR_KERNEL_MODE;
}

static bool is_probe(const struct perf_event_attr *attr)
{
    static const char *const pmus[] = {"uprobe", "kprobe"};
    for (size_t i = 0; i < LENGTH_OF(pmus); i++) {
        int64_t type;
        if (!sysfs_read_number(&type, "/sys/bus/event_source/devices/%s/type", pmus[i]) &&
            type == attr->type)
            return true;
    }
    return false;
}

static tly_status explain_denial(const struct refusal *refusal, const struct access *access)
{
    bool is_privileged = access->has_cap_perfmon || access->has_cap_sys_admin;
    uid_t owner = refusal->tid > 0 ? access_owner_of(refusal->tid) : (uid_t)-1;
    int level = paranoid_level_needed(refusal);
    if (!access->has_cap_sys_admin && is_probe(refusal->attr))
        return explain(refusal, TLY_DENIED, "probes need CAP_SYS_ADMIN", "run as root");
    if (!is_privileged && owner != (uid_t)-1 && owner != getuid())
        return explain(refusal, TLY_DENIED, "the process belongs to another user",
                       "run as that user, or grant CAP_PERFMON");
    /* At the levels that Debian and Ubuntu add, some kernels accept only CAP_SYS_ADMIN. */
    if (!access_allows(access, level) ||
        (access->paranoid > PARANOID_FOR_USER_MODE && !access->has_cap_sys_admin))
        return explain_paranoid(refusal, access, level);
    if (!is_privileged && refusal->tid > 0)
        return explain(refusal, TLY_DENIED,
                       "the process may not be inspected: it has changed its user or group, or "
                       "has made itself undumpable",
                       "grant CAP_PERFMON");
    if (!is_privileged && refusal->code == EPERM)
        return explain(refusal, TLY_DENIED, "the event needs CAP_PERFMON",
                       "grant it, or run as root");
    return explain(refusal, TLY_DENIED,
                   "a security module, kernel lockdown or the PMU's driver forbids the event",
                   "the kernel's log or the audit log names the rule");
}

static tly_status explain_file_limit(const struct refusal *refusal)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    error_set(refusal->why, EMFILE,
              "the limit of %llu open files is used up: each event takes one per thread or CPU",
              (unsigned long long)files.rlim_cur);
    error_hint(refusal->why, "raise it with 'ulimit -n', or ask for fewer events");
    return TLY_NOT_COUNTED;
}

static bool is_offline(int cpu)
{
    struct cpus online;
    return cpu >= 0 && !cpus_online(&online, NULL) && !cpus_has(&online, cpu);
}

static bool is_above_sample_rate_limit(const struct perf_event_attr *attr)
{
    int64_t limit;
    return attr->freq &&
           !sysfs_read_number(&limit, "/proc/sys/kernel/perf_event_max_sample_rate") &&
           attr->sample_freq > (uint64_t)limit;
}

/* The kernel answers all of these with EINVAL or EOPNOTSUPP, so the attribute must tell. */
static tly_status explain_invalid(const struct refusal *refusal)
{
    const struct perf_event_attr *attr = refusal->attr;
    const char *cause = "this CPU or kernel does not support the event as it was asked for";
    const char *fix = "'tallyho list' shows what is available";
    if (is_above_sample_rate_limit(attr)) {
        cause = "the frequency is above kernel.perf_event_max_sample_rate";
        fix = "sample less often, or raise that setting";
    } else if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        cause = "this CPU does not record branches for the event";
        fix = "use --call-graph unwind";
    } else if (attr->precise_ip) {
        cause = "the PMU does not offer that precision for the event";
        fix = "use fewer :p, or :P for the most that it has";
    } else if (attr->type == PERF_TYPE_BREAKPOINT && attr->bp_type == HW_BREAKPOINT_X) {
        cause = "the kernel offers no breakpoint at that address of code";
        fix = "";
    } else if (attr->type == PERF_TYPE_BREAKPOINT) {
        cause = "this CPU has no breakpoint of that kind, length and alignment";
        fix = "watch 1, 2, 4 or 8 aligned bytes, for w or rw";
    } else if (attr->sample_period && refusal->code == EOPNOTSUPP) {
        cause = "the PMU has no overflow interrupt, so it can count but not sample";
        fix = "sample cpu-clock";
    } else if (attr->type >= PERF_TYPE_MAX && (attr->exclude_kernel || attr->exclude_user)) {
        cause = "the PMU refused the event, perhaps as it can't tell user from kernel mode";
        fix = "count it without :u or :k, which needs perf_event_paranoid 1 or CAP_PERFMON";
    }
    return explain(refusal, TLY_UNSUPPORTED, cause, fix);
}

/* A cgroup that perf_event does not cover gives the same error as an unknown event. */
static tly_status explain_unknown(const struct refusal *refusal)
{
    struct perf_event_attr idle = *refusal->attr;
    idle.disabled = 1;
    bool may_be_cgroup = refusal->tid == -1 && refusal->code == ENOENT;
    int fd = may_be_cgroup ? kernel_perf_open(&idle, 0, refusal->cpu, -1, 0) : -1;
    if (fd < 0)
        return explain(refusal, TLY_UNSUPPORTED, "this CPU or kernel has no such event",
                       "'tallyho list' shows what is available");
    kernel_perf_close(fd);
    return explain(refusal, TLY_UNSUPPORTED, "the perf_event controller does not cover the cgroup",
                   "it starts with any other: write +pids to the top cgroup.subtree_control");
}

static tly_status explain_code(const struct refusal *refusal)
{
    switch (refusal->code) {
    case EINVAL:
    case EOPNOTSUPP:
        return explain_invalid(refusal);
    case ENOENT:
    case ENODEV:
    case ENXIO:
        return explain_unknown(refusal);
    case ENOSYS:
        return explain(refusal, TLY_UNSUPPORTED, "this kernel or sandbox has no perf_event_open",
                       "use a kernel built with CONFIG_PERF_EVENTS");
    case E2BIG:
        return explain(refusal, TLY_UNSUPPORTED,
                       "the kernel is too old for the request, or the group is too large",
                       "drop modifiers, or split the group");
    case EOVERFLOW:
        return explain(refusal, TLY_UNSUPPORTED,
                       "the stack depth is above kernel.perf_event_max_stack",
                       "raise that setting");
    case ESRCH:
        return explain(refusal, TLY_NOT_COUNTED, "the process or thread has ended", "");
    case EBUSY:
        return explain(refusal, TLY_NOT_COUNTED, "another program has the PMU to itself",
                       "stop the other profiler");
    case ENOSPC:
        return explain(refusal, TLY_NOT_COUNTED,
                       refusal->attr->type == PERF_TYPE_BREAKPOINT
                           ? "all the CPU's hardware breakpoints are in use"
                           : "the PMU has no room for the event",
                       "ask for fewer at once");
    case EMFILE:
        return explain_file_limit(refusal);
    case ENFILE:
        return explain(refusal, TLY_NOT_COUNTED, "the system's table of open files is full",
                       "raise fs.file-max");
    case ENOMEM:
        return explain(refusal, TLY_NOT_COUNTED, "the kernel ran out of memory",
                       "ask for fewer events");
    default:
        error_set_system(refusal->why, refusal->code, "the kernel refused the event");
        return TLY_UNSUPPORTED;
    }
}

tly_status event_explain_refusal(const struct perf_event_attr *attr, pid_t tid, int cpu, int code,
                                 tly_error *why)
{
    const struct refusal refusal = {attr, tid, cpu, abs(code), why};
    bool is_denial = refusal.code == EACCES || refusal.code == EPERM;
    struct access access = {0};
    if (is_denial || refusal.code == ENOSYS)
        access = access_read();
    if (access.is_blocked_by_seccomp)
        return explain(&refusal, TLY_DENIED, "a seccomp filter blocks perf_event_open",
                       "allow that call in the sandbox's profile; for Docker, add "
                       "--cap-add PERFMON");
    /* No permission would help, so this comes before the denials. */
    if (needs_core_pmu(attr) && !access_has_core_pmu())
        return explain_missing_pmu(&refusal);
    if (is_denial)
        return explain_denial(&refusal, &access);
    if ((refusal.code == EINVAL || refusal.code == ENODEV) && is_offline(cpu)) {
        error_set(why, code, "CPU %d is offline or does not exist", cpu);
        return TLY_UNSUPPORTED;
    }
    return explain_code(&refusal);
}
