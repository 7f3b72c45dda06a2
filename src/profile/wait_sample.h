/* A sample of OFF_CPU_EVENT or WALL_EVENT, as a profile takes it. */
#pragma once

#include "profile/own_code.h"

struct wait_sample {
    uint64_t since, until; /* its period is spread evenly between these times */
    bool is_estimated;
    struct wait_site site;
    uint32_t instruction;
    struct profile_stack stack;
};

/* `functions` are those of the sample's frames, and one more may be put before them. Returns 0,
 * -EBADMSG or -ENOMEM. */
int wait_sample_read(struct wait_sample *wait, struct own_code *own, struct names *names,
                     const struct resolved_sample *sample, uint32_t *functions, size_t count);

/* Every wait ends in the scheduler, so its stack starts after this many functions. */
size_t scheduler_depth(const struct profile *profile, struct profile_stack stack);
