/* Writing a block that has been read, at the cache's cursor. Needs the lock. */
#pragma once

#include "translator/draft.h"

/* Adds the block with its counter. If draft_runs_on, the code for what follows must come next. */
void rewrite_block(struct draft *draft);
/* Adds a block of a trace that runs on, uncounted, into the code for `next`; see trace.h. */
void rewrite_passage(struct draft *draft, uint64_t next);
void rewrite_jump(uint64_t address);
