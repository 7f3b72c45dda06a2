/* Optional inputs to the event resolver: sources of more names, and another CPU to resolve names
 * for. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* A named event of one kind of PMU. A name has a definition for each core type that knows it. */
struct event_definition {
    const char *name;
    const char *pmu;   /* such as "cpu_atom" or "uncore_imc"; "cpu" for every core */
    const char *terms; /* such as "event=0xc0,umask=0x1" */
    const char *description;
    const char *unit;
    double scale;
};

/* A negative result ends the walk. The definition lasts for the call only. */
typedef int event_definition_visitor(const struct event_definition *definition, void *context);

struct event_lookups {
    /* Visits the definitions of `name` in any letter case, or all if it is NULL. May be NULL. */
    int (*each_definition)(void *source, const char *name, event_definition_visitor *visit,
                           void *context, tly_error *error);
    void *source;
    /* The events will be shown and not opened, so those of other CPUs get their parts too. */
    bool is_for_show;
    /* In the form of event/processor.h, or NULL for this machine's. */
    const char *cpu_id;
};

/* A tly_catalog begins with its lookups, so libtallyho needs nothing else of the tools. */
static inline const struct event_lookups *lookups_of_public(const tly_catalog *catalog)
{
    return (const struct event_lookups *)catalog;
}
