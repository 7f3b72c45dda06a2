#include "count/multiplex/estimate.h"

#include "count/multiplex/bounds.h"

struct subtotal subtotal_of_absent(const struct event *event, size_t index)
{
    struct subtotal subtotal = {index, SPLIT_OF(SPLIT_NONE), .status = TLY_NOT_COUNTED,
                                .source = event->source};
    if (event->reason) {
        subtotal.status = event->refusal;
        subtotal.reason = event->reason;
    } else if (event->parts.count) {
        subtotal.reason = "the target has ended, or none of its CPUs has this event";
    } else if (event->meaning >= EVENT_FUNCTION_CALLS) {
        subtotal.reason = "this kind of session cannot count it, but 'tallyho stat' can";
    } else {
        subtotal.status = TLY_UNSUPPORTED;
        subtotal.reason =
            IF_EXACT_ENGINE(event->source == TLY_SOURCE_SIMULATED
                                ? "only 'tallyho run' and 'tallyho stat --simulate' give it"
                                : "only 'tallyho run' and 'tallyho stat --exact' count it",
                            "only the translator counts it, and that needs x86-64");
    }
    return subtotal;
}

static void scale_up(tly_count *count, const struct reading *reading)
{
    count->coverage = (double)reading->running_ns / (double)reading->enabled_ns;
    if (count->coverage < LEAST_COVERAGE) {
        count->status = TLY_NOT_COUNTED;
        count->reason =
            reading->running_ns
                ? "it had a counter for under 1% of the time, too little for an "
                  "estimate; count fewer events, or for longer"
                : "it never got a counter: its time slice never came, or pinned events such as the "
                  "NMI watchdog's held them all; count fewer events, or for longer";
        return;
    }
    __uint128_t scaled =
        ((__uint128_t)reading->raw * reading->enabled_ns + reading->running_ns / 2) /
        reading->running_ns;
    if (scaled > UINT64_MAX) {
        count->status = TLY_INCONSISTENT;
        count->reason = "the kernel's count and times give more than any counter can hold";
        return;
    }
    count->status = TLY_ESTIMATED;
    count->value = (uint64_t)scaled;
    count->reason =
        count->reason
            ?: "it was multiplexed with other events, and may have missed short "
               "bursts; to avoid that, count fewer events, or use 'tallyho stat --rerun'";
    bounds_set(count, reading, &(struct gap_stats){0});
}

tly_count estimate_count(const struct event *event, const struct subtotal *subtotal)
{
    tly_count count = {.status = subtotal->status,
                       .source = subtotal->source,
                       .event = event->name,
                       .reason = subtotal->reason,
                       .unit = event->unit ?: "",
                       .scale = event->scale};
    if (count.status != TLY_COUNTED)
        return count;
    count.raw = subtotal->reading.raw;
    if (subtotal->reading.running_ns < subtotal->reading.enabled_ns) {
        scale_up(&count, &subtotal->reading);
    } else {
        count.value = count.raw;
        count.coverage = 1;
    }
    return count;
}

struct row estimate_row(const struct event_list *events, const struct subtotal *subtotal)
{
    const struct event *event = &events->events.items[subtotal->event];
    bool lacks_user = event->parts.count && event->parts.items->attr.exclude_user;
    bool lacks_kernel = subtotal->is_user_only || !event->counts_kernel;
    return (struct row){.count = estimate_count(event, subtotal),
                        .meaning = event->meaning,
                        .event = subtotal->event,
                        .left_out = (lacks_user ? MODE_USER : 0) | (lacks_kernel ? MODE_KERNEL : 0),
                        .is_user_only = subtotal->is_user_only,
                        .running_ns = subtotal->reading.running_ns,
                        .split = subtotal->split};
}
