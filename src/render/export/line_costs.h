/* A profile's costs by source line, and the inclusive costs of the calls that each line makes. */
#pragma once

#include "profile/profile.h"

struct source_place {
    const char *file; /* NULL if it is unknown */
    uint64_t line, address;
};

struct line_cost {
    uint32_t function, callee; /* the callee is NO_FUNCTION for the line's own cost */
    struct source_place place;
    uint64_t calls; /* in a sampled event, the samples */
    size_t first_cost;
};

/* Set the fields before the blank line, and zero the rest. */
struct line_costs {
    const struct profile *profile;
    const struct profile_event *const *events; /* NULL stands for one that cost nothing */
    size_t event_count;
    bool has_lines, has_addresses, has_calls;

    ARRAY(struct line_cost) rows; /* by function, and then by place */
    ARRAY(uint64_t) costs;        /* each row has one for each event */
    struct source_place *entries; /* by function: where it begins */
    struct intern keys;
};

/* A recursive function's calls from inside itself have no cost, so that the calls of a function add
 * up to its total. Returns 0 or -ENOMEM. */
int line_costs_build(struct line_costs *costs);
void line_costs_free(struct line_costs *costs);
