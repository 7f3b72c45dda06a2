/* The tables as lines of text, for the screen and for the table that stays after it. */
#pragma once

#include "cli/top/tables.h"

#include <stdio.h>

/* What the keys choose. A zeroed one has the last interval's functions, by self. */
struct view {
    size_t event;
    enum table_subject subject;
    bool is_overall, sorts_by_total;
    size_t first_row;
};

/* Writes a summary, any notes, an empty line, the columns' titles and up to `row_limit` rows. A
 * Python job's functions have a short table before that. It keeps `first_row` within the table.
 * Returns 0 or -ENOMEM. */
int view_write(FILE *out, struct view *view, const struct top_tables *tables,
               const struct profile *profile, size_t row_limit);
