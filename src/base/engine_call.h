/* Lets a program that runs under the translator read its own counts. The program makes a system
 * call with a number that no kernel uses, and the translator answers it. */
#pragma once

#include <stdint.h>

/* syscall(ENGINE_CALL_READ, uint64_t counts[ENGINE_COUNTS]) returns 0, and gives all that the
 * calling thread has run up to and including that instruction. */
#define ENGINE_CALL_READ 0x7a1100

/* Tells a program where its regions report, as a number. A number that changes from run to run
 * would change exact counts too, so there the variable has the word below, and
 * syscall(ENGINE_CALL_REGIONS) gives the number, or fails if nothing collects regions. A program
 * that has lost the variable can't know of the engine, so it passes that as the command of shmctl,
 * which a kernel refuses with EINVAL. */
#define REGIONS_VARIABLE "TALLYHO_REGIONS"
#define REGIONS_ASK_ENGINE "exact"
#define ENGINE_CALL_REGIONS 0x7a1101

/* Like ENGINE_CALL_READ, but it gives ENGINE_COUNTS + AMOUNT_COUNT counts. The array must have room
 * for MOST_ENGINE_COUNTS, since a later engine may have more. */
#define ENGINE_CALL_READ_ALL 0x7a1102

/* syscall(ENGINE_CALL_MARK, enum engine_mark, const char *name) begins or ends a benchmark of the
 * calling thread, and returns 0. It fails unless `tallyho compare` is measuring the program. With a
 * NULL name, it only gives that answer. */
#define ENGINE_CALL_MARK 0x7a1103

enum engine_mark {
    ENGINE_MARK_BEGIN,
    ENGINE_MARK_END
};

/* ioctl(fd, ENGINE_IOCTL_SOURCE) on a perf event says where its counts come from, if the translator
 * is its PMU. A kernel refuses it with ENOTTY. */
#define ENGINE_IOCTL_SOURCE 0x247a

enum engine_source {
    ENGINE_SOURCE_EXACT = 1,
    ENGINE_SOURCE_SIMULATED = 2
};

enum engine_count {
    ENGINE_INSTRUCTIONS,
    ENGINE_BRANCHES,
    ENGINE_CONDITIONAL_BRANCHES,
    ENGINE_CALLS,
    ENGINE_RETURNS,
    ENGINE_LOADS,
    ENGINE_STORES,
    ENGINE_SYSTEM_CALLS,
    ENGINE_COUNTS
};

/* The engine's further counts, which it keeps only if they are asked for. An amount's number as a
 * count is ENGINE_COUNTS more. */
enum engine_amount {
    AMOUNT_FIRST_CALLS, /* of each calls:FUNCTION, in the order of the events */
    AMOUNT_LAST_CALLS = AMOUNT_FIRST_CALLS + 7,

    AMOUNT_SINGLE_FLOPS,
    AMOUNT_DOUBLE_FLOPS,
    AMOUNT_OTHER_FLOPS,  /* in half or extended precision */
    AMOUNT_VECTOR_FLOPS, /* those of all three that vector instructions did */
    AMOUNT_BYTES_LOADED,
    AMOUNT_BYTES_STORED,
    AMOUNT_REP_BYTES,
    /* Each instruction is a branch, or of one of these kinds. */
    AMOUNT_INTEGER_INSTRUCTIONS,
    AMOUNT_MOVE_INSTRUCTIONS,
    AMOUNT_FP_INSTRUCTIONS,
    AMOUNT_SIMD_INSTRUCTIONS,
    AMOUNT_OTHER_INSTRUCTIONS,
    /* Vector instructions, by their bits. */
    AMOUNT_VECTOR_64,
    AMOUNT_VECTOR_128,
    AMOUNT_VECTOR_256,
    AMOUNT_VECTOR_512,
    /* Floating-point instructions by width and precision, as Intel's FP_ARITH_INST_RETIRED counts
     * them: a fused multiply-add is two. */
    AMOUNT_SCALAR_DOUBLE,
    AMOUNT_SCALAR_SINGLE,
    AMOUNT_128_DOUBLE,
    AMOUNT_128_SINGLE,
    AMOUNT_256_DOUBLE,
    AMOUNT_256_SINGLE,
    AMOUNT_512_DOUBLE,
    AMOUNT_512_SINGLE,
    AMOUNT_NOT_TAKEN, /* conditional branches */

    /* From here on they are simulated. User mode's cycles are the sum of the first five. */
    AMOUNT_RETIRING_CYCLES,
    AMOUNT_FRONTEND_CYCLES,
    AMOUNT_BAD_SPECULATION_CYCLES,
    AMOUNT_MEMORY_CYCLES,
    AMOUNT_CORE_CYCLES,
    AMOUNT_KERNEL_CYCLES,
    AMOUNT_CONDITIONAL_MISSES,
    AMOUNT_INDIRECT_MISSES,
    AMOUNT_RETURN_MISSES,
    /* For each level: instruction fetches, loads, stores, and the lines that the prefetcher had
     * asked for. It fills L2, so those are among L1's loads and stores. */
    AMOUNT_L1_FETCH_MISSES,
    AMOUNT_L1_LOAD_MISSES,
    AMOUNT_L1_STORE_MISSES,
    AMOUNT_PREFETCHES,
    AMOUNT_L2_FETCH_MISSES,
    AMOUNT_L2_LOAD_MISSES,
    AMOUNT_L2_STORE_MISSES,
    AMOUNT_L2_PREFETCH_MISSES,
    AMOUNT_LLC_FETCH_MISSES,
    AMOUNT_LLC_LOAD_MISSES,
    AMOUNT_LLC_STORE_MISSES,
    AMOUNT_LLC_PREFETCH_MISSES,
    AMOUNT_TLB_LOAD_MISSES,
    AMOUNT_TLB_STORE_MISSES,
    AMOUNT_COUNT,
    AMOUNT_FIRST_WORK = AMOUNT_SINGLE_FLOPS,
    AMOUNT_LAST_WORK = AMOUNT_NOT_TAKEN,
    AMOUNT_FIRST_SIMULATED = AMOUNT_RETIRING_CYCLES
};

/* An event is the sum of some of the counts, which a mask has a bit for. */
enum {
    MOST_ENGINE_COUNTS = 64
};

_Static_assert(ENGINE_COUNTS + AMOUNT_COUNT <= MOST_ENGINE_COUNTS, "a mask must hold all counts");

#define COUNT_BIT(name) (UINT64_C(1) << ENGINE_##name)
#define AMOUNT_BIT(name) (UINT64_C(1) << (ENGINE_COUNTS + AMOUNT_##name))
#define AMOUNT_BITS(first, last) (AMOUNT_BIT(last) - AMOUNT_BIT(first) + AMOUNT_BIT(last))

static inline uint64_t sum_of_counts(const uint64_t *counts, uint64_t mask)
{
    uint64_t sum = 0;
    for (; mask; mask &= mask - 1)
        sum += counts[__builtin_ctzll(mask)];
    return sum;
}

/* A string instruction is one access but can miss many lines, so a difference has to stop at 0. */
static inline uint64_t difference_of_counts(const uint64_t *counts, uint64_t mask,
                                            uint64_t subtracted)
{
    uint64_t plus = sum_of_counts(counts, mask & ~subtracted),
             minus = sum_of_counts(counts, subtracted);
    return plus > minus ? plus - minus : 0;
}
