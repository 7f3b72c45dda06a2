/* The kernel drops a task's events when it runs a setuid or unreadable program; see
 * sample/dropped.h. The detector is an inherited counter that shows whether a launched command kept
 * its events, and for how long. */
#pragma once

#include "sample/dropped.h"
#include "target/target.h"

/* Returns a descriptor, or a negative value if perf_event is refused altogether. */
int drop_detector_open(const struct target *target);

/* The CPU time of the tasks that kept their events, or 0 if that is unknown. */
uint64_t drop_detector_seen_ns(int fd);

/* If the ended command's counts miss some of its work, gives the reason and sets `status`. */
const char *drop_detector_check(int fd, const struct target *target, tly_status *status);
