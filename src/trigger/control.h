/* Enables counting after a delay, or when another process asks through the protocol of perf
 * --control: each line of "enable", "disable" or "ping" is answered with "ack". */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

struct control {
    void (*enable)(void *context, bool is_enabled); /* runs on the control's own thread */
    void *context;
    int commands, answers, timer, ending;
    pthread_t thread;
    bool is_running;
    char line[64];
    size_t line_length;
    _Atomic bool met_unknown_command;
};

#define CONTROL_CLOSED .commands = -1, .answers = -1, .timer = -1, .ending = -1

/* Takes "fd:CONTROL[,ACK]" or "fifo:CONTROL[,ACK]". */
int control_open(struct control *control, const char *text, tly_error *error);
/* Does nothing if there is neither a descriptor nor a delay above 0. */
int control_start(struct control *control, int64_t delay_ms, tly_error *error);
void control_close(struct control *control);
