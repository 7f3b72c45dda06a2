/* Finding the cache lines that several threads of a process write at different offsets. */
#pragma once

#include "profile/profile.h"

struct shared_line {
    uint64_t address, samples;
    const struct profile_store *stores; /* in the order of their addresses, and then by thread */
    size_t store_count;
};

struct false_sharing {
    ARRAY(struct shared_line) lines; /* those with the most samples first */
    struct profile_store *stores;
};

/* `found` is zeroed. Returns 0 or -ENOMEM. */
int false_sharing_find(struct false_sharing *found, const struct profile_event *event);
void false_sharing_free(struct false_sharing *found);
