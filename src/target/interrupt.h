/* Catches Ctrl-C and other ending signals, for a tool that must still write its results. The
 * library never calls this itself. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT wake target_wait, and a closed pipe or a limit
 * on file size fails the write; none of them kills this process. Commands start as if this had
 * never been called. Call it before starting any thread. */
int interrupt_catch(tly_error *error);

/* Readable while a signal waits to be taken; -1 before interrupt_catch. */
int interrupt_fd(void);

struct interrupt {
    int signal;         /* 0 if none was waiting */
    bool from_terminal; /* so the whole foreground group got it, the command included */
};

struct interrupt interrupt_take(void);

/* In a child, before its exec. */
void interrupt_restore(void);
