/* The records that let a profiler name a sample's address and thread: those of mappings, names,
 * forks and exits. */
#include "translator/core/instrument.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/record.h"
#include "translator/runtime/clock.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

/* Of the calling thread's last clone, until it returns. */
struct birth {
    uint64_t ns; /* or 0 */
    bool is_thread;
};

static uint32_t tls_birth;

/* For each of the calling thread's events that is counting. */
#define LISTENERS_EACH(origin)                                                                     \
    TASK_COUNTERS_EACH (counter, thread_current()->task)                                           \
        if (counter_is_counting(counter) && !event_at(counter->event)->is_kernels)                 \
            for (struct record_origin(origin) = record_origin_of(counter); (origin).event;         \
                 (origin).event = NULL)

static void send(const struct record_origin *origin)
{
    record_add_origin(origin);
    record_send(origin);
}

static void tell_name(uint16_t misc)
{
    HOLD_PMU_LOCK;
    LISTENERS_EACH (origin) {
        if (!origin.event->attr.comm)
            continue;
        record_begin(PERF_RECORD_COMM, misc);
        record_add_pair(origin.task->pid, origin.task->tid);
        record_add_text(origin.task->command);
        send(&origin);
    }
}

static void tell_task(uint32_t type, pid_t pid, pid_t tid, pid_t parent, pid_t parent_thread,
                      uint64_t age_ns)
{
    HOLD_PMU_LOCK;
    LISTENERS_EACH (origin) {
        const struct perf_event_attr *attr = &origin.event->attr;
        if (!attr->task && !attr->comm && !attr->mmap && !attr->mmap2 && !attr->mmap_data)
            continue;
        origin.time -= age_ns;
        record_begin(type, 0);
        record_add_pair(pid, parent);
        record_add_pair(tid, parent_thread);
        record_add(origin.time);
        send(&origin);
    }
}

static void add_file(const struct mapping *mapping)
{
    struct stat file = {0};
    if (mapping->path && !mapping->is_vdso)
        SYSTEM(stat, mapping->path, &file);
    record_add_pair(major(file.st_dev), minor(file.st_dev));
    record_add(file.st_ino);
    record_add(0); /* the inode's generation */
    record_add_pair(mapping->protection, mapping->is_shared ? MAP_SHARED : MAP_PRIVATE);
}

static void mapped(const struct mapping *mapping)
{
    bool is_code = mapping->protection & PROT_EXEC;
    HOLD_PMU_LOCK;
    LISTENERS_EACH (origin) {
        const struct perf_event_attr *attr = &origin.event->attr;
        if (is_code ? !attr->mmap && !attr->mmap2 : !attr->mmap_data || !mapping->protection)
            continue;
        record_begin(attr->mmap2 ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP,
                     PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
        record_add_pair(origin.task->pid, origin.task->tid);
        record_add(mapping->start);
        record_add(mapping->end - mapping->start);
        record_add(mapping->path ? mapping->offset : mapping->start);
        if (attr->mmap2)
            add_file(mapping);
        record_add_text(mapping->path ?: "//anon");
        send(&origin);
    }
}

static bool start(void)
{
    if (!process_needs.records)
        return false;
    tls_birth = tls_allocate(sizeof(struct birth));
    if (!current_cache)
        tell_name(PERF_RECORD_MISC_COMM_EXEC);
    return true;
}

static void task_created(struct thread *thread, struct arena_task *child, bool is_thread)
{
    (void)child;
    *(struct birth *)tls_at(thread, tls_birth) = (struct birth){real_time(), is_thread};
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)origin;
    *(struct birth *)tls_at(thread, tls_birth) = (struct birth){0};
}

/* A child's number is known only once it is running, so its record is dated back. */
static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    const struct arena_task *task = thread->task;
    struct birth birth = EXCHANGE(*(struct birth *)tls_at(thread, tls_birth), (struct birth){0});
    if (birth.ns && result > 0)
        tell_task(PERF_RECORD_FORK, birth.is_thread ? task->pid : result, result, task->pid,
                  task->tid, real_time() - birth.ns);
    if (number == SYS_prctl && arguments[0] == PR_SET_NAME && !result)
        tell_name(0);
}

static void thread_ending(struct thread *thread)
{
    pid_t parent = SYSTEM(getppid, 0);
    tell_task(PERF_RECORD_EXIT, thread->task->pid, thread->task->tid, parent, parent, 0);
}

const struct instrument pmu_records = {
    start,
    .needs_paths = true,
    .system_call_made = system_call_made,
    .mapped = mapped,
    .task_created = task_created,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
};
