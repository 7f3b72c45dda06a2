/* The regions that a measured command marks. */
#pragma once

#include "count/region/rows.h"
#include "target/target.h"

/* A zeroed one is closed. */
struct regions {
    struct store *store; /* NULL if none are collected */
    uint32_t first_entry;
    struct store_variable variable;
    ARRAY(char *) variables;
    struct region_rows found;
};

/* Adds the variable that tells the command where to report. Where there is no shared memory to be
 * had, the command is measured without its regions. */
void regions_open(struct regions *regions, struct target_spec *target,
                  const struct event_list *events, bool is_exact);
/* Appends their rows, whose strings last until regions_close. */
int regions_add_rows(struct regions *regions, const struct event_list *events,
                     enum split_kind split, row_list *rows, tly_error *error);
void regions_close(struct regions *regions);
