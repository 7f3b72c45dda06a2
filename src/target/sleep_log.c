#include "target/sleep_log.h"

#include "base/scope.h"
#include "os/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

/* A thread that ran for longer between waking and stopping slept in an earlier call. */
#define LONGEST_WAY_OUT_NS (500 * NS_PER_US)

struct switch_record {
    struct perf_event_header header;
    uint64_t time_ns;
};

static atomic_size_t open_logs;

static size_t log_size(void)
{
    return 2 * (size_t)getpagesize();
}

/* Samplers' rings need the same allowance, so logs take a sixteenth of it. */
static bool has_room(void)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return open_logs < MAX(locked.rlim_cur / 16 / log_size(), 4) || !geteuid();
}

void sleep_log_open(struct sleep_log *log, pid_t tid)
{
    const struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
                                             .size = sizeof switches,
                                             .config = PERF_COUNT_SW_DUMMY,
                                             .sample_type = PERF_SAMPLE_TIME,
                                             .sample_id_all = true,
                                             .context_switch = true,
                                             .write_backward = true,
                                             .use_clockid = true,
                                             .clockid = CLOCK_MONOTONIC,
                                             .exclude_kernel = true,
                                             .exclude_hv = true};
    int fd = has_room() ? kernel_perf_open(&switches, tid, -1, -1, 0) : -1;
    if (fd < 0)
        return;
    /* A ring that we can't write to is overwritten, and its mapping keeps the event alive. */
    if (kernel_perf_map(fd, log_size(), PROT_READ, &log->page) < 0)
        log->page = NULL;
    open_logs += log->page != NULL;
    kernel_perf_close(fd);
}

void sleep_log_close(struct sleep_log *log)
{
    if (!log->page)
        return;
    kernel_perf_unmap(TAKE(log->page), log_size());
    open_logs--;
}

struct sleep sleep_log_last(const struct sleep_log *log, uint64_t since_ns)
{
    if (!log->page)
        return (struct sleep){0};
    const struct switch_record *records = (void *)((char *)log->page + getpagesize());
    size_t count = getpagesize() / sizeof *records;
    size_t newest = __atomic_load_n(&log->page->data_head, __ATOMIC_ACQUIRE) / sizeof *records;
    uint64_t ran_ns = 0;
    /* Back from the stop, each turn on a CPU has a record of its end and one of its start. */
    for (size_t age = 0; age + 2 < count; age += 2) {
        const struct switch_record *end = &records[(newest + age) % count],
                                   *start = &records[(newest + age + 1) % count],
                                   *before = &records[(newest + age + 2) % count];
        ran_ns += end->time_ns - start->time_ns;
        if (!(end->header.misc & PERF_RECORD_MISC_SWITCH_OUT) || start->time_ns < since_ns ||
            ran_ns > LONGEST_WAY_OUT_NS || (before->time_ns && before->time_ns < since_ns))
            break;
        if (!(before->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
            return (struct sleep){before->time_ns ?: since_ns, start->time_ns};
    }
    return (struct sleep){0};
}
