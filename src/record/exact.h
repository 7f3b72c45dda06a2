/* Saving the exact engine's profile as a recording. */
#pragma once

#include "exact/engine.h"
#include "record/recorder.h"

/* The event, and the one that brings mappings and names. */
enum {
    EXACT_RECORDED_EVENTS = 2
};

const struct recorded_event *exact_recorded_events(void);

/* Refuses what the engine cannot record. */
int exact_record_check(const struct record_options *options, const struct target_spec *target,
                       tly_error *error);
/* After the run, gives the sink a "sample" for each instruction of each block, whose period is how
 * often it ran. If the engine had a sample `period`, it gives those samples instead. `instructions`
 * becomes the sum of the periods. `notes` ends with NULL. */
int exact_record(const struct exact_engine *engine, uint64_t period, const char *const *notes,
                 const struct record_sink *sink, uint64_t *instructions, tly_error *error);
