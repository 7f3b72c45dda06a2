/* The kernel silently takes a task's events away when an exec raises its privileges. The witness
 * tells whether that happened to a launched command or its descendants. */
#pragma once

#include "target/target.h"

#define NOTE_DROPPED_COUNTERS                                                                      \
    "the kernel drops the counters of a setuid or unreadable program, such as sudo; run tallyho "  \
    "itself as the user that it becomes"

/* Returns a descriptor, or a negative value if perf_event is refused altogether. */
int witness_open(const struct target *target);

/* Why the ended command's counts are less than all of it, with the status that they deserve; or
 * NULL. */
const char *witness_objection(int witness, const struct target *target, tly_status *status);
