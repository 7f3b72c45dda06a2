/* Runs a function in a thread whenever one of its descriptors has news. Notifications and
 * blocking samplers share this one handler, which passes the program's signals on.
 *
 * The signal is SIGURG. It does nothing by default, so one that is pending at an exec is harmless;
 * and it does not queue, whereas a full queue of real-time signals ends in a fatal SIGIO. Signals
 * that merge lose nothing, for each one runs all of the thread's functions. */
#pragma once

#include "base/error.h"

#include <signal.h>

enum {
    LISTENER_SIGNAL = SIGURG
};

struct listener;

/* For that thread of this process or, if `tid` is 0, the calling one. `wake` runs in a signal
 * handler, whatever the signal came from. */
int listener_add(struct listener **listener, pid_t tid, void (*wake)(void *context), void *context,
                 tly_error *error);
/* Makes the descriptor signal the calling thread. */
int listener_hear(int fd, tly_error *error);
/* From any thread. Returns once `wake` is not running, and never will be. Takes NULL. */
void listener_remove(struct listener *listener);
