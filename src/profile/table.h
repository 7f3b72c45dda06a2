/* Sums an event's samples by function, object, thread and so on, for the tables that most views
 * show. */
#pragma once

#include "profile/profile.h"

struct table_row {
    uint32_t subject;    /* the number of a function, an object or a thread */
    struct weight self;  /* sampled in it */
    struct weight total; /* with it anywhere on the stack; recursion counts once */
    uint64_t calls;      /* of a function, or between two, if the event `has_calls` */
};

typedef ARRAY(struct table_row) profile_table;

enum table_subject {
    BY_FUNCTION,
    BY_OBJECT,
    BY_THREAD,
    BY_PROCESS /* the subject is the process's main thread, or failing that another */
};

/* Fills an empty table, heaviest `self` first. Returns 0 or -ENOMEM. */
int table_build(profile_table *table, const struct profile *profile,
                const struct profile_event *event, enum table_subject subject);

/* Maps each process ID to the subject that stands for it. Returns 0 or -ENOMEM. */
int table_find_leaders(struct map *leaders, const struct profile *profile);

/* The same for Python functions alone, whose `self` includes the native code that they call. */
int table_of_python(profile_table *table, const struct profile *profile,
                    const struct profile_event *event);
/* A view leads with that table if this holds for it. */
bool table_covers_half(const profile_table *table, struct weight whole);

/* The functions that call one, or that it calls, with the weight of those calls as `total`;
 * heaviest first. */
struct neighbours {
    bool is_wanted;
    profile_table table;
};

typedef ARRAY(struct neighbours) neighbour_tables; /* by function */

/* For each function whose name matches the pattern. Returns 0 or -ENOMEM. */
int neighbours_find(neighbour_tables *tables, const struct profile *profile,
                    const struct profile_event *event, const char *pattern, bool callers);
void neighbours_free(neighbour_tables *tables);

struct line_row {
    const char *file; /* NULL where there is no debug information */
    unsigned line;
    uint32_t function;
    struct weight self;
};

typedef ARRAY(struct line_row) line_table;

/* The event's weight by line of source, heaviest first. Returns 0 or -ENOMEM. */
int table_of_lines(line_table *table, const struct profile *profile,
                   const struct profile_event *event);

void table_sort_by_self(profile_table *table);
void table_sort_by_total(profile_table *table);
