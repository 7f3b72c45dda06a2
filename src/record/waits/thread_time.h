/* Divides one thread's time into running, waiting for a CPU and blocked, and gives each part a
 * stack. docs/waits.md has the method.
 *
 * Context switches give the lengths, which are exact. A wait has its own stack if the thread was
 * read during it. The chance of that depends only on the wait's length, so one that was missed gets
 * the stack of the thread's latest wait of about that length that was read. */
#pragma once

#include "record/waits/thread_stack.h"

enum {
    LENGTH_CLASSES = 24 /* each is twice as long as the one before */
};

#define UNKNOWN_RUN_DELAY UINT64_MAX

/* Time that has yet to be written. It lies between `since` and `until`. */
struct unwritten {
    uint64_t ns, since, until;
};

/* What the threads of a recording share. */
struct time_writer {
    struct output *output;
    bool writes_running;
    uint64_t ns_by_state[THREAD_STATES]; /* of what has been written */
};

struct thread_time {
    struct time_writer *writer;
    pid_t pid, tid;
    enum thread_state state;
    uint64_t began_ns;   /* that state */
    uint64_t counted_ns; /* up to here the time is written, or in an `unwritten` */

    /* The thread was read between these times. Which wait that was shows at its next switch. */
    struct thread_stack *seen;
    uint64_t seen_from_ns, seen_until_ns;
    struct thread_stack *departure; /* sampled as it left the CPU, which takes privilege */
    struct thread_stack *sampled;   /* its latest sample on a CPU */
    struct unwritten running, preempted;
    struct length_class {
        struct thread_stack *example;
        struct thread_stack *departure; /* that began the example's wait, or NULL */
        struct unwritten missed;
    } classes[LENGTH_CLASSES];

    /* No record tells when a thread is woken, so the scheduler's sum of its run delays says how
     * much of the "blocked" time it really spent waiting for a CPU. */
    uint64_t run_delay_ns, run_delay_read_ns, blocked_since_read_ns;
    int64_t wakeup_delay_ns; /* still to be moved */
    double wakeup_share;

    size_t candidate; /* its index in the list of threads to read, plus one; or 0 */
};

/* These return 0, or a failure that is in the output's error. */

int thread_time_switch(struct thread_time *thread, uint64_t time, enum thread_state state);
/* Takes a sample's chain. `period_ns` is the time on the CPU that it stands for. */
int thread_time_sample(struct thread_time *thread, uint64_t time, uint64_t period_ns,
                       const uint64_t *chain, size_t length);
/* Before the switch that ends a blocked wait. */
void thread_time_read_run_delay(struct thread_time *thread, uint64_t time);
/* Writes part of a long wait, so that a crash loses little. No switch before `time` may be due. */
int thread_time_checkpoint(struct thread_time *thread, uint64_t time);
/* Writes all that is left, and forgets the stacks. The thread may go on, as after an exec. */
int thread_time_flush(struct thread_time *thread, uint64_t time);
/* Whether a blocked wait of at least about this length has been read. */
bool thread_time_has_example(struct thread_time *thread, uint64_t length);
void thread_time_free(struct thread_time *thread);
