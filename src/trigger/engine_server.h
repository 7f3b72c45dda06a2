/* Serves triggers under the exact engine. The translators detect the addresses themselves, and this
 * answers their requests. */
#pragma once

#include "trigger/tracker.h"

struct engine_server {
    struct tracker *tracker;
    const struct exact_engine *engine;
};

/* The tracker must have its locations. */
int engine_server_start(struct engine_server *server, struct tracker *tracker,
                        const struct exact_engine *engine, tly_error *error);
/* These take a zeroed one too. The first needs the tracker's lock. */
void engine_server_note_reached(const struct engine_server *server);
void engine_server_stop(struct engine_server *server);
