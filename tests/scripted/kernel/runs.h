/* Counting and recording the calling thread on the scripted kernel, as the commands do. */
#pragma once

#include "count/result/row.h"
#include "record/recorder.h"

/* The totals, one for each event. They last until the next call. */
const struct row *run_counting(const char *events);

/* Opens a recorder and closes it again, leaving its events in `script.events`. `events` may be
 * NULL. Gives a failure in `test_error`. */
int run_recording(const char *events, struct record_options options);
/* Its notes, one a line. */
const char *run_notes(void);
/* The first event that was opened to take samples into a ring. */
const struct perf_event_attr *run_sampled(void);
