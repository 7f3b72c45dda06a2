/* The figures that `top` shows: tables of the last interval, and of the whole run. They are kept
 * apart from the profile, so that it can forget its stacks however long the run lasts. */
#pragma once

#include "profile/table.h"

enum {
    BOARD_SUBJECTS = BY_THREAD + 1
};

struct standings {
    struct weight sum;
    profile_table tables[BOARD_SUBJECTS];
};

struct board_event {
    struct standings recent, overall;
    struct profile_books books;              /* of the whole run */
    struct map overall_rows[BOARD_SUBJECTS]; /* by subject: its place in the table, plus 1 */
};

/* A zeroed one is empty. */
struct board {
    ARRAY(struct board_event) events; /* as the profile numbers them, up to its carrier */
    uint64_t recent_ns, overall_ns;
};

/* Takes the profile's samples, which cover `interval_ns`, and leaves it without any. Returns 0 or
 * -ENOMEM. */
int board_update(struct board *board, struct profile *profile, uint64_t interval_ns);
void board_free(struct board *board);
