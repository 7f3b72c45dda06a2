/* The kernel silently takes a task's events away when an exec raises its privileges. The witness
 * tells whether that happened to a launched command. */
#pragma once

#include "target/target.h"

/* Returns a descriptor, or a negative value if perf_event is refused altogether. */
int witness_open(const struct target *target);

/* Why counts that cover `seen_ns` of the ended command are less than all of it, with the status
 * that they deserve; or NULL. */
const char *witness_objection(int witness, const struct target *target, uint64_t seen_ns,
                              tly_status *status);
