#include "profile/core_types.h"

#include "profile/profile.h"

#include <string.h>
#include <strings.h>

bool core_type_is_named(const char *name)
{
    static const char *const prefixes[] = {"cpu_core", "cpu_atom", "cpu_lowpower", "armv7_",
                                           "armv8_",   "armv9_",   "apple_"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        if (!strncasecmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Modifiers come inside the slashes or, from perf 6.5 on, after them. Both give "cycles:u". */
static const char *without_core_type(struct recording *recording, const char *name)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    if (first == last || !core_type_is_named(name))
        return name;
    const char *modifiers = last + 1 + (last[1] == ':');
    return intern_format(&recording->strings, "%.*s%s%s", (int)(last - first - 1), first + 1,
                         *modifiers ? ":" : "", modifiers);
}

const char *core_types_sum_name(struct recording *recording, size_t event)
{
    const char *name = recording_event_name(recording, event);
    const char *sum = name ? without_core_type(recording, name) : NULL;
    if (!sum || sum == name)
        return sum;
    const char *first = NULL;
    bool has_other_type = false;
    ARRAY_EACH (other, &recording->events) {
        const char *bare = other->name ? without_core_type(recording, other->name) : NULL;
        if (!bare || bare == other->name || !event_names_agree(bare, sum))
            continue;
        first = first ?: bare;
        has_other_type |= strncmp(other->name, name, strcspn(name, "/") + 1) != 0;
    }
    return has_other_type ? first : name;
}
