/* Finds hot code and its usual path, from the calling thread's own block counters. A few of the
 * original blocks count down, and when one reaches 0, the thread scans all the counters. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

void hotness_start(void);
/* Starts the thread's countdown. */
void hotness_restart(struct thread *thread);

/* The rest need the lock, and a thread that is in the current cache. */
bool hotness_allows_tracing(const struct translation *translation);
/* Comes first in a block. */
void hotness_emit_countdown(struct translation *translation);

/* For the exit of the countdown that has run out. Returns the first block number to look at. */
uint32_t hotness_begin_scan(struct thread *thread, const struct exit *exit);
/* The next original block, from that number on, that has run often since it was last traced. */
struct block *hotness_next_hot(uint32_t number);
bool hotness_was_ever_hot(const struct block *original);
void hotness_note_traced(struct block *original);
/* Where the block's conditional branch nearly always leads, or 0. */
uint64_t hotness_usual_way(struct block *original, const struct instruction *branch);
