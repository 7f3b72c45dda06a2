/* The code that appends a block's run to a log of 64-bit words: a number for the block, perhaps a
 * word of the TLS, and then the address of each operation that is_logged, or of each of its lanes.
 * That of a lane which is masked off is 0. The log ends at a page that faults. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

/* For the `begins_block` hook. The code needs registers that the block leaves alone. */
bool log_needs_new_block(const struct translation *translation, const struct instruction *next);
/* For the `instruction` hook. The word at `word_offset` in the TLS is logged, unless that is 0. */
void emit_log(struct translation *translation, size_t place, int32_t number, uint32_t word_offset,
              bool with_addresses);

/* Past the last entry, while the thread is outside the cache. It must be set before it enters. */
static inline uint64_t **log_end_of(const struct thread *thread)
{
    return tls_at(thread, TLS_LOG_END);
}

/* For a fault at the log's end: has the entry that is being written go on at `entry`, and returns
 * where it began. */
uint64_t *log_move_entry(ucontext_t *context, const uint64_t *entry);
