#include "count/result/ratio.h"

#include "event/quirks.h"

#include <string.h>

static const struct rule {
    enum event_meaning of, per;
    double factor;
    const char *unit;
} rules[] = {
    {EVENT_INSTRUCTIONS, EVENT_CYCLES, 1, "insn per cycle"},
    {EVENT_CYCLES, EVENT_TASK_CLOCK, 1, "GHz"},
    {EVENT_BRANCH_MISSES, EVENT_BRANCHES, 100, "% of all branches"},
    {EVENT_CACHE_MISSES, EVENT_CACHE_REFERENCES, 100, "% of all cache refs"},
    {EVENT_CYCLES_PART, EVENT_CYCLES, 100, "% of cycles"},
    {EVENT_BRANCHES, EVENT_INSTRUCTIONS, 100, "% of instructions"},
};

/* As L1-dcache-load-misses:u is to L1-dcache-loads:u. */
static bool counts_misses_of(const char *misses, const char *accesses)
{
    const char *mark = strcasestr(misses, "-misses");
    size_t stem = mark ? mark - misses : 0;
    return stem && !strncasecmp(misses, accesses, stem) && accesses[stem] == 's' &&
           !strcmp(mark + strlen("-misses"), accesses + stem + 1);
}

/* By its reason, which saved counts keep too. */
static bool is_fit_for_ratio(const struct row *row)
{
    const char *reason = row->count.reason ?: "";
    return !strstr(reason, NO_MISS_RATE) && !strstr(reason, NOTE_IDLE_TIME);
}

static struct ratio divide(const struct row *row, const struct row *by, double factor,
                           const char *unit)
{
    return (struct ratio){factor * row_value(row) / row_value(by), unit,
                          row->count.status == TLY_ESTIMATED || by->count.status == TLY_ESTIMATED};
}

struct ratio ratio_of(const struct row *row, const struct row *part, size_t part_size,
                      uint64_t elapsed_ns)
{
    if (!status_has_value(row->count.status) || row->is_metric || !is_fit_for_ratio(row))
        return (struct ratio){0};
    if (row->meaning == EVENT_TASK_CLOCK && elapsed_ns && !row->split.region)
        return (struct ratio){row_value(row) / (double)elapsed_ns, "CPUs utilized"};
    for (const struct row *by = part; by < part + part_size; by++) {
        /* A user-mode count over one that includes the kernel means nothing. */
        if (!status_has_value(by->count.status) || row_value(by) <= 0 || by->is_metric ||
            by->left_out != row->left_out || !is_fit_for_ratio(by))
            continue;
        /* Nor do simulated cycles over the time that simulating them took. */
        if (row->count.source == TLY_SOURCE_SIMULATED && meaning_is_cpu_time(by->meaning))
            continue;
        for (const struct rule *rule = rules; rule < rules + LENGTH_OF(rules); rule++)
            if (rule->of == row->meaning && rule->per == by->meaning)
                return divide(row, by, rule->factor, rule->unit);
        if (counts_misses_of(row->count.event, by->count.event))
            return divide(row, by, 100, "% of accesses");
    }
    return (struct ratio){0};
}
