/* Events and metrics in the layout of Linux's tools/perf/pmu-events. */
#pragma once

#include "event/lookup.h"

/* Start with only `folder` and `cpu_id` set, if either. Nothing is read until a name needs it. */
struct catalog {
    const char *folder; /* NULL for the standard places */
    const char *cpu_id; /* NULL for this machine's */
    struct catalog_contents *contents;
};

/* An unread catalog with the same folder and CPU as `catalog`, which may be NULL. */
struct catalog catalog_of_public(const tly_catalog *catalog);

/* For the resolver. It points to the catalog. */
struct event_lookups catalog_lookups(struct catalog *catalog);

/* Fails, saying why, if a folder was named or found and has nothing for the CPU. */
int catalog_check(struct catalog *catalog, tly_error *error);

struct metric_definition {
    const char *name;
    const char *formula;
    const char *description;
    const char *groups;     /* with ";" between them */
    const char *scale_unit; /* a factor and a unit, such as "100%"; or NULL */
    const char *core_type;  /* such as "cpu_atom", on a hybrid CPU; or NULL */
    const char *cpus; /* of a built-in metric: a pattern for catalog_id_matches, or NULL for any */
    const char *threshold; /* a formula that is not 0 if the metric deserves a look; or NULL */
    bool is_per_chip;      /* a "?" in the formula is a chip's number, and not a core's */
};

/* A negative result ends the walk. The strings last as long as the catalog. */
typedef int metric_definition_visitor(const struct metric_definition *metric, void *context);
int catalog_each_metric(struct catalog *catalog, metric_definition_visitor *visit, void *context,
                        tly_error *error);

void catalog_free(struct catalog *catalog);
