/* Handles Ctrl-Z while the command is followed with ptrace. A traced task can't receive a signal
 * while its tracer is stopped, so Tallyho does not stop at SIGTSTP, but only after the command has
 * stopped. The command's handlers then run as usual, and a command that does not stop keeps its
 * terminal. */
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
