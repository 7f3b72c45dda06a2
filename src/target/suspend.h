/* Ctrl-Z for a tool whose command is followed.
 *
 * A followed task takes no signal while its follower is stopped. So the tool must not stop at
 * SIGTSTP, but only once the command has. Then handlers run when they would alone, and a command
 * that does not stop keeps its terminal. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one does nothing. All but `asked_ns` belongs to the follower's thread. */
struct suspender {
    pid_t command;
    int timer;                 /* a timerfd, which is made to expire when SIGTSTP comes */
    _Atomic uint64_t asked_ns; /* when it came, or 0 */
    uint64_t heard_ns;         /* when the command last got SIGTSTP */
    uint64_t stopped_ns;       /* when the command stopped, or 0 while it runs */
};

/* Takes over SIGTSTP, if this is a tool (see target/interrupt.h) that has left it as it was. */
void suspender_start(struct suspender *suspender, pid_t command, int timer);
void suspender_stop(struct suspender *suspender);

/* A signal is about to reach the command. */
void suspender_note_signal(struct suspender *suspender, const siginfo_t *info);
void suspender_note_stop(struct suspender *suspender, bool is_stopped);
/* Stops this process if the time has come. Returns when to call it again at the latest, or 0. */
uint64_t suspender_act(struct suspender *suspender, bool are_all_stopped);
