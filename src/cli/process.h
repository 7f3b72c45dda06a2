/* Settings that affect the whole process. The libraries leave these to the program. */
#pragma once

/* Applies the settings that every program of ours needs, and calls `run`. */
int process_run_main(int (*run)(int, char **), int argc, char **argv);

/* Otherwise a file of ours would take a closed stream's number, and get its messages. The stand-in
 * can be neither read nor written, and a command finds the stream closed. */
void process_reserve_closed_streams(void);

/* Call it before recorder_open. It raises the limit on open files, and tunes malloc. */
void process_prepare_to_sample(void);
/* Keeps a busy target from starving the unwinding, if this user may raise priorities. Call it once
 * the target has started, so that the target does not inherit it. */
void process_raise_priority(void);
