/* An instance is a plan's open counters on one thread, CPU or cgroup. */
#pragma once

#include "count/meter.h"
#include "count/perf/plan.h"

#define WITH_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct counter {
    int fd;          /* -1 if it is absent, refused or retired */
    bool is_present; /* the spec belongs on this instance */
    bool leads;
    bool rests;        /* its set was not scheduled at the last read */
    bool borrows_time; /* it has no descriptor: its value is its leader's running time */
    unsigned members;  /* of a leader's group, with itself */
    tly_status status;
    const char *reason;
    struct reading last;
    struct reading carried; /* from the counter that this one replaced */
};

struct instance {
    struct attach_point where;
    bool is_uncore, inherits, starts_at_exec, is_retired;
    bool has_lost_descriptor; /* a reading found that the program had closed one */
    bool is_on, is_dropped;   /* set by the meter; see drop_detector.h */
    /* Runs whenever the target does. A task's event can't have been enabled for any longer. */
    int clock_fd;
    char name[TASK_NAME_SIZE];
    struct counter counters[]; /* one for each spec */
};

struct instance_options {
    bool is_uncore;      /* takes the uncore specs, and no others */
    bool starts_at_exec; /* else it is stopped until instance_switch */
    bool must_have_room; /* running out of descriptors or memory is an error, not a status */
};

/* Gives -ESRCH if the thread has gone. */
int instance_open(struct instance **instance, struct plan *plan, const struct attach_point *where,
                  struct instance_options options, tly_error *error);
/* Starts or stops every counter. Returns 0 or a negative errno value. */
int instance_switch(const struct instance *instance, const struct plan *plan, bool is_on);
/* Stops that set, and starts the plan's current one. */
int instance_change_set(const struct instance *instance, const struct plan *plan,
                        unsigned ending_set);

/* Sets the reading, status, source and reason of `subtotals`, which has one for each event, and
 * `is_counted_here` for the events that belong on this instance. It allocates nothing, and is safe
 * in a signal handler and in several threads at once. */
void instance_read(struct instance *instance, const struct plan *plan, struct subtotal *subtotals,
                   bool *is_counted_here);

/* The index of an open counter's group leader, on an instance that does not inherit. */
size_t instance_leader_of(const struct instance *instance, size_t spec);
void instance_refresh_group(struct instance *instance, const struct plan *plan, size_t spec);

/* As it was last read. */
struct reading counter_reading(const struct counter *counter);
void counter_has_fallen(struct counter *counter);

/* Keeps a last reading and closes the counters. */
void instance_retire(struct instance *instance, const struct plan *plan);
void instance_close(struct instance *instance, const struct plan *plan);
