/* No text here names the event, so that events refused for one cause share one line. */
#include "event/refusal.h"

#include "base/engine_event.h"
#include "base/text.h"
#include "event/attribute.h"
#include "event/negotiation.h"
#include "event/pmu.h"
#include "os/arch/cpuid.h"
#include "os/perf/access.h"
#include "os/proc/sysfs.h"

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

static bool has_core_pmu(struct refusal_cache *cache)
{
    if (cache->pmu == PMU_UNKNOWN)
        cache->pmu = access_has_core_pmu()       ? PMU_PRESENT
                     : hypervisor_is_announced() ? PMU_MISSING_IN_VM
                                                 : PMU_MISSING;
    return cache->pmu == PMU_PRESENT;
}

/* For a refusal that leaves no perf event of this kind. The translator needs none. */
static void offer_translator(const struct refusal *refusal)
{
    const struct perf_event_attr *attr = refusal->attr;
    if (IF_EXACT_ENGINE(false, true) || !refusal->why || attr->exclude_user || refusal->tid == -1)
        return;
    tly_error *why = refusal->why;
    if (engine_event_counts(attr->type, attr->config))
        error_hint(why,
                   "%s; or use tallyho's --simulate, or 'tallyho run' if the program opens its own "
                   "counters",
                   FORMATTED("%s", why->hint));
    else if (attr->sample_period && attribute_is_clock(attr))
        error_hint(why, "%s; or use 'tallyho record --exact'", FORMATTED("%s", why->hint));
}

static tly_status explain_missing_pmu(const struct refusal *refusal, bool is_in_vm)
{
    explain(refusal, TLY_UNSUPPORTED,
            is_in_vm ? "this VM has no PMU" : "the kernel found no PMU on this machine",
            is_in_vm
                ? "enable one in the hypervisor"
                : "in a VM, enable one in the hypervisor; else use a kernel that knows this CPU");
    offer_translator(refusal);
    return TLY_UNSUPPORTED;
}

static tly_status explain_seccomp(const struct refusal *refusal)
{
    error_set(refusal->why, refusal->code, "a seccomp filter blocks perf_event_open");
    error_hint(refusal->why,
               "allow that call in the sandbox's profile; for Docker, add --cap-add %s",
               access_knows_cap_perfmon() ? "PERFMON" : "SYS_ADMIN");
    offer_translator(refusal);
    return TLY_DENIED;
}

/* Intel's `any` modifier, which the top-down events have before Ice Lake. */
static bool counts_whole_core(const struct perf_event_attr *attr)
{
    struct format any;
    return attr->type == PERF_TYPE_RAW && pmu_format(&(struct pmu){"cpu"}, "any", &any) &&
           format_load(any, attr);
}

static const char *way_to_privilege(const struct access *access)
{
    if (access->is_in_user_namespace)
        return "run as root outside this user namespace";
    return access_knows_cap_perfmon() ? "grant CAP_PERFMON" : "run as root";
}

static tly_status explain_paranoid(const struct refusal *refusal, const struct access *access,
                                   int level)
{
    const char *forbidden = level != PARANOID_FOR_CPUS ? "measure kernel mode"
                            : refusal->tid == -1       ? "measure whole CPUs"
                                                       : "count both threads of a core";
    bool forbids_all = access->paranoid > PARANOID_FOR_USER_MODE;
    error_set(refusal->why, refusal->code, "perf_event_paranoid is %d, so this user may not %s",
              access->paranoid, forbids_all ? "use perf events" : forbidden);
    /* Most people who are refused everything need only their own programs' user mode. */
    if (forbids_all && level == PARANOID_FOR_KERNEL_MODE)
        level = PARANOID_FOR_USER_MODE;
    bool has_other_way = !forbids_all && !access->is_in_user_namespace;
    error_hint(refusal->why, "run 'sudo sysctl kernel.perf_event_paranoid=%d'%s%s%s", level,
               access->is_in_user_namespace ? " on the host" : "", has_other_way ? ", or " : "",
               has_other_way ? way_to_privilege(access) : "");
    if (forbids_all)
        offer_translator(refusal);
    return TLY_DENIED;
}

static int paranoid_level_needed(const struct refusal *refusal)
{
    const struct perf_event_attr *attr = refusal->attr;
    if (refusal->tid == -1 || counts_whole_core(attr))
        return PARANOID_FOR_CPUS;
    bool sees_kernel =
        !attr->exclude_kernel ||
        attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV);
    return sees_kernel ? PARANOID_FOR_KERNEL_MODE : PARANOID_FOR_USER_MODE;
}

static tly_status explain_other_user(const struct refusal *refusal, const struct access *access)
{
    error_set(refusal->why, refusal->code, "the process belongs to another user");
    error_hint(refusal->why, "run as that user, or %s", way_to_privilege(access));
    return TLY_DENIED;
}

static tly_status explain_denial(const struct refusal *refusal, const struct access *access)
{
    const struct perf_event_attr *attr = refusal->attr;
    bool is_privileged = access->has_cap_perfmon || access->has_cap_sys_admin;
    uid_t owner = refusal->tid > 0 ? access_owner_of(refusal->tid) : (uid_t)-1;
    int level = paranoid_level_needed(refusal);
    if (!access->has_cap_sys_admin &&
        (pmu_has_type("uprobe", attr->type) || pmu_has_type("kprobe", attr->type)))
        return explain(refusal, TLY_DENIED, "probes need CAP_SYS_ADMIN",
                       access->is_in_user_namespace ? way_to_privilege(access) : "run as root");
    if (!is_privileged && owner != (uid_t)-1 && owner != getuid())
        return explain_other_user(refusal, access);
    /* At the levels that Debian and Ubuntu add, some kernels accept only CAP_SYS_ADMIN. */
    if (!access_allows(access, level) ||
        (access->paranoid > PARANOID_FOR_USER_MODE && !access->has_cap_sys_admin))
        return explain_paranoid(refusal, access, level);
    if (!is_privileged && refusal->tid > 0 && !negotiate_trial(*attr, (struct fallbacks){0}))
        return explain(refusal, TLY_DENIED,
                       access->is_in_user_namespace
                           ? "the process may not be inspected: it is outside this user "
                             "namespace, or has changed its user or group"
                           : "the process may not be inspected: it has changed its user or group, "
                             "or has made itself undumpable",
                       way_to_privilege(access));
    if (!is_privileged && refusal->code == EPERM)
        return explain(refusal, TLY_DENIED, "the event needs privilege", way_to_privilege(access));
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

static bool opens_with_period(struct perf_event_attr attr, uint64_t period)
{
    attr.freq = false;
    attr.sample_period = period;
    return !negotiate_trial(attr, (struct fallbacks){.may_omit_kernel = true});
}

static bool knows_remove_on_exec(void)
{
    struct perf_event_attr dummy = attribute_of_dummy();
    dummy.remove_on_exec = true;
    return !negotiate_trial(dummy, (struct fallbacks){0});
}

static const char *fix_for_branches(void)
{
    if (sysfs_exists(PMU_FOLDER "/cpu/events/branch-brs"))
        return "this one records only with -e branch-brs -c PERIOD -j any";
    return "use --call-graph unwind";
}

/* The kernel answers all of these with EINVAL or EOPNOTSUPP, so the attribute must tell. */
static tly_status explain_invalid(const struct refusal *refusal)
{
    const struct perf_event_attr *attr = refusal->attr;
    const uint64_t long_period = 1 << 20;
    bool is_sampled = attr->sample_period, is_of_named_pmu = attr->type >= PERF_TYPE_MAX;
    const char *cause = "this CPU or kernel does not support the event as it was asked for";
    const char *fix = "'tallyho list' shows what is available";
    if (attr->freq && attr->sample_freq > access_highest_frequency()) {
        cause = "the frequency is above kernel.perf_event_max_sample_rate";
        fix = "sample less often, or raise that setting";
    } else if (is_sampled && !attr->freq && refusal->code == EINVAL &&
               attr->sample_period < long_period && opens_with_period(*attr, long_period) &&
               !opens_with_period(*attr, attr->sample_period)) {
        cause = "the period is too short for this CPU";
        fix = "use one of 256 or more";
    } else if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        cause = "this CPU does not record branches for the event";
        fix = fix_for_branches();
    } else if (attr->precise_ip) {
        cause = "the PMU does not offer that precision for the event";
        fix = "use fewer :p, or :P for the most that it has";
    } else if (attr->remove_on_exec && !knows_remove_on_exec()) {
        cause = "counting it in a whole process needs Linux 5.13";
        fix = "count it in one thread, or with 'tallyho stat'";
    } else if (attr->type == PERF_TYPE_BREAKPOINT && attr->bp_type == HW_BREAKPOINT_X) {
        cause = "the kernel offers no breakpoint at that address of code";
        fix = "";
    } else if (attr->type == PERF_TYPE_BREAKPOINT) {
        cause = "this CPU has no breakpoint of that kind, length and alignment";
        fix = "watch 1, 2, 4 or 8 aligned bytes, for w or rw";
    } else if (is_sampled && opens_with_period(*attr, 0) &&
               !opens_with_period(*attr, long_period)) {
        cause = "the PMU can count but not sample the event";
        fix = "sample cpu-clock";
    } else if (is_of_named_pmu && (attr->exclude_kernel || attr->exclude_user)) {
        cause = "the PMU refused the event, perhaps as it can't tell user from kernel mode";
        fix = "count it without :u or :k, which needs perf_event_paranoid 1 or CAP_PERFMON";
    } else if (is_sampled && refusal->tid != -1 &&
               (pmu_has_type("ibs_op", attr->type) || pmu_has_type("ibs_fetch", attr->type))) {
        cause = "before Linux 6.2, IBS samples only whole CPUs";
        fix = "use -a or -C";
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
    case ENODATA:
        return explain(refusal, TLY_UNSUPPORTED,
                       "this CPU gives a load's source only behind mem-loads-aux",
                       "sample {mem-loads-aux,mem-loads:P}");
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

tly_status event_explain_refusal_with(struct refusal_cache *cache,
                                      const struct perf_event_attr *attr, pid_t tid, int cpu,
                                      int code, tly_error *why)
{
    const struct refusal refusal = {attr, tid, cpu, abs(code), why};
    /* No permission would help, so this comes before the denials. */
    if (needs_core_pmu(attr) && !has_core_pmu(cache))
        return explain_missing_pmu(&refusal, cache->pmu == PMU_MISSING_IN_VM);
    bool is_denial = refusal.code == EACCES || refusal.code == EPERM;
    struct access access = {0};
    if (is_denial || refusal.code == ENOSYS)
        access = access_read();
    if (access.is_blocked_by_seccomp)
        return explain_seccomp(&refusal);
    if (is_denial)
        return explain_denial(&refusal, &access);
    if ((refusal.code == EINVAL || refusal.code == ENODEV) && is_offline(cpu)) {
        error_set(why, code, "CPU %d is offline or does not exist", cpu);
        return TLY_UNSUPPORTED;
    }
    return explain_code(&refusal);
}

tly_status event_explain_refusal(const struct perf_event_attr *attr, pid_t tid, int cpu, int code,
                                 tly_error *why)
{
    return event_explain_refusal_with(&(struct refusal_cache){0}, attr, tid, cpu, code, why);
}
