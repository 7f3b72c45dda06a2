#include "translator/instruments/pmu/needs.h"

#include "translator/core/flush.h"
#include "translator/core/instrument.h"

extern const struct instrument pmu_overflows, pmu_totals, pmu_records, simulation, work_counting;

struct pmu_needs process_needs;

void needs_add(struct arena_task *task, const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    struct pmu_needs *needs = &task->pmu.needs;
    if (event->is_kernels)
        return;
    needs->samples |= event_is_sampling(event);
    needs->records |= attr->mmap || attr->mmap2 || attr->mmap_data || attr->comm || attr->task;
    needs->counts |=
        event_code_counts(event->code) | (needs->samples ? COUNT_BIT(INSTRUCTIONS) : 0);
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
    instruments.wanted_amounts |= process_needs.counts >> ENGINE_COUNTS;
    arena->wanted_amounts |= (process_needs.counts & SIMULATED_COUNTS) >> ENGINE_COUNTS;
}

static bool are_met(const struct pmu_needs *needs)
{
    uint64_t kept = process_needs.counts | instruments.wanted_amounts << ENGINE_COUNTS;
    return !(needs->counts & ~kept) && needs->samples <= process_needs.samples &&
           needs->records <= process_needs.records;
}

void needs_meet(struct thread *thread, const struct arena_task *task)
{
    static const struct instrument *const late[] = {&pmu_overflows, &pmu_totals, &pmu_records,
                                                    &simulation, &work_counting};
    if (are_met(&task->pmu.needs))
        return;
    HOLD_IMAGE_LOCK;
    needs_adopt(task);
    for (size_t i = 0; i < LENGTH_OF(late); i++)
        instrument_start_late(late[i]);
    current_cache->wants_flush = true;
    flush_catch_up(thread);
}
