/* Time off the CPU and wall time, by the program's own code and by what that waited for. */
#pragma once

#include "base/text.h"
#include "perfdata/format.h"
#include "profile/profile.h"

/* A waiting stack ends in a made-up function of this object, such as "[lock queue_mutex]". */
#define WAIT_OBJECT "[wait]"

enum {
    WAIT_CALLERS = 2
};

/* The key of an event's `waits`. Each function may be NO_FUNCTION. */
struct wait_site {
    uint32_t own; /* the innermost that is the program's own; with its line, if it is blocked */
    uint32_t callers[WAIT_CALLERS];
    uint32_t leaf : 30; /* the made-up one */
    uint32_t state : 2; /* a thread_state */
};

struct wait_row {
    struct wait_site site;
    struct weight weight;
    size_t others; /* how many more leaves it stands for, where one site has many */
};

typedef ARRAY(struct wait_row) wait_table;

/* Fills an empty table, heaviest first. Unless `is_complete`, a site's lighter leaves share a row.
 * Returns 0 or -ENOMEM. */
int wait_table_build(wait_table *table, const struct profile_event *event, bool is_complete);

/* "running", "runnable" or "blocked". */
const char *thread_state_name(enum thread_state state);

bool function_is_wait(const struct profile *profile, uint32_t function);
/* A made-up function's name, without its brackets. */
struct long_text wait_text(const struct profile *profile, uint32_t leaf);

#define UNSAMPLED_TEXT "running in the kernel, or not sampled"
