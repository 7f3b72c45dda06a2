/* Names for the events of recordings that give none: old streams, and files that were cut short. */
#include "event/portable.h"
#include "perfdata/recording.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_SIZE = 64
};

struct search {
    const struct perf_event_attr *attr;
    char *name;
};

static int name_if_same(const struct portable_event *event, void *context)
{
    const struct search *search = context;
    /* On a hybrid CPU the upper half names the core type. */
    if (event->type != PORTABLE_NO_TYPE && event->type == search->attr->type &&
        event->config == (uint32_t)search->attr->config)
        snprintf(search->name, NAME_SIZE, "%.*s", (int)strcspn(event->names, "|"), event->names);
    return 0;
}

/* perf's modifiers. It shows H and G only where they differ from its defaults. */
static void write_modifiers(const struct perf_event_attr *attr, char *text)
{
    bool limits_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (limits_levels) {
        text = stpcpy(text, attr->exclude_kernel ? "" : "k");
        text = stpcpy(text, attr->exclude_user ? "" : "u");
        text = stpcpy(text, attr->exclude_hv ? "" : "h");
    }
    text = mempcpy(text, "ppp", attr->precise_ip);
    if (attr->exclude_host || attr->exclude_guest == (limits_levels || attr->precise_ip)) {
        text = stpcpy(text, attr->exclude_host ? "" : "H");
        text = stpcpy(text, attr->exclude_guest ? "" : "G");
    }
    *text = '\0';
}

const char *recording_event_name(struct recording *recording, size_t event)
{
    const struct perf_event_attr *attr = &recording->events.items[event].attr;
    if (recording->events.items[event].name)
        return recording->events.items[event].name;
    const struct recorded_tracepoint *tracepoint = recording_tracepoint(recording, attr);
    if (tracepoint)
        return tracepoint->name;

    char name[NAME_SIZE], modifiers[16];
    write_modifiers(attr, modifiers);
    if (attr->type == PERF_TYPE_RAW)
        snprintf(name, sizeof name, "r%" PRIx64, (uint64_t)attr->config);
    else
        snprintf(name, sizeof name, "type-%u/config=%#" PRIx64 "/", attr->type,
                 (uint64_t)attr->config);
    portable_each(name_if_same, &(struct search){attr, name});
    return intern_format(&recording->strings, "%s%s%s", name, modifiers[0] ? ":" : "", modifiers);
}
