/* Checks the settings that allow measuring but restrict it. */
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

static void judge(struct check_result *result, bool is_enough, const char *fix)
{
    if (is_enough)
        return;
    result->status = CHECK_LIMITED;
    error_hint(&result->words, "%s", fix);
}

static void check_open_files(struct check_result *result)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    SET_RESULT(result, CHECK_OK, "%s; each event takes one per thread or CPU",
               text_grouped(files.rlim_max).text);
    judge(result, files.rlim_max >= USUAL_FILES, "raise the hard limit, 'ulimit -Hn', as root");
}

static void check_locked_memory(struct check_result *result)
{
    size_t bytes = access_lockable_bytes();
    if (bytes == SIZE_MAX) {
        SET_RESULT(result, CHECK_OK, "no limit");
        return;
    }
    uint64_t kib = bytes / 1024 / sysconf(_SC_NPROCESSORS_ONLN);
    SET_RESULT(result, CHECK_OK, "%s KiB for each CPU", text_grouped(kib).text);
    judge(result, kib >= USUAL_RING_KIB, "raise 'ulimit -l', or kernel.perf_event_mlock_kb");
}

static void check_sample_rate(struct check_result *result)
{
    uint64_t rate = access_highest_frequency();
    if (rate == UINT64_MAX) {
        SET_RESULT(result, CHECK_UNSUPPORTED, "the kernel states no limit for perf events");
        return;
    }
    SET_RESULT(result, CHECK_OK, "up to %s Hz", text_grouped(rate).text);
    judge(result, rate >= USUAL_SAMPLE_RATE, "raise kernel.perf_event_max_sample_rate");
}

static void check_watchdog(struct check_result *result)
{
    /* Elsewhere it is a timer, or a neighbouring CPU, that watches. */
    enum processor_family family = processor_family_of(processor_of_host().text);
    bool holds_counter =
        setting("nmi_watchdog") && family != PROCESSOR_POWER && access_has_core_pmu();
    SET_RESULT(result, CHECK_OK,
               holds_counter ? "holds one counter on each CPU" : "holds no counter");
    judge(result, !holds_counter, "run 'sudo sysctl kernel.nmi_watchdog=0' to free it");
}

static void check_ptrace(struct check_result *result)
{
    int64_t scope = setting("yama/ptrace_scope");
    bool may_trace_children = scope <= 1 || (scope == 2 && !geteuid());
    SET_RESULT(result, CHECK_OK, "ptrace_scope is %d, which %s record --block and verify",
               (int)scope, may_trace_children ? "allows" : "forbids");
    judge(result, may_trace_children, scope == 2 ? "run as root" : "boot with a lower scope");
}

const struct check limit_checks[] = {
    {"open files", check_open_files},     {"sample buffers", check_locked_memory},
    {"sampling rate", check_sample_rate}, {"NMI watchdog", check_watchdog},
    {"tracing children", check_ptrace},   {0},
};
