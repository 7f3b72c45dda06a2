/* Hot code is translated again as traces. A trace is a copy of the basic blocks on the usual path,
 * with no jumps between them. Only the block at which a thread leaves the trace is counted, since
 * that implies that the blocks before it ran too. */
#pragma once

#include "translator/core/cache.h"

/* For a thread whose hotness countdown has ended. */
exit_handler trace_hot_code;
