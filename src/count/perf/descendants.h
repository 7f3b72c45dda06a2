/* Tracks the tasks that a target starts, to learn whether the kernel dropped the counters of any,
 * and whether any outlive the command. Inherited dummy events show both without stopping a task or
 * changing its parent. If the kernel refuses those events, /proc gives a partial answer. */
#pragma once

#include "base/map.h"
#include "os/perf/ring.h"
#include "sample/dropped.h"
#include "target/target.h"

enum {
    /* Each CPU needs an event and a ring, and each new thread a copy of every such event. With more
     * CPUs that costs too much, and only the drop detector tells of dropped counters. */
    DESCENDANTS_MOST_RINGS = 32
};

struct timed_step {
    uint64_t time;
    struct task_step step;
};

/* A zeroed one is closed. */
struct descendants {
    size_t count;
    int fds[DESCENDANTS_MOST_RINGS];
    bool has_hung_up[DESCENDANTS_MOST_RINGS];
    struct ring rings[DESCENDANTS_MOST_RINGS];
    bool has_records, has_lost_records, has_forked, has_orphans;
    ARRAY(struct timed_step) steps; /* too new to be put in order yet */
    struct map processes;           /* those alive */
    struct dropped dropped;
    struct job_search jobs; /* its command is 0 for a target that was attached to */
    pid_t reader;           /* the process that has the rings */
};

/* Falls back to /proc if `wants_events` is false or anything fails. For an attached target it
 * tracks only the named threads, as many as there are ring buffers for. */
void descendants_open(struct descendants *descendants, const struct target *target,
                      bool wants_events);
/* Gives the descriptors that are ready when descendants_drain is due, and returns how many. */
size_t descendants_waits(const struct descendants *descendants, struct pollfd *waits);
/* Brings the target's `dropped_program`, `are_drops_known` and `has_orphans` up to date. `waits`
 * are those of descendants_waits after a poll, or NULL. */
void descendants_drain(struct descendants *descendants, const struct pollfd *waits,
                       struct target *target);
/* Once the command has ended and the rings have been drained. For target_await_background. */
bool descendants_are_running(struct descendants *descendants);
void descendants_close(struct descendants *descendants);
