#include "cli/multiplex_options.h"

#include "base/text.h"
#include "os/clock.h"

#include <string.h>

#define FIELD(name) offsetof(struct multiplex_settings, name)

const struct command_option multiplex_options[] = {
    {"set", 0, "EVENTS", option_texts, FIELD(sets),
     "define an event set, multiplexed with the other sets"},
    {"turn", 0, "LENGTH", option_text, FIELD(slice),
     "set the time slice: MS, EVENT=COUNT, or 'kernel' as in perf"},
    {"rerun", 0, NULL, option_flag, FIELD(reruns),
     "run once for each event set, instead of multiplexing"},
    {0},
};

static int assign(struct multiplex_settings *settings, const struct event_list *events,
                  unsigned set, tly_error *error)
{
    while (settings->set_of.count < events->events.count)
        if (!ARRAY_PUSH(&settings->set_of, set))
            return FAIL_MEMORY(error);
    return 0;
}

int multiplex_settings_add_sets(struct multiplex_settings *settings, struct event_list *events,
                                const struct event_lookups *lookups, tly_error *error)
{
    TRY(assign(settings, events, 0, error));
    for (unsigned set = 1; set <= settings->sets.count; set++) {
        size_t first = events->events.count;
        TRY(event_list_parse(events, settings->sets.items[set - 1], lookups, error));
        for (const struct event *event = &events->events.items[first];
             event <= ARRAY_LAST(&events->events); event++)
            if (!event->reason && (!event->parts.count || event->parts.items->is_uncore))
                return FAIL(error, EINVAL, "%s cannot be multiplexed; give it with -e",
                            event->name);
        TRY(assign(settings, events, set, error));
    }
    return 0;
}

static int parse_length(const struct multiplex_settings *settings, const struct event_list *events,
                        struct multiplex_options *multiplexing, tly_error *error)
{
    const char *text = settings->slice, *equals = strrchr(text, '=');
    double ms;
    if (!strcasecmp(text, "kernel") && !settings->sets.count) {
        multiplexing->mode = MULTIPLEX_BY_KERNEL;
        return 0;
    }
    if (text_to_double(text, &ms) && ms >= 0.01 && ms <= UINT32_MAX) {
        multiplexing->length_ns = (uint64_t)(ms * NS_PER_MS);
        return 0;
    }
    if (!equals || !text_to_u64(equals + 1, &multiplexing->period) || !multiplexing->period)
        return FAIL(error, EINVAL,
                    "--turn: '%s' is invalid; give milliseconds (0.01 or more), EVENT=COUNT or, "
                    "without --set, 'kernel'",
                    text);
    size_t length = equals - text;
    for (size_t i = 0; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        multiplexing->pacing_event = i;
        if (settings->sets.count && !settings->set_of.items[i] && event->parts.count &&
            strlen(event->name) == length && !strncasecmp(event->name, text, length))
            return 0;
    }
    return FAIL(error, EINVAL, "--turn %s needs --set, and -e %.*s to count all the time", text,
                (int)length, text);
}

int multiplex_settings_apply(struct multiplex_settings *settings, struct measure_request *request,
                             tly_error *error)
{
    TRY(assign(settings, request->events, 0, error));
    bool is_asked = settings->sets.count || settings->slice || settings->reruns;
    if (is_asked && request->exact.is_explicit)
        return FAIL(error, EINVAL,
                    "--exact counts every event all the time, so nothing is multiplexed");
    bool has_counters = false;
    ARRAY_EACH (event, &request->events->events)
        has_counters |= event->parts.count || event->reason;
    if (is_asked && !has_counters)
        return FAIL(error, EINVAL, "--turn and --rerun have no effect: no event uses a counter");
    if (settings->reruns && (settings->slice || request->interval_ns || !request->target.argv ||
                             split_is_by_task(request->split)))
        return FAIL(error, EINVAL,
                    "--rerun needs a command, and can't be used with --turn, -I, "
                    "--per-thread or --per-process");
    request->multiplexing = (struct multiplex_options){
        .mode = settings->reruns ? MULTIPLEX_NONE : MULTIPLEX_SLICED,
        .set_of = settings->sets.count ? settings->set_of.items : NULL,
    };
    return settings->slice ? parse_length(settings, request->events, &request->multiplexing, error)
                           : 0;
}

void multiplex_settings_free(struct multiplex_settings *settings)
{
    array_free(&settings->sets);
    array_free(&settings->set_of);
}
