/* Which of a profile's events to show. */
#include "profile/filter.h"
#include "profile/load.h"

#include <string.h>

static bool has_anything(const struct profile_event *event)
{
    return event->total.samples || event->stats.lost || event->stats.filtered;
}

/* "cycles" also chooses "cycles:u" and a hybrid CPU's "cpu_core/cycles/". */
static bool is_named(const struct profile_event *event, const char *pattern)
{
    const char *after_pmu = strchr(event->name, '/');
    size_t length = strlen(pattern);
    const char *names[] = {event->name, after_pmu ? after_pmu + 1 : event->name};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (!strncasecmp(names[i], pattern, length) && strchr(":/,", names[i][length]))
            return true;
    return name_matches(pattern, event->name) ||
           (!strcmp(pattern, OFF_CPU_EVENT) && !strcmp(event->name, PERFS_OFF_CPU_EVENT));
}

static int fail_to_choose(const struct profile *profile, const char *pattern, tly_error *error)
{
    int code = FAIL(error, ENOENT, "the recording has no event named %s", pattern);
    char list[sizeof error->hint] = "";
    size_t length = 0;
    ARRAY_EACH (event, &profile->events)
        if (!event->is_carrier && length < sizeof list)
            length += snprintf(list + length, sizeof list - length, " %s", event->name);
    if (strcmp(pattern, OFF_CPU_EVENT) != 0)
        error_hint(error, "it has:%s", list);
    else
        error_hint(error, "record with --off-cpu or --wall");
    return code;
}

int profile_choose_events(struct profile *profile, const char *pattern, tly_error *error)
{
    if (!pattern && profile_event_named(profile, WALL_EVENT))
        pattern = WALL_EVENT; /* it includes the samples of the CPU */
    bool has_named = false, has_measured = false, has_samples = false;
    ARRAY_EACH (event, &profile->events) {
        bool is_wanted = !pattern || is_named(event, pattern);
        has_named |= is_wanted;
        has_measured |= is_wanted && !event->is_carrier;
        has_samples |= is_wanted && has_anything(event);
    }
    if (pattern && !has_named)
        return fail_to_choose(profile, pattern, error);
    size_t kept = 0;
    int code = 0;
    ARRAY_EACH (event, &profile->events) {
        bool is_wanted = !pattern || is_named(event, pattern);
        if (is_wanted &&
            (has_samples ? has_anything(event) : !event->is_carrier || !has_measured)) {
            profile->events.items[kept++] = *event;
            continue;
        }
        if (is_wanted && !event->is_carrier)
            code = code ?: profile_add_note(profile, "There are no samples of %s.", event->name);
        profile_event_forget_samples(event);
    }
    profile->events.count = kept;
    return code < 0 ? FAIL_MEMORY(error) : 0;
}
