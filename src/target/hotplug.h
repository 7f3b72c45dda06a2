/* Noticing CPUs that come and go under a target of CPUs or cgroups. The kernel ends a CPU's events
 * when it goes offline, as all but one do in a suspend, and tells nobody. */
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
/* Takes the offline CPUs out of the target's, and tracks for them. */
int hotplug_leave_offline(struct hotplug *hotplug, struct target *target, tly_error *error);
/* The next CPU that has come online since it was last looked at, or -1. */
int hotplug_take_arrival(struct hotplug *hotplug);
void hotplug_free(struct hotplug *hotplug);
