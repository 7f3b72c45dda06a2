/* Which of a profile's events to show. */
#include "profile/filter.h"
#include "profile/load.h"

#include <string.h>

static bool has_anything(const struct profile_event *event, const void *context)
{
    (void)context;
    return event->total.samples || event->stats.lost || event->stats.filtered;
}

static bool is_measured(const struct profile_event *event, const void *context)
{
    (void)context;
    return !event->is_carrier;
}

/* "cycles" also chooses "cycles:u" and a hybrid CPU's "cpu_core/cycles/". */
static bool is_named(const struct profile_event *event, const void *context)
{
    const char *pattern = context, *after_pmu = strchr(event->name, '/');
    size_t length = strlen(pattern);
    const char *names[] = {event->name, after_pmu ? after_pmu + 1 : event->name};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        if (!strncasecmp(names[i], pattern, length) && strchr(":/,", names[i][length]))
            return true;
    return name_matches(pattern, event->name) ||
           (!strcmp(pattern, OFF_CPU_EVENT) && !strcmp(event->name, PERFS_OFF_CPU_EVENT));
}

static size_t count_events(const struct profile *profile,
                           bool (*test)(const struct profile_event *, const void *),
                           const void *context)
{
    size_t count = 0;
    ARRAY_EACH (event, &profile->events)
        count += test(event, context);
    return count;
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
        error_hint(error, "record with --off-cpu");
    return code;
}

int profile_choose_events(struct profile *profile, const char *pattern, tly_error *error)
{
    if (pattern && !count_events(profile, is_named, pattern))
        return fail_to_choose(profile, pattern, error);
    if (pattern)
        profile_keep_events(profile, is_named, pattern);
    if (!count_events(profile, has_anything, NULL)) {
        if (count_events(profile, is_measured, NULL))
            profile_keep_events(profile, is_measured, NULL);
        return 0;
    }
    ARRAY_EACH (event, &profile->events)
        if (!has_anything(event, NULL) && !event->is_carrier &&
            profile_add_note(profile, "There are no samples of %s.", event->name) < 0)
            return FAIL_MEMORY(error);
    profile_keep_events(profile, has_anything, NULL);
    return 0;
}
