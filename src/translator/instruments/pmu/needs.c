#include "translator/instruments/pmu/needs.h"

#include "translator/core/flush.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/signal_code.h"
#include "translator/instruments/pmu/task_state.h"

extern const struct instrument pmu_overflows, pmu_totals, pmu_records, simulation, work_counting;

struct pmu_needs process_needs;

void needs_add(struct arena_task *task, const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    struct pmu_needs *needs = &task->pmu.needs;
    if (event->is_kernels)
        return;
    needs->samples |= event_is_sampling(event);
    /* A tracer would see the fault at the end of the simulator's log. Looking for overflows empties
     * the log before that. */
    needs->samples |= arena->has_tracer && event_code_is_simulated(event->code);
    needs->records |= attr->mmap || attr->mmap2 || attr->mmap_data || attr->comm || attr->task;
    needs->counts |= event_code_counts(event->code);
    if (needs->samples || arena->pins.mask & PIN_CLOCK)
        needs->counts |= COUNT_BIT(INSTRUCTIONS);
}

/* The simulator can't add parts once it has started. */
void needs_adopt(const struct arena_task *task)
{
    const struct pmu_needs *needs = &task->pmu.needs;
    process_needs.counts |= needs->counts;
    if (needs->counts & SIMULATED_COUNTS)
        process_needs.counts |= arena->pmu.offered_counts & SIMULATED_COUNTS;
    process_needs.samples |= needs->samples;
    process_needs.records |= needs->records;
    instruments.totalled_counts = process_needs.counts % (1 << ENGINE_COUNTS);
    instruments.wanted_amounts |= process_needs.counts >> ENGINE_COUNTS;
}

static bool are_met(const struct pmu_needs *needs, const struct pmu_needs *met)
{
    return !(needs->counts & ~met->counts) && needs->samples <= met->samples &&
           needs->records <= met->records;
}

static bool are_met_here(struct arena_task *task)
{
    task->pmu.met = process_needs;
    task->pmu.met.counts |= instruments.wanted_amounts << ENGINE_COUNTS;
    return are_met(&task->pmu.needs, &task->pmu.met);
}

/* Needs the image's lock. */
static void start_instruments(struct arena_task *task)
{
    static const struct instrument *const late[] = {&pmu_overflows, &pmu_totals, &pmu_records,
                                                    &simulation, &work_counting};
    needs_adopt(task);
    for (size_t i = 0; i < LENGTH_OF(late); i++)
        instrument_start_late(late[i]);
    current_cache->wants_flush = true;
    are_met_here(task);
}

void needs_take_prompt(struct thread *thread)
{
    if (are_met_here(thread->task))
        return;
    HOLD_IMAGE_LOCK;
    start_instruments(thread->task);
    evict_threads();
}

/* A task looks at its needs after each system call, so only one that is outside of any is prompted.
 * Until an exec is over, the signal would kill it, and a tracer would take it for the program's.
 * Returns whether to wait for it. */
static bool prompt(const struct arena_task *task)
{
    HOLD_PMU_LOCK;
    if (task->state != TASK_OPEN || !task->tid || task->is_in_exec || !task_is_in_reach(task) ||
        are_met(&task->pmu.needs, &task->pmu.met))
        return false;
    char state = task_state(task);
    return (state == 'R' || state == 'T') && !(arena->has_tracer && task_is_traced(task)) &&
           !SYSTEM(rt_tgsigqueueinfo, task->pid, task->tid, PROMPT.si_signo, &PROMPT) &&
           state == 'R';
}

void needs_meet(struct thread *thread, struct arena_task *task)
{
    if (task->first_of_process != thread->task->first_of_process) {
        for (int pauses = 0; pauses < MOST_PAUSES && prompt(task); pauses++)
            pmu_pause();
    } else if (!are_met_here(task)) {
        HOLD_IMAGE_LOCK;
        start_instruments(task);
        flush_catch_up(thread);
    }
}

void needs_meet_added(struct thread *thread)
{
    if (!EXCHANGE(thread->task->pmu.has_added_needs, false))
        return;
    for (uint32_t number = 1; number <= MIN(arena->last_task, MAX_TASKS - 1); number++)
        if (arena->tasks[number].pmu.first_counter)
            needs_meet(thread, &arena->tasks[number]);
}
