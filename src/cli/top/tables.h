/* The figures that `top` shows: tables of the last interval, and of the whole run. They are kept
 * apart from the profile, so that it can forget its stacks however long the run lasts. */
#pragma once

#include "profile/table.h"

enum {
    TABLES_SUBJECTS = BY_THREAD + 1,
    PYTHON_TABLE = TABLES_SUBJECTS, /* that of table_of_python follows the subjects' tables */
    TABLES_KEPT
};

struct totals {
    struct weight sum;
    profile_table tables[TABLES_KEPT];
};

struct tables_event {
    struct totals recent, overall;
    struct profile_stats stats;           /* of the whole run */
    struct map overall_rows[TABLES_KEPT]; /* by subject: its index in the table, plus 1 */
};

/* A zeroed one is empty. */
struct top_tables {
    ARRAY(struct tables_event) events; /* as the profile numbers them, up to its carrier */
    uint64_t recent_ns, overall_ns;
};

/* Takes the profile's samples, which cover `interval_ns`, and leaves it without any. Returns 0 or
 * -ENOMEM. */
int tables_update(struct top_tables *tables, struct profile *profile, uint64_t interval_ns);
void tables_free(struct top_tables *tables);
