/* Finding the cheapest place in a block for the instruments' `count` hooks, and running them. */
#pragma once

#include "translator/x86_64/emit.h"

/* What is free where there is no spare register. */
enum {
    FLAGS_ARE_FREE = NO_REGISTER,
    FLAGS_BUT_CARRY_ARE_FREE,
    NOTHING_IS_FREE
};

struct insertion {
    const struct translation *translation;
    uint8_t **cursor;
    unsigned spare; /* a register, or one of those above */
};

struct count_place {
    size_t step; /* before which to count, or the block's `count` if it is cheap nowhere */
    unsigned spare;
};

bool are_all_flags_dead_at(const struct translation *translation, uint64_t address);
struct count_place insertion_choose(const struct translation *translation);
/* Each of these sets the block's counter_end. */
void insertion_count(struct translation *translation, unsigned spare);
/* For the blocks that must compare something before they run, and so save the flags. */
void insertion_count_in_prologue(struct translation *translation);

/* Counts, in cold code, a block of a trace that is left for `destination`, or 0 if that is in RCX.
 */
void insertion_count_side_exit(const struct translation *translation, uint64_t destination);
