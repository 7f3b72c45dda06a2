/* Seeded numbers for jitter, shuffles and property tests. Never for secrets. */
#pragma once

#include <stdint.h>

/* Each bit of the result depends on all of the argument's. */
static inline uint64_t mix_bits(uint64_t mixed)
{
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

/* SplitMix64: any state is a good seed. */
static inline uint64_t random_next(uint64_t *state)
{
    return mix_bits(*state += 0x9e3779b97f4a7c15);
}

/* From 0 to limit - 1. */
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    return (__uint128_t)random_next(state) * limit >> 64;
}
