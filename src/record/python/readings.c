#include "record/python/readings.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/proc/memory.h"

#include <sched.h>

enum {
    /* A hook that preempts the thread at once takes a fraction of this. One that fails to
     * usually waits for the scheduler's next tick. */
    PROMPT_NS = 80 * NS_PER_US,
    PROMPT_NS_PER_ENTRY = 20 * NS_PER_US, /* since the first reading of a function is slow */
    WINDOW_SIZE = 2048,
    WINDOW_ABOVE_ANCHOR = 256,
    QUEUED_WORDS = 1 << 20,
    REMEMBERED_PROCESSES = 1 << 16
};

/* Its entries follow, and then its window if that has a start. */
struct queued {
    uint64_t time, runtime, window_start;
    uint32_t tid;
    uint16_t count;
    bool is_cut, is_prompt;
};

#define QUEUED_SIZE (sizeof(struct queued) / sizeof(uint64_t))

typedef ARRAY(uint64_t) word_list;

struct cpu_readings {
    struct python_walker walker;
    uint32_t stranger, stranger_samples; /* the last process that could not be read */
    pthread_mutex_t lock;                /* of the queue */
    word_list queue;
    word_list batch; /* the recorder's, with its place in it */
    size_t next;
};

/* A process that the recorder has yet to meet may be a fork of the last that it did. */
static struct python_runtime runtime_of(struct readings *readings, uint32_t pid)
{
    HOLD_LOCK(&readings->lock);
    const uint64_t *number = map_find(&readings->runtime_numbers, pid);
    return number ? readings->runtimes.items[*number] : *ARRAY_LAST(&readings->runtimes);
}

/* It may be a new Python, which the recorder knows by its first sample. */
static bool wants_introduction(struct cpu_readings *cpu, uint32_t pid)
{
    if (EXCHANGE(cpu->stranger, pid) != pid)
        cpu->stranger_samples = 0;
    return ++cpu->stranger_samples % 4 == 2 && cpu->stranger_samples < 32;
}

static size_t words_of(const struct queued *queued)
{
    return QUEUED_SIZE + queued->count +
           (queued->window_start ? WINDOW_SIZE / sizeof(uint64_t) : 0);
}

/* Returns where it starts, or 0. */
static uint64_t read_window(pid_t tid, struct python_stack stack, void *window)
{
    size_t i = 0;
    while (i < stack.count && !python_is_boundary(stack.entries[i]))
        i++;
    uint64_t start = i < stack.count ? stack.entries[i] + WINDOW_ABOVE_ANCHOR - WINDOW_SIZE : 0;
    return start && memory_read(tid, start, window, WINDOW_SIZE) == WINDOW_SIZE ? start : 0;
}

static bool read_after_sample(void *context, const struct sample_id *origin)
{
    struct readings *readings = context;
    if (origin->cpu >= readings->cpu_count || (pid_t)origin->tid <= 0)
        return false;
    struct cpu_readings *cpu = &readings->cpus[origin->cpu];
    bool is_prompt =
        clock_now_ns() - origin->time < PROMPT_NS && sched_getcpu() == (int)origin->cpu;
    HOLD_LOCK(&cpu->lock);
    struct python_runtime runtime = runtime_of(readings, origin->pid);
    struct python_stack stack;
    if (python_walk(&cpu->walker, runtime, (pid_t)origin->pid, (pid_t)origin->tid, &stack) < 0)
        return wants_introduction(cpu, origin->pid);
    is_prompt &=
        clock_now_ns() - origin->time < PROMPT_NS + (stack.count + 1) * PROMPT_NS_PER_ENTRY;
    struct queued queued = {origin->time, runtime.address, 0,        origin->tid,
                            stack.count,  stack.is_cut,    is_prompt};
    size_t most = cpu->queue.count + QUEUED_SIZE + stack.count + WINDOW_SIZE / sizeof(uint64_t);
    if (most > QUEUED_WORDS || !ARRAY_RESERVE(&cpu->queue, most))
        return true;
    uint64_t *at = cpu->queue.items + cpu->queue.count;
    if (stack.count)
        memcpy(at + QUEUED_SIZE, stack.entries, stack.count * sizeof *stack.entries);
    if (!is_prompt)
        queued.window_start =
            read_window((pid_t)origin->tid, stack, at + QUEUED_SIZE + stack.count);
    memcpy(at, &queued, sizeof queued);
    cpu->queue.count += words_of(&queued);
    return false;
}

static int add_runtime(struct readings *readings, pid_t pid, struct python_runtime runtime)
{
    HOLD_LOCK(&readings->lock);
    const uint64_t *number = map_find(&readings->runtime_numbers, pid);
    if (number && !memcmp(&readings->runtimes.items[*number], &runtime, sizeof runtime))
        return 0;
    if (readings->runtimes.count == REMEMBERED_PROCESSES) {
        map_free(&readings->runtime_numbers);
        readings->runtimes.count = 0;
    }
    return ARRAY_PUSH(&readings->runtimes, runtime) &&
                   map_put(&readings->runtime_numbers, pid, readings->runtimes.count - 1)
               ? 0
               : -ENOMEM;
}

int readings_follow(struct readings *readings, struct sampler *sampler, pid_t pid,
                    struct python_runtime runtime)
{
    TRY(add_runtime(readings, pid, runtime));
    if (EXCHANGE(readings->has_started, true))
        return 0;
    size_t count = sysconf(_SC_NPROCESSORS_CONF);
    if (!(readings->cpus = calloc(count, sizeof *readings->cpus)))
        return -ENOMEM;
    readings->cpu_count = count;
    for (size_t i = 0; i < count; i++)
        readings->cpus[i].walker.code.functions = readings->functions;
    /* Where threads cannot be had, stacks are read late, and marked so. */
    sample_hook_start(&readings->hook, sampler, read_after_sample, readings);
    return 0;
}

bool readings_take(struct readings *readings, const struct sample_id *origin,
                   struct python_reading *reading)
{
    if (origin->cpu >= readings->cpu_count)
        return false;
    for (struct cpu_readings *cpu = &readings->cpus[origin->cpu];;) {
        if (cpu->next == cpu->batch.count) {
            HOLD_LOCK(&cpu->lock);
            cpu->batch.count = cpu->next = 0;
            cpu->batch = EXCHANGE(cpu->queue, cpu->batch);
            if (!cpu->batch.count)
                return false;
        }
        struct queued queued;
        const uint64_t *at = cpu->batch.items + cpu->next;
        memcpy(&queued, at, sizeof queued);
        if (queued.time > origin->time)
            return false;
        cpu->next += words_of(&queued);
        *reading = (struct python_reading){{at + QUEUED_SIZE, queued.count, queued.is_cut},
                                           queued.runtime,
                                           queued.is_prompt,
                                           (const uint8_t *)(at + QUEUED_SIZE + queued.count),
                                           queued.window_start,
                                           queued.window_start ? WINDOW_SIZE : 0};
        if (queued.time == origin->time && queued.tid == origin->tid)
            return true;
    }
}

void readings_stop(struct readings *readings)
{
    sample_hook_stop(readings->hook);
    for (size_t i = 0; i < readings->cpu_count; i++) {
        python_walker_free(&readings->cpus[i].walker);
        array_free(&readings->cpus[i].queue);
        array_free(&readings->cpus[i].batch);
    }
    free(readings->cpus);
    map_free(&readings->runtime_numbers);
    array_free(&readings->runtimes);
    *readings = (struct readings){readings->functions};
}
