/* The features that describe a recording that is being written. */
#pragma once

#include "base/error.h"
#include "perfdata/format.h"

#include <stdbool.h>
#include <stdio.h>

struct description {
    const struct recorded_event *events;
    size_t event_count;
    bool is_compressed;
};

enum {
    COMPRESSION_LEVEL = 1,
    /* Records are compressed once they come to this, so a piece is below twice as much. */
    WRITE_BATCH_SIZE = 64 << 10
};

/* Writes the feature's contents. Returns 1, or 0 if this recording has no such feature. */
int description_write(const struct description *description, enum perfdata_feature feature,
                      FILE *out, tly_error *error);
