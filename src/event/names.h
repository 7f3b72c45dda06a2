/* All the names that the resolver knows, for listing them and for correcting misspelt ones. */
#pragma once

#include "event/lookup.h"

/* It lasts for one visit. */
struct event_name {
    const char *name;
    const char *synonyms; /* with "|" between them; or NULL */
    const char *description;
    const char *kind;       /* portable, PAPI, sysfs, catalog, vendor or tracepoint */
    const char *perf_class; /* "hw" or "sw", as `perf list` takes them; or NULL */
};

/* A negative result ends the walk. */
typedef int event_name_visitor(const struct event_name *name, void *context);

/* `typed` is what the user is looking for. If it begins with PMU::, only that libpfm4 PMU's names
 * are visited, whether or not this machine has it. */
int event_names_each(const char *typed, const struct event_lookups *lookups,
                     event_name_visitor *visit, void *context, tly_error *error);

/* Makes the names nearest to `typed` the error's hint, if any are near. */
void event_names_suggest(const char *typed, const struct event_lookups *lookups, tly_error *error);
