/* The recorder's part for --off-cpu and --wall. It follows the context switches, reads blocked
 * threads at random moments, and writes their time as samples of the tracking event. */
#pragma once

#include "record/embedded_names.h"
#include "record/waits/thread_time.h"

/* Set the first four fields, and zero the rest. */
struct waits {
    const struct target *target;
    struct embedded_names *names;
    struct thread_stack_reader reader;
    struct time_writer writer;

    struct map threads;                     /* their thread_time, by ID */
    ARRAY(struct thread_time *) candidates; /* those that have blocked since they were last read */
    uint64_t start_ns, end_ns;              /* the latter is 0 until waits_stop */
    uint64_t next_look_ns, next_sweep_ns;
    /* The times by which the reading done so far has been paid for; see waits.c. */
    uint64_t stacks_paid_ns, run_delays_paid_ns;
    struct map stops; /* see thread_is_stopped */
    uint64_t random;
    pid_t refused; /* a thread that we may not read, or 0 */
    const char *refusal;
};

/* Those that can fail leave the cause in the output's error. */

/* Once switches are being recorded, and the processes have been described. */
int waits_start(struct waits *waits, const struct processes *processes, uint64_t start_ns);
/* Any record but a sample, before the processes take it. */
int waits_take_record(struct waits *waits, const struct perf_event_attr *attr,
                      const struct perf_event_header *record);
int waits_take_sample(struct waits *waits, const struct perf_event_attr *attr,
                      const struct sample *sample, const uint64_t *chain, size_t length);
/* At `next_look_ns`, just after taking all records from before `drained_ns`. */
int waits_look(struct waits *waits, uint64_t drained_ns);
/* Reads the threads that are still blocked, and ends the time. Then come the last records. */
int waits_stop(struct waits *waits);
int waits_finish(struct waits *waits, struct record_stats *stats);
void waits_free(struct waits *waits);
