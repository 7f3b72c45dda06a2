/* The metrics that can be named: the user's, the built-in ones and a catalog's. */
#pragma once

#include "base/intern.h"
#include "catalog/catalog.h"
#include "event/processor.h"

enum metric_origin {
    ORIGIN_USER,
    ORIGIN_BUILTIN,
    ORIGIN_CATALOG,
    ORIGIN_COUNT
};

typedef ARRAY(struct metric_definition) definition_list;

struct metric_library {
    struct catalog *catalog;
    struct event_lookups lookups;
    struct processor_id cpu;
    definition_list by_origin[ORIGIN_COUNT];
    struct map runs_by_name; /* by a name's hash: its first index among the catalog's metrics, and a
                                count */
    struct intern storage;
    bool lacks_pmu; /* so no built-in formula for a particular CPU can be counted */
    bool has_read_catalog;
};

/* Call metric_library_free whatever it returns. */
int metric_library_open(struct metric_library *library, struct catalog *catalog, bool simulates,
                        tly_error *error);
/* Adds the catalog's metrics. */
int metric_library_read_catalog(struct metric_library *library, tly_error *error);
void metric_library_free(struct metric_library *library);

/* The order in which a name is looked for. A catalog that the user named overrides the built-in
 * metrics. One that is merely installed is not even read for them. */
enum metric_origin metric_library_origin_at(const struct metric_library *library, int index);

/* On a hybrid CPU, that for `core_type` if it has its own. */
const struct metric_definition *metric_library_find(const struct metric_library *library,
                                                    enum metric_origin origin, const char *name,
                                                    const char *core_type);
/* Whether `-M name` asks for this metric, by its own name or a group's. */
bool metric_answers_to(const struct metric_definition *metric, const char *name);
/* Its name, as CORE_TYPE/NAME/ if it is for one. NULL if memory ran out. */
const char *metric_display_name(const struct metric_definition *metric, struct intern *storage);
