/* Turns a catalog's entry into an event or metric definition, by the rules that perf applies. */
#pragma once

#include "catalog/catalog.h"

#include <json-c/json_object.h>

struct entry_fields {
    struct json_object *own;
    struct json_object *inherited; /* its ArchStdEvent's, or NULL */
};

/* A number's text too. NULL if there is no such field, in any letter case. */
const char *entry_field(const struct entry_fields *fields, const char *key);

struct entry_pmu {
    char name[64]; /* for pmu_name_matches */
};

struct entry_pmu entry_pmu(const struct entry_fields *fields);

int entry_visit_event(const struct entry_fields *fields, const char *pmu,
                      event_definition_visitor *visit, void *context, tly_error *error);
int entry_visit_metric(const struct entry_fields *fields, metric_definition_visitor *visit,
                       void *context, tly_error *error);

/* Splits "1e3per_1k_instr", which may be NULL, into its factor and its unit. `owner` is the event
 * or metric that an error names. */
int scale_unit_parse(const char *text, const char *owner, double *scale, const char **unit,
                     tly_error *error);
