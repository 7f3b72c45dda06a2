/* Finding hot code, and the way that it mostly takes, from the calling thread's own counters. A few
 * of the original blocks count down, and at 0 leave by EXIT_HEAT for a survey of them all. */
#pragma once

#include "translator/draft.h"

bool heat_has_surveys(void);
/* Starts the calling thread's countdown. */
void heat_restart(void);

/* The rest need the lock. */
bool heat_allows_tracing(const struct region *region);
/* Comes first in a block. */
void heat_emit_check(const struct draft *draft);

void heat_begin_survey(void);
/* The next original block, from that number on, that has run often since it was last traced. */
struct block *heat_next_hot(uint32_t number);
bool heat_was_ever_hot(const struct block *original);
void heat_note_traced(struct block *original);
/* Where the block's conditional branch nearly always leads, or 0. */
uint64_t heat_usual_way(struct block *original, const struct instruction *branch);
