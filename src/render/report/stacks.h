/* The output of `stacks`: threads, grouped by their stacks. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

struct stacks_report {
    FILE *out;
    const struct profile *profile; /* loaded with lines; its event has one sample for each thread */
    bool lists_all;                /* of a large group's threads, in text */
};

/* These return 0 or -ENOMEM. */
int stacks_as_text(const struct stacks_report *report);
int stacks_as_json(const struct stacks_report *report);
