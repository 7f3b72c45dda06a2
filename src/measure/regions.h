/* The regions that a measured command marks. */
#pragma once

#include "count/region/rows.h"
#include "measure/measure.h"

/* A zeroed one is closed. */
struct regions {
    struct shared_store shared;
    uint32_t first_entry;
    bool may_miss_some; /* those of a process that was running already */
    bool was_followed;  /* the caller sets it */
    char variable[sizeof REGIONS_VARIABLE "=" + 19];
    char *variables[2];
    struct region_rows found;
};

/* Adds the variable that tells the command where to report to the request, if that asks for
 * regions. Where there is no shared memory to be had, the command is measured without them. */
void regions_open(struct regions *regions, struct measure_request *request, bool is_exact);
/* Once: replaces `rows` with theirs, whose strings last until regions_close. */
int regions_take_rows(struct regions *regions, const struct measure_request *request,
                      row_list *rows, tly_error *error);
void regions_close(struct regions *regions);
