/* What `list` prints: events and metrics, and whether each is available here. */
#pragma once

#include "catalog/catalog.h"

#include <stdio.h>

struct available_events_request {
    /* Looked for in names and descriptions, in any letter case. With wildcards, it must match a
     * whole name. */
    const char *pattern;
    struct catalog *catalog;
    bool json, only_available;
};

/* Returns how many it wrote. */
int available_events_write(FILE *out, const struct available_events_request *request,
                           tly_error *error);
