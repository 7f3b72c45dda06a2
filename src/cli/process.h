/* Settings that affect the whole process. The libraries leave these to the program. */
#pragma once

/* Makes a mapped file that has been truncated read as zeros instead of raising SIGBUS, so that ELF
 * files can be mapped rather than copied. */
void process_survive_truncated_files(void);

/* Writes each line of standard error at once, so that ranks which share it don't mix their lines.
 * A terminal stays unbuffered, since it shows progress, which ends no line. */
void process_write_whole_lines(void);

/* Runs `run` with a stack of the usual size, and gives new threads one, however low `ulimit -s` is.
 * The limit itself stays, for the measured command. */
int process_run_with_stack(int (*run)(int, char **), int argc, char **argv);

/* Otherwise a file of ours would take a closed stream's number, and get its messages. The stand-in
 * can be neither read nor written, and a command finds the stream closed. */
void process_reserve_closed_streams(void);

/* Call it before recorder_open. It raises the limit on open files, and tunes malloc. */
void process_prepare_to_sample(void);
/* Keeps a busy target from starving the unwinding, if this user may raise priorities. Call it once
 * the target has started, so that the target does not inherit it. */
void process_raise_priority(void);
