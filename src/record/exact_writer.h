/* Turns what the translator counted into records, one task at a time. Our reader takes the costs
 * from extensions (see perfdata/costs.h). Other readers get a sample for each function, whose
 * period is its self cost, or with -c the samples themselves. */
#pragma once

#include "exact/calls.h"
#include "perfdata/costs.h"
#include "record/embedded_names.h"

/* The events of a recording of loads and stores. */
enum {
    ACCESS_EVENT_LOADS,
    ACCESS_EVENT_STORES
};

/* Set the fields before the blank line, and zero the rest. */
struct exact_writer {
    struct exact_engine *engine;
    const uint64_t *counts; /* for each event, the mask of the engine's counts whose sum it is */
    struct record_stats *stats;
    struct output *output;
    bool begins_at_function; /* paths leave out the uncounted callers of a --function */

    struct processes processes;
    struct embedded_names names;
    struct sample_id origin; /* the engine has no times, so they only keep the records in order */
    uint32_t image;
    struct intern mapping_keys;
    struct map modules; /* by the number of such a key */
    struct intern paths, file_keys;
    ARRAY(struct module *) files; /* that were opened as they were mapped, by such a key */
    struct intern code_keys;      /* one for each PERFDATA_EXTENSION_CODE */

    /* Of the task that is being written. */
    struct costs_writer costs;
    struct map tree_mappings; /* their numbers in the recording */
    struct intern function_keys;
    ARRAY(uint64_t) function_costs; /* by the number of such a key, and then by event */
};

/* Opens a file that has just been mapped, before it can be replaced or deleted. */
int exact_writer_open_file(struct exact_writer *writer, pid_t tid,
                           const struct exact_mapping *mapping);
int exact_writer_add_task(struct exact_writer *writer, size_t task);
/* Begins another recording, and keeps the files that it has opened. */
void exact_writer_restart(struct exact_writer *writer);
void exact_writer_free(struct exact_writer *writer);

/* Between the writer's own files. All are for the thread that is being written. */

/* Makes it the mapping that holds `address`, unless it is that already. */
int exact_writer_enter_mapping(struct exact_writer *writer, const struct exact_mapping *mapping,
                               uint64_t address);
/* The same, and keeps the name of the function there. */
int exact_writer_enter_place(struct exact_writer *writer, struct exact_place place);
int exact_writer_add_samples(struct exact_writer *writer, size_t event, struct sample sample,
                             uint64_t count);
int exact_writer_add_accesses(struct exact_writer *writer, size_t task);
