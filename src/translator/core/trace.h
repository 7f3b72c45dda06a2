/* Hot code is translated again, as traces: copies of the blocks along its usual way, with no jumps
 * between them. Only the block at which a thread leaves a trace is counted, and it stands for the
 * blocks before it too. */
#pragma once

#include "translator/core/cache.h"

/* For a thread whose hotness countdown has ended. */
exit_handler trace_hot_code;
