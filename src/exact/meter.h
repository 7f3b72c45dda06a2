/* The exact engine as a meter. */
#pragma once

#include "count/meter.h"
#include "exact/engine.h"

/* Which of the engine's counts the event is, or -1. */
int exact_count_of(const struct event *event);

/* Reports on every event: those that the engine doesn't count would include the translator's own
 * work, and so get no value. `note` is a reason to give with each count, or NULL. */
int exact_meter_open(struct meter **meter, const struct exact_engine *engine,
                     const struct event_list *events, enum split_kind split, const char *note,
                     tly_error *error);
/* Pauses and resumes. Any thread may call it. */
int exact_meter_switch(struct meter *meter, bool is_on, tly_error *error);
