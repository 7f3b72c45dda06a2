/* The drop detector is an inherited counter that tells whether a launched command ran with its
 * events, and for how long. The kernel may have dropped them; see sample/dropped.h. */
#pragma once

#include "sample/dropped.h"
#include "target/target.h"

/* Returns a descriptor, or a negative value if perf_event is refused altogether. */
int drop_detector_open(const struct target *target);

/* The CPU time of the tasks that kept their events, or 0 if that is unknown. */
uint64_t drop_detector_seen_ns(int fd);

/* Why the ended command's counts are less than all of it, with the status that they deserve; or
 * NULL. */
const char *drop_detector_check(int fd, const struct target *target, tly_status *status);
