/* Says in words what a blocked thread is waiting for: "lock queue_mutex", "read /dev/pts/0". */
#pragma once

#include "object/spaces.h"
#include "record/waits/blocked.h"
#include "record/waits/descriptors.h"

enum {
    REASON_SIZE = 256,
    DESCRIPTORS_NAMED = 3 /* of those that one call waits on */
};

/* What an epoll descriptor watches. */
struct watched_set {
    int lowest[DESCRIPTORS_NAMED];
    size_t count;
    uint64_t stale_ns;
};

/* Remembers what is slow to find out. A zeroed one is ready. */
struct reasons {
    struct descriptor_names descriptors;
    struct intern large_set_keys; /* the process and the descriptor */
    ARRAY(struct watched_set) large_sets;
    struct map variables; /* their names or NULL, by a hash of the object and the address */
    struct intern variable_names;
    struct map siblings;     /* thread IDs, by the process and the ID inside its container */
    struct map file_holders; /* the process that holds a file lock, by one that waits for it */
    bool has_file_holders;
    bool names_owners; /* of locks, which suits one moment but would split a profile's rows */
};

struct reason_request {
    pid_t pid, tid;
    const struct blocked_thread *thread;
    const struct space *space;
    const uint64_t *frames; /* innermost first */
    size_t frame_count;
};

void reason_describe(struct reasons *reasons, const struct reason_request *request,
                     char text[static REASON_SIZE]);
void reasons_free(struct reasons *reasons);
