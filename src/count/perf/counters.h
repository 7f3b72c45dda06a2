/* The meter that counts with perf_event. */
#pragma once

#include "count/counting.h"
#include "count/perf/caveats.h"
#include "target/hotplug.h"

struct counters {
    struct meter meter;
    struct plan plan;
    enum split_kind split;
    const struct target *target;
    ARRAY(struct instance *) instances;
    struct map first_instance_of; /* a followed thread's instances are adjacent */
    subtotal_list ended;          /* with no split, each event's sum over the ended threads */
    struct hotplug hotplug;
    bool is_on;
    bool *is_replaced; /* for each event: the rusage meter counts it instead */
    struct caveats caveats;
};

/* Adds the meter, and sets `counting->counters`. The counters of a followed target are opened
 * later, as the follower reports each thread. */
int counters_open(struct counting *counting, tly_error *error);

/* Whether any event could ever have to wait for a hardware counter. */
bool counters_may_wait(struct counters *counters);
/* Stops the current event set and starts that one. */
int counters_schedule_set(struct counters *counters, unsigned set, tly_error *error);
