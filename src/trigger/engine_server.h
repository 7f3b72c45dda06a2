/* Triggers under the exact engine. Its translators watch the addresses themselves, and this answers
 * their questions, on a thread of its own. */
#pragma once

#include "trigger/tracker.h"

struct adviser {
    struct tracker *tracker;
    const struct exact_engine *engine;
    pthread_t thread;
    bool is_running;
    _Atomic bool is_ending;
};

/* The tracker must have its watches. */
int adviser_start(struct adviser *adviser, struct tracker *tracker,
                  const struct exact_engine *engine, tly_error *error);
/* These take a zeroed one too. The first needs the tracker's lock. */
void adviser_note_reached(const struct adviser *adviser);
void adviser_stop(struct adviser *adviser);
