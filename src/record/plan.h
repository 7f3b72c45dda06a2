/* Chooses the events, sample fields and ring buffer sizes for a recording's options. */
#pragma once

#include "record/stats.h"

struct record_plan {
    struct sampler_options sampler;
    ARRAY(struct sampled_event) events; /* the last one tracks mappings, names and forks */
    enum call_graph call_graph;
    uint32_t stack_size;          /* that each sample copies */
    size_t wanted_pages;          /* of a ring, had there been no limit on locked memory */
    struct intern *notes;         /* the recording's */
    struct event_list own_events; /* those that the options imply, and the plan's strings */
};

/* Even if it fails, call record_plan_free. */
int record_plan_make(struct record_plan *plan, const struct record_options *options,
                     const struct target *target, struct intern *notes, tly_error *error);
void record_plan_free(struct record_plan *plan);

/* Appends the events that sample loads and stores on this CPU. */
int memory_events_add(struct event_list *list, tly_error *error);
/* Once the plan has the list's events, lowers the precision that :P asks for if they then fit on
 * the counters together, and adds a note if they can't. */
int sharing_settle(struct record_plan *plan, const struct event_list *list, tly_error *error);
