/* Running a block through a processor's pipeline. */
#pragma once

#include "translator/instruments/simulation/block_history.h"

/* Charges a run of the block by what it takes there, and has the block learn from that. */
void time_block(struct processor *processor, struct block_history *history,
                const uint64_t *addresses);
