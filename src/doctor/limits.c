/* Settings that leave measuring possible, but narrow it. */
#include "base/text.h"
#include "doctor/checks.h"
#include "os/proc/sysfs.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    USUAL_FILES = 4096,
    USUAL_RING_KIB = 1024, /* for each CPU; stack samples fill less within milliseconds */
    USUAL_SAMPLE_RATE = 4000,
};

/* 0 if the kernel has no such setting. */
static int64_t setting(const char *name)
{
    int64_t value = 0;
    return sysfs_read_number(&value, "/proc/sys/kernel/%s", name) ? 0 : value;
}

static void judge(struct verdict *verdict, bool is_enough, const char *fix)
{
    if (is_enough)
        return;
    verdict->status = CHECK_LIMITED;
    error_hint(&verdict->words, "%s", fix);
}

static void check_open_files(struct verdict *verdict)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    VERDICT(verdict, CHECK_OK, "%s; each event takes one per thread or CPU",
            text_grouped(files.rlim_max).text);
    judge(verdict, files.rlim_max >= USUAL_FILES, "raise the hard limit, 'ulimit -Hn', as root");
}

static void check_locked_memory(struct verdict *verdict)
{
    size_t bytes = access_lockable_bytes();
    if (bytes == SIZE_MAX) {
        VERDICT(verdict, CHECK_OK, "no limit");
        return;
    }
    uint64_t kib = bytes / 1024 / sysconf(_SC_NPROCESSORS_ONLN);
    VERDICT(verdict, CHECK_OK, "%s KiB for each CPU", text_grouped(kib).text);
    judge(verdict, kib >= USUAL_RING_KIB, "raise 'ulimit -l', or kernel.perf_event_mlock_kb");
}

static void check_sample_rate(struct verdict *verdict)
{
    uint64_t rate = access_highest_frequency();
    if (rate == UINT64_MAX) {
        VERDICT(verdict, CHECK_UNSUPPORTED, "the kernel states no limit for perf events");
        return;
    }
    VERDICT(verdict, CHECK_OK, "up to %s Hz", text_grouped(rate).text);
    judge(verdict, rate >= USUAL_SAMPLE_RATE, "raise kernel.perf_event_max_sample_rate");
}

static void check_watchdog(struct verdict *verdict)
{
    /* Elsewhere it is a timer, or a neighbouring CPU, that watches. */
    enum processor_family family = processor_family_of(processor_of_host().text);
    bool holds_counter =
        setting("nmi_watchdog") && family != PROCESSOR_POWER && access_has_core_pmu();
    VERDICT(verdict, CHECK_OK,
            holds_counter ? "holds one counter on each CPU" : "holds no counter");
    judge(verdict, !holds_counter, "run 'sudo sysctl kernel.nmi_watchdog=0' to free it");
}

static void check_ptrace(struct verdict *verdict)
{
    int64_t scope = setting("yama/ptrace_scope");
    bool may_trace_children = scope <= 1 || (scope == 2 && !geteuid());
    VERDICT(verdict, CHECK_OK, "ptrace_scope is %d, which %s record --block and verify", (int)scope,
            may_trace_children ? "allows" : "forbids");
    judge(verdict, may_trace_children, scope == 2 ? "run as root" : "boot with a lower scope");
}

const struct check limit_checks[] = {
    {"open files", check_open_files},     {"sample buffers", check_locked_memory},
    {"sampling rate", check_sample_rate}, {"NMI watchdog", check_watchdog},
    {"tracing children", check_ptrace},   {0},
};
