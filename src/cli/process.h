/* Settings that affect the whole process. The libraries leave these to the program. */
#pragma once

/* Makes a mapped file that has been truncated read as zeros instead of raising SIGBUS, so that ELF
 * files can be mapped rather than copied. */
void process_survive_truncated_files(void);

/* Call it before recorder_open. It raises the limit on open files, and tunes malloc. */
void process_prepare_to_sample(void);
/* Keeps a busy target from starving the unwinding, if this user may raise priorities. Call it once
 * the target has started, so that the target does not inherit it. */
void process_raise_priority(void);
