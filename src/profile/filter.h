/* Which samples a report keeps. Set the first two fields and zero the rest. */
#pragma once

#include "profile/load.h"

struct filter {
    const struct profile_filter *wanted;
    const struct profile *profile;
    struct map threads, functions, objects; /* the verdicts so far, by number */
};

/* Refuses a list that could match nothing, such as a process ID that is not a number. */
int filter_check(const struct profile_filter *wanted, tly_error *error);
/* Fails if IDs select threads in only one of two runs, which would all look new or gone. */
int filter_check_comparison(const struct profile_filter *wanted, const struct profile *profile,
                            const struct profile *baseline, tly_error *error);
/* `time` is in ns after the first sample. */
bool filter_keeps(struct filter *filter, uint64_t time, uint32_t thread,
                  struct profile_stack stack);
void filter_free(struct filter *filter);

/* True if the name is the pattern, or matches it as a shell's wildcards do. The pattern may leave
 * out a C++ function's parameters. */
bool name_matches(const char *pattern, const char *name);
