/* One thread's caches, TLB and prefetcher. All replace the line that was least recently used. */
#pragma once

#include "base/hints.h"
#include "exact/model.h"

#include <stdbool.h>
#include <stddef.h>

/* No cache is searched. Each has a table that says, for every line of the address space, which way
 * holds it, or 0. Lines that lie a multiple of TABLE_LINES apart may share an entry. */
enum {
    TABLE_LINES = 1 << 26
};

union way {
    struct {
        uint32_t entry; /* of its line in the table, or 0 if it is empty */
        uint32_t last_use;
    };
    uint64_t both;
};

struct geometry {
    uint32_t set_count, way_count;
};

/* Its table counts through the ways of all sets, so that a hit needs no arithmetic. Entry 0 always
 * hits, and stands for no access. */
struct first_level {
    struct geometry geometry;
    union way ways[1 + MAX_MODEL_L1_SIZE / MIN_MODEL_LINE_SIZE + 1];
    uint16_t table[TABLE_LINES];
};

struct lower_level {
    /* It has no sets if the model lacks it. Sets get more ways only when one is full, so that a
     * thread that uses little data takes little memory. */
    struct geometry geometry;
    uint32_t most_ways;
    union way *ways;
    uint32_t now;
    bool is_physical;
    uint8_t table[1 + TABLE_LINES];
};

struct stride {
    uint64_t line;
    int64_t step;
};

struct caches {
    uint32_t now;                        /* for the first level */
    uint64_t streams[MAX_MODEL_STREAMS]; /* the last line of each */
    size_t next_stream;
    struct stride strides[512]; /* by instruction */
    struct first_level l1i, l1d;
    struct lower_level l2, llc, tlb;
};

/* What became of an access that missed the first level. */
struct miss {
    enum memory_level level; /* that had the line */
    bool was_prefetched, walks_page_table;
};

/* Of the lower levels together. */
size_t caches_way_count(const struct model *model);
/* Both the caches and that many ways must be zeroed. */
void caches_open(struct caches *caches, const struct model *model, union way *ways);
/* For addresses that get new memory. The first level forgets them, so that their first use is seen.
 */
void caches_forget(struct caches *caches, uint64_t first_line, uint64_t count);
/* For lines that get new addresses and stay in the same memory: the last level keeps them. */
void caches_move(struct caches *caches, uint64_t from, uint64_t to, uint64_t count);

/* A hit if it is true. */
static inline bool first_level_use(struct first_level *cache, uint32_t entry, uint32_t now)
{
    size_t way = cache->table[entry];
    if (SELDOM(!way))
        return false;
    cache->ways[way].last_use = now;
    return true;
}

/* These bring in a line that first_level_use did not find. `source` tells instructions apart. */
struct miss caches_fetch(struct caches *caches, uint64_t line);
struct miss caches_access(struct caches *caches, const struct model *model, uint64_t line,
                          uint32_t source);
