/* Hot code is translated again, as traces: copies of the blocks along its usual way, with no jumps
 * between them. Each block's weights include those before it, and only the one at which a thread
 * leaves the trace is counted. */
#pragma once

/* For EXIT_HEAT. It takes the lock itself. */
void trace_hot_code(void);
