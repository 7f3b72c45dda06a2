/* A thread's hardware breakpoints that stop it for its tracer. They are perf events, and not
 * patches to its code or ptrace's debug registers, so they vanish if this process dies. */
#pragma once

#include "base/array.h"
#include "os/arch/breakpoint.h"

#include <signal.h>

enum {
    TRAP_LIMIT = 16 /* the most that any CPU has */
};

struct trap {
    struct breakpoint aim; /* zeroed while it is idle */
    int fd;
    uint64_t hits; /* that have been taken */
};

/* A zeroed set is empty. */
typedef ARRAY(struct trap) trap_set;

/* Aims the traps at the first `count` of `aims`, which are all different, and at nothing else. If
 * breakpoints run out, the earlier aims get them. Returns how many of the first are armed; if that
 * is not all, `code` tells why. */
size_t traps_aim(trap_set *traps, pid_t tid, const struct breakpoint *aims, size_t count,
                 int *code);
/* Gives up the breakpoint of a trap with that address; 0 means an idle one. False if none
 * has it. */
bool traps_release(trap_set *traps, uint64_t address);
void traps_close(trap_set *traps);

/* Whether a signal is the kind that traps send. */
bool traps_may_have_sent(const siginfo_t *info);
/* Writes the aims of those that were hit since the last call, and returns how many. */
size_t traps_take_hits(trap_set *traps, struct breakpoint hit[TRAP_LIMIT]);
