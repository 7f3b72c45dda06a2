/* Maps a Python frame in the target to the pseudo-address of its function and line. */
#pragma once

#include "python/functions.h"
#include "python/layout.h"
#include "python/remote.h"

/* A zeroed one is ready once `functions` is set. */
struct code_cache {
    struct python_functions *functions;
    struct intern keys;
    ARRAY(uint64_t) addresses; /* by the number of a key */
    size_t key_bytes;
    ARRAY(uint8_t) table;
};

/* Gives 0 for a frame that Python's own tracebacks hide, as one that has not begun. A frame that
 * makes no sense sets the remote's `failure`. */
uint64_t code_of_frame(struct code_cache *cache, struct remote *remote,
                       const struct python_layout *layout, pid_t pid, uint64_t frame);
void code_cache_free(struct code_cache *cache);
