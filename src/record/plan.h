/* From a recording's options to the events and rings that the sampler is asked for. */
#pragma once

#include "record/recorder.h"
#include "sample/sampler.h"

struct record_plan {
    struct sampler_options sampler;
    ARRAY(struct sampled_event) events; /* the last one tracks mappings, names and forks */
    enum call_graph call_graph;
    uint32_t stack_size; /* that each sample copies */
    size_t wanted_pages; /* of a ring, had there been no limit on locked memory */
    note_list notes;
    struct event_list own_events; /* those that the options imply, and the plan's strings */
};

/* Whatever it returns, call record_plan_free. */
int record_plan_make(struct record_plan *plan, const struct record_options *options,
                     const struct target *target, tly_error *error);
PRINTF_LIKE(3)
int record_plan_note(struct record_plan *plan, tly_error *error, const char *format, ...);
void record_plan_free(struct record_plan *plan);

/* Appends the events that sample loads and stores on this CPU. */
int memory_events_add(struct event_list *list, tly_error *error);
/* Once the plan has the list's events, lowers the precision that :P asks for if they then fit on
 * the counters together, and adds a note if they can't. */
int sharing_settle(struct record_plan *plan, const struct event_list *list, tly_error *error);
