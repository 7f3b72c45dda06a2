/* Runs a function in a thread whenever one of its descriptors becomes readable. Notifications and
 * blocking samplers share this one signal handler, which forwards the program's own signals.
 *
 * The signal is SIGURG. It is ignored by default, so one that is pending at an exec is harmless. It
 * does not queue, whereas a full queue of real-time signals causes a fatal SIGIO. Merged signals
 * lose nothing, because each one runs all of the thread's functions. */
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
