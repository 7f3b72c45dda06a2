/* Notices CPU hotplug under a target of CPUs or cgroups. When a CPU goes offline, as all but one do
 * in a suspend, the kernel ends its events without any notice. */
#pragma once

#include "target/target.h"

/* A zeroed one tracks nothing. */
struct hotplug {
    ARRAY(struct tracked_cpu {
        int number;
        uint64_t life; /* differs each time that it comes online; 0 while it is offline */
    }) cpus;
};

/* Call it before opening events. It tracks nothing for a target of tasks, whose events follow. */
int hotplug_track(struct hotplug *hotplug, const struct target *target, tly_error *error);
/* Removes the offline CPUs from the target's, and tracks them until they return. */
int hotplug_leave_offline(struct hotplug *hotplug, struct target *target, tly_error *error);
/* The next CPU that has come online since it was last looked at, or -1. */
int hotplug_take_arrival(struct hotplug *hotplug);
void hotplug_free(struct hotplug *hotplug);
