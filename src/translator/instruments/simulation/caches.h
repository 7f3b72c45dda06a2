/* One thread's caches, TLB and prefetcher. All replace the line that was least recently used. */
#pragma once

#include "exact/model.h"

#include <stdbool.h>
#include <stddef.h>

/* A first-level cache is asked at every access, so it keeps a word for each line of the address
 * space: when the line was last used, or 0 if it is absent. Lines that lie a multiple of
 * L1_LINES apart share one. */
enum {
    L1_LINES = 1 << 24
};

struct first_level {
    uint32_t *last_use;
    uint32_t *lines; /* for each way of each set: 1 + the line that it holds, or 0 */
    uint32_t set_count, ways;
};

/* Each set has its tags in the order of their last use. */
struct tag_array {
    uint32_t *tags;
    uint32_t set_count, ways;
    bool is_physical;
};

struct stride {
    uint64_t line;
    int64_t step;
};

struct caches {
    struct first_level l1i, l1d;
    struct tag_array l2, llc, tlb;
    uint32_t now;                        /* odd */
    uint64_t streams[MAX_MODEL_STREAMS]; /* the last line of each */
    size_t next_stream;
    struct stride strides[512]; /* by instruction */
};

/* What became of an access that missed the first level. */
struct miss {
    enum memory_level level; /* that had the line */
    bool was_prefetched, walks_page_table;
};

void caches_open(struct caches *caches, const struct model *model);
void caches_close(struct caches *caches);
void caches_empty(struct caches *caches);
/* For lines that get new addresses and stay in the same memory: the last level keeps them. */
void caches_move(struct caches *caches, uint64_t from, uint64_t to, uint64_t count);

/* A hit if it is true. `now` must have moved on since the last one. */
static inline bool first_level_use(uint32_t *last_use, uint64_t line, uint32_t now)
{
    uint32_t *word = &last_use[line % L1_LINES];
    if (__builtin_expect(!*word, 0))
        return false;
    *word = now;
    return true;
}

/* These bring in a line that first_level_use did not find. `source` tells instructions apart. */
struct miss caches_fetch(struct caches *caches, uint64_t line);
struct miss caches_access(struct caches *caches, const struct model *model, uint64_t line,
                          uint32_t source);
