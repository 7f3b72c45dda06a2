/* An event's weight by several keys at once, such as each program's functions. */
#pragma once

#include "profile/profile.h"

enum group_key {
    KEY_FUNCTION,
    KEY_OBJECT,
    KEY_THREAD,
    KEY_PROCESS,
    KEY_LINE, /* needs a profile that was loaded with `lines` */
    KEY_NAME, /* of the thread, which perf calls comm */
    GROUP_KEYS
};

struct group_keys {
    enum group_key items[GROUP_KEYS];
    size_t count;
};

/* The function and the thread are those of one of the group's samples; the process is given by its
 * main thread. */
struct group {
    uint32_t function, thread, process;
    struct weight self;
};

typedef ARRAY(struct group) group_table;

/* Fills an empty table, heaviest first. Returns 0 or -ENOMEM. */
int groups_build(group_table *table, const struct profile *profile,
                 const struct profile_event *event, const struct group_keys *keys);
