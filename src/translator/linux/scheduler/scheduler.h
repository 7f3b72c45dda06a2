/* Runs a process's threads one at a time, in an order that depends only on what they do. Each is
 * still a thread of the kernel, which sleeps until it is given the turn. The thread that has the
 * turn also does the scheduling, so there is no lock. docs/exact-internals.md has the design. */
#pragma once

#include "translator/core/thread.h"

#include <poll.h>

#define NO_DEADLINE UINT64_MAX

enum {
    MAX_POLLED = 1024 /* descriptors, by all threads together */
};

enum wait_end {
    WAIT_WOKEN,
    WAIT_TIMED_OUT,
    WAIT_DISTURBED, /* it has a signal, or may have */
};

struct wait {
    uint64_t deadline; /* as program_clock_now counts */
    struct pollfd *polled;
    size_t polled_count;
    bool must_move; /* to the kernel, since its descriptors can no longer be polled for it */
    struct futex_wait {
        uint64_t address;
        uint32_t expected, bits;
        bool is_private;
    } futex;
    enum wait_end end;
};

TAILQ_HEAD(thread_queue, thread);
/* Those that are TURN_WAITING or TURN_AWAY, from the one that has waited longest. */
extern struct thread_queue waiting_threads;

#define WAITING_EACH(name)                                                                         \
    for (struct thread * (name) = TAILQ_FIRST(&waiting_threads), *next_;                           \
         (name) && (next_ = TAILQ_NEXT(name, turn.link), true); (name) = next_)

/* Makes the calling thread the only one, and gives it the turn. */
void scheduler_restart(struct thread *thread);
/* Comes before a clone that shares memory. If it leaves the child TURN_UNSCHEDULED, that is all.
 * Otherwise the parent goes on to call the second function, and the child the third. */
void scheduler_expect_child(struct thread *parent, struct thread *child);
void scheduler_add_thread(struct thread *parent, struct thread *child, int tid);
void scheduler_begin_thread(struct thread *thread);
/* The next thread runs once the kernel has ended this one. */
void scheduler_end_thread(struct thread *thread);

/* What follows needs a scheduled thread, between these two. Outside them, it loses the turn if it
 * blocks. */
void scheduler_enter(struct thread *thread);
void scheduler_leave(struct thread *thread);

size_t scheduler_thread_count(void);
size_t scheduler_ready_count(void);
size_t scheduler_polled_count(void);
bool scheduler_has_away(void);
/* Whether a thread waits for time to pass, or for something that no thread here need do. */
bool scheduler_expects_event(void);
/* NULL if the process has no such thread. */
struct thread *scheduler_find(struct thread *caller, int tid);

/* Lets each thread that is ready have a turn. */
void scheduler_yield(struct thread *thread);
enum wait_end scheduler_wait(struct thread *thread, struct wait *wait);
void scheduler_wake(struct thread *waiter, enum wait_end end);
/* Comes before a signal to that thread, or to the process if `tid` is 0. The threads that may get
 * it are made ready, so that it does not matter when the kernel delivers it. */
void scheduler_disturb(int tid);
/* Comes before the program closes or replaces those descriptors. A call that waits for one keeps
 * its file, so it is moved to the kernel first. */
void scheduler_release_descriptors(struct thread *thread, unsigned first, unsigned last);
/* Makes a system call in the kernel. One that `may_block` gives up the turn as soon as it does;
 * any other, only after a while. */
long scheduler_call_kernel(struct thread *thread, long number, long arguments[6], bool may_block);
