#include "translator/instruments/pmu/task_state.h"

#include "translator/core/tasks.h"
#include "translator/instruments/pmu/totals.h"
#include "translator/runtime/clock.h"

#include <time.h>

enum {
    FRESH_NS = 50000, /* for so long, the calling thread is taken to have kept its CPU */
    MAX_CPUS = 8192,
};

int task_find(pid_t tid, struct arena_task **found)
{
    struct arena_task *own = thread_current()->task, *task = *found = task_with_id(own, tid);
    if (task == own)
        return 0;
    if ((task && task->state != TASK_OPEN) || task_has_ended(&(struct arena_task){.tid = tid}))
        return -ESRCH;
    return !task ? -EACCES : task->pmu.is_ready ? 0 : -EAGAIN;
}

static long read_proc(const struct arena_task *task, const char *name, char *text, size_t capacity)
{
    char path[64];
    format_text(path, sizeof path, "/proc/%d/task/%d/%s", task_id(task), task_id(task), name);
    long fd = SYSTEM(open, path, O_RDONLY | O_CLOEXEC);
    TRY(fd);
    long size = SYSTEM(read, fd, text, capacity - 1);
    SYSTEM(close, fd);
    text[MAX(size, 0)] = '\0';
    return size;
}

char task_state(const struct arena_task *task)
{
    char text[64];
    long size = read_proc(task, "stat", text, sizeof text);
    while (size > 0 && text[size - 1] != ')')
        size--;
    if (size > 0 && text[size])
        return text[size + 1];
    return SYSTEM(kill, task_id(task), 0) == -ESRCH ? 'X' : '?';
}

bool task_is_traced(const struct arena_task *task)
{
    char text[512];
    long size = read_proc(task, "status", text, sizeof text);
    for (long i = 0; i < size; i++)
        if (has_prefix(text + i, "\nTracerPid:\t0"))
            return false;
    return true;
}

bool task_has_ended(const struct arena_task *task)
{
    char state = task_state(task);
    return state == 'Z' || state == 'X';
}

/* A thread's clock can be read only in its own process. 0 if the thread is gone, or out of reach.
 */
static uint64_t read_cpu_ns(const struct arena_task *task)
{
    if (!task_is_in_reach(task))
        return 0;
    uint64_t ns = kernel_time(THREAD_CPU_CLOCK(task->tid));
    if (ns)
        return ns;
    char text[32] = "";
    read_proc(task, "schedstat", text, sizeof text);
    for (const char *digit = text; *digit >= '0' && *digit <= '9'; digit++)
        ns = ns * 10 + (*digit - '0');
    return ns;
}

uint64_t task_cpu_ns(struct arena_task *task)
{
    if (arena->pins.mask & PIN_CLOCK)
        return task->pmu.cpu_ns + totals_sum(task, COUNT_BIT(INSTRUCTIONS)) / INSTRUCTIONS_PER_NS;
    if (!task->tid)
        return 0;
    uint64_t now = real_time(), since = now - task->pmu.read_ns;
    if (since < FRESH_NS)
        return task->pmu.cpu_ns + (task == thread_current()->task ? since : 0);
    task->pmu.read_ns = now;
    return task->pmu.cpu_ns = read_cpu_ns(task) ?: task->pmu.cpu_ns;
}

void task_locate(struct arena_task *task)
{
    if (task == thread_current()->task && !(arena->pins.mask & PIN_CPUS) &&
        !SYSTEM(getcpu, &task->pmu.cpu))
        return;
    uint64_t mask[MAX_CPUS / 64];
    mask[0] = ~task->excluded_cpus;
    long size = arena->pins.mask & PIN_CPUS
                    ? 8
                    : SYSTEM(sched_getaffinity, task_id(task), sizeof mask, mask);
    for (long word = size / 8; word-- > 0;)
        if (mask[word])
            task->pmu.cpu = (int)word * 64 + __builtin_ctzll(mask[word]);
}
