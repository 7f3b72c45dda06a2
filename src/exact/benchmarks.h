/* What each of a command's benchmarks counted. A benchmark is a region, a function that a pattern
 * matches, or a stretch between Callgrind's requests. */
#pragma once

#include "base/intern.h"
#include "exact/engine.h"

/* Its counts include those of the benchmarks inside it. */
struct exact_benchmark {
    const char *name;
    uint64_t iterations; /* of each call, if a harness told them; else 0 */
    uint64_t calls;
    uint64_t counts[TASK_COUNTS];
};

struct exact_benchmarks {
    /* In the order in which they began. No two have the same name and iterations. */
    ARRAY(struct exact_benchmark) list;
    uint64_t counts[TASK_COUNTS]; /* of all the work that was in any of them */
    bool has_read_clock;          /* the command has, and the clock was pinned */
    uint64_t matched_patterns;    /* the pattern_bit of each that a function or a name matched */

    /* The rest is this module's own. */
    struct intern keys, strings;
    struct map places;       /* in `members`, by account */
    ARRAY(uint32_t) members; /* for each account: how many benchmarks it is in, and then those */
};

/* Patterns past the 63rd share a bit. */
static inline uint64_t pattern_bit(size_t place)
{
    return 1ULL << MIN(place, 63);
}

/* After the end of the run. `benchmarks` must be zeroed. */
int exact_benchmarks_read(struct exact_benchmarks *benchmarks, const struct exact_engine *engine,
                          tly_error *error);
/* The places in `list` of the benchmarks that a root of a call tree is in; see NODE_ROOT. */
const uint32_t *exact_benchmarks_of(const struct exact_benchmarks *benchmarks, uint64_t account,
                                    size_t *count);
void exact_benchmarks_free(struct exact_benchmarks *benchmarks);
