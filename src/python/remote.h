/* Another process's memory during one walk, fetched in blocks. A walk mostly needs the blocks that
 * the thread's last one did, so those are fetched together, in one system call. */
#pragma once

#include "base/array.h"
#include "base/map.h"

#include <sys/types.h>

enum {
    REMOTE_BLOCK_SIZE = 512,
    REMOTE_BLOCK_LIMIT = 16384 /* of one walk */
};

typedef ARRAY(uint64_t) block_list;

/* A zeroed one is ready for remote_begin. */
struct remote {
    pid_t tid;
    int failure; /* the first, as a negative errno value */
    struct map numbers;
    ARRAY(struct remote_block {
        uint8_t bytes[REMOTE_BLOCK_SIZE];
        bool is_used;
    }) blocks;
    block_list *used;
};

/* Forgets what it has read, and fetches the blocks in `used`. That list is then emptied, and gets
 * the blocks that this walk reads. */
void remote_begin(struct remote *remote, pid_t tid, block_list *used);
/* What cannot be read is given as zeros, and sets `failure`. */
void remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size);
void remote_free(struct remote *remote);

#define DEFINE_REMOTE_READ(bits)                                                                   \
    static inline uint##bits##_t remote_u##bits(struct remote *remote, uint64_t address)           \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        remote_read(remote, address, &value, sizeof value);                                        \
        return value;                                                                              \
    }

/* remote_u8, remote_u32 and remote_u64 */
DEFINE_REMOTE_READ(8)
DEFINE_REMOTE_READ(32)
DEFINE_REMOTE_READ(64)
