#include "record/stats.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/proc/usage.h"
#include "sample/attribute.h"

static void add_time(struct cpu_time *time, struct usage usage)
{
    time->user_ns += usage.of[USAGE_USER_NS];
    time->kernel_ns += usage.of[USAGE_SYSTEM_NS];
}

struct cpu_time stats_read_cpu_time(const struct target *target)
{
    struct cpu_time time = {0};
    enum target_kind kind = target->spec->kind;
    if (kind == TARGET_COMMAND && target->launch.is_reaped) {
        add_time(&time, usage_from_rusage(&target->launch.usage));
        return time;
    }
    ARRAY_EACH (id, &target->ids) {
        struct usage usage;
        int code = kind == TARGET_THREADS ? usage_of_thread(*id, 1U << USAGE_USER_NS, &usage)
                                          : usage_of_process(*id, &usage);
        if (!code)
            add_time(&time, usage);
    }
    return time;
}

int stats_update_losses(struct record_stats *stats, const struct sampled_event *events,
                        struct output *output)
{
    for (size_t i = 0; i < stats->totals.event_count; i++) {
        if (events[i].is_tracking) {
            stats->totals.lost_records = events[i].lost;
            continue;
        }
        stats->events[i].throttles = events[i].throttles;
        uint64_t more = events[i].lost - EXCHANGE(stats->events[i].lost, events[i].lost);
        if (!more)
            continue;
        output_begin(output, PERF_RECORD_LOST, 0);
        output_u64(output, i + 1);
        output_u64(output, more);
        struct sample_id nobody = {UINT32_MAX, UINT32_MAX, .time = clock_now_ns()};
        TRY(output_end_with_origin(output, i, &nobody));
    }
    return 0;
}

static void set_unseen_time(struct perfdata_stats *totals, uint64_t all_ns, uint64_t seen_ns)
{
    totals->flags |= PERFDATA_STATS_HAS_UNSEEN_TIME;
    totals->cpu_ns = all_ns;
    totals->unseen_ns = all_ns - MIN(seen_ns, all_ns);
}

static const struct sampled_event *sampled_clock(const struct sampled_event *events)
{
    for (const struct sampled_event *event = events; !event->is_tracking; event++)
        if (attribute_is_clock(&event->attr) && !event->is_only_read)
            return event;
    return NULL;
}

void stats_update_unseen_time(struct record_stats *stats, const struct sampled_event *events,
                              struct cpu_time used)
{
    /* A clock counts in every mode, and each overflow accounts for one period of that. */
    const struct sampled_event *clock = sampled_clock(events);
    if (clock) {
        set_unseen_time(&stats->totals, clock->count,
                        (clock->kept + clock->lost) * clock->attr.sample_period);
        return;
    }
    uint64_t all_ns = used.user_ns + used.kernel_ns;
    if (all_ns && !events->calls) /* calls stand for no time */
        set_unseen_time(&stats->totals, all_ns,
                        (events->attr.exclude_user ? 0 : used.user_ns) +
                            (events->attr.exclude_kernel ? 0 : used.kernel_ns));
}

bool stats_add_dropped_time(struct record_stats *stats, const struct sampled_event *events,
                            struct cpu_time used, uint64_t counted_cpu_ns)
{
    struct perfdata_stats *totals = &stats->totals;
    uint64_t all_ns = MAX(used.user_ns + used.kernel_ns, totals->cpu_ns);
    uint64_t seen_ns = totals->cpu_ns - totals->unseen_ns;
    bool is_estimate = false;
    if (sampled_clock(events)) {
        set_unseen_time(totals, all_ns, seen_ns);
    } else if (counted_cpu_ns && totals->cpu_ns) {
        /* The sampled modes are taken to have the same share of every task's time. */
        is_estimate = totals->unseen_ns;
        set_unseen_time(totals, all_ns,
                        (__uint128_t)seen_ns * MIN(counted_cpu_ns, all_ns) / all_ns);
    } else {
        totals->flags &= ~PERFDATA_STATS_HAS_UNSEEN_TIME;
        totals->cpu_ns = totals->unseen_ns = 0;
    }
    return is_estimate;
}

int note_add(struct intern *notes, tly_error *error, const char *format, ...)
{
    char text[1024];
    FORMAT_INTO(text, format);
    return intern_string(notes, text) ? 0 : FAIL_MEMORY(error);
}

int stats_write(struct record_stats *stats, struct output *output)
{
    if (stats->model)
        TRY(output_extension(output, PERFDATA_EXTENSION_MODEL, stats->model,
                             strlen(stats->model) + 1));
    while (stats->written_notes < stats->notes.by_number.count) {
        struct interned note = stats->notes.by_number.items[stats->written_notes++];
        TRY(output_extension(output, PERFDATA_EXTENSION_NOTE, note.bytes, note.size + 1));
    }
    struct perfdata_stats totals = stats->totals;
    totals.size = sizeof totals;
    totals.event_size = sizeof *stats->events;
    size_t events_size = totals.event_count * totals.event_size;
    AUTO_FREE void *bytes = malloc(sizeof totals + events_size);
    if (!bytes)
        return FAIL_MEMORY(output->error);
    memcpy(mempcpy(bytes, &totals, sizeof totals), stats->events, events_size);
    return output_extension(output, PERFDATA_EXTENSION_STATS, bytes, sizeof totals + events_size);
}
