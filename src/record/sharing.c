/* Checks that the sampled events fit on the counters together. If they don't, the kernel
 * multiplexes them, and nothing in the samples shows that. */
#include "record/plan.h"

#include "count/perf/plan.h"
#include "count/perf/probe.h"

enum {
    LONG_PERIOD = 1 << 30 /* no trial lasts until an overflow */
};

/* Each part is an event of its own here, since the precision differs between core types. */
struct trial {
    struct event events[PLAN_MOST_IN_GROUP];
    struct event_part parts[PLAN_MOST_IN_GROUP];
    const struct event *on_counters[PLAN_MOST_IN_GROUP];
    size_t count, on_ibs;
};

/* Precise events may use only some of the counters, so they are tried as they will be sampled. */
static void add_part(struct trial *trial, const struct event *event, struct event_part part,
                     unsigned best_precision)
{
    struct fallbacks fallbacks = fallbacks_of(event, &part);
    fallbacks.best_precision = MIN(fallbacks.best_precision, best_precision);
    part.attr.freq = false;
    part.attr.sample_period = LONG_PERIOD;
    part.attr.precise_ip = negotiate_precision(part.attr, fallbacks);
    if (goes_to_ibs(&part.attr)) {
        trial->on_ibs++;
    } else if (trial->count < PLAN_MOST_IN_GROUP) {
        size_t position = trial->count++;
        trial->parts[position] = part;
        struct event *alone = &trial->events[position];
        *alone = *event;
        alone->parts = (__typeof__(alone->parts)){&trial->parts[position], 1};
        alone->wants_most_precise = false;
        trial->on_counters[position] = alone;
    }
}

static int fit_together(const struct event_list *list, unsigned best_precision, tly_error *error)
{
    struct trial trial = {0};
    ARRAY_EACH (event, &list->events) {
        bool is_only_read = event->reads_group && event->group && event > list->events.items &&
                            event[-1].group == event->group;
        ARRAY_EACH (part, &event->parts) {
            struct event_part tried = *part;
            if (is_only_read)
                tried.attr.precise_ip = 0;
            if (part->is_core)
                add_part(&trial, event, tried, is_only_read ? 0 : best_precision);
        }
    }
    return trial.on_ibs > 1 ? 0 : probe_together(trial.on_counters, trial.count, error);
}

int sharing_settle(struct record_plan *plan, const struct event_list *list, tly_error *error)
{
    if (list->events.count < 2)
        return 0;
    int fits = fit_together(list, HIGHEST_PRECISION, error);
    if (fits)
        return MIN(fits, 0);
    /* Intel has the highest precision on one or two counters only. The next serves :P better than
     * half of the samples would. */
    fits = fit_together(list, HIGHEST_PRECISION - 1, error);
    TRY(fits);
    if (!fits)
        return note_add(plan->notes, error,
                        "the events outnumber the counters that can sample them, so they were "
                        "multiplexed: each was sampled for only part of the time");
    ARRAY_EACH (event, &plan->events)
        event->fallbacks.best_precision =
            MIN(event->fallbacks.best_precision, HIGHEST_PRECISION - 1);
    return 0;
}
