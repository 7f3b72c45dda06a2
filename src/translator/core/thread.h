/* One thread of the program. */
#pragma once

#include "translator/core/cache.h"
#include "translator/linux/scheduler/turn.h"

#include <signal.h>

enum {
    SIGNAL_COUNT = 64,
    LAST_OWN_SIGNAL = SIGSEGV /* see linux/signals.h */
};

/* As the kernel takes it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

/* Signal N is at N - 1. */
struct signal_actions {
    struct signal_action of[SIGNAL_COUNT];
    uint64_t ignored_own_signals;
};

struct waiting_signal {
    siginfo_t info;
    bool is_fault;
    uint64_t mask;           /* the kernel's, when it came; since then, all but ours are blocked */
    bool has_temporary_mask; /* it interrupted sigsuspend, or a call like it */
    uint64_t temporary_mask;
};

enum thread_origin {
    ORIGIN_EXEC,
    ORIGIN_THREAD,
    ORIGIN_FORK,
    ORIGIN_VFORK, /* or any other process that shares its parent's memory */
};

struct user_dispatch {
    pid_t owner;          /* or 0 if it is off. A child does not inherit it. */
    uint64_t start, size; /* of the code whose calls are always made */
    const char *selector;
};

struct thread {
    greg_t registers[REGISTER_COUNT]; /* the program's, while the thread is outside the cache */
    volatile bool has_signal;
    _Atomic bool is_free;
    bool is_stepping;
    struct waiting_signal signal;

    /* What the program believes about signals, where the kernel has been told otherwise. */
    struct signal_actions *actions;
    struct signal_actions own_actions;
    stack_t signal_stack;
    uint64_t blocked_own_signals;
    _Atomic uint64_t postponed_own_signals;
    siginfo_t postponed[LAST_OWN_SIGNAL];
    struct user_dispatch user_dispatch;
    struct trap last_trap;
    uint64_t stepped_from; /* see registers_end_step */

    struct arena_task *task;
    struct thread_slab *slab;
    /* Its task's blocks are those that the cache had in that generation. */
    struct cache *cache;
    uint64_t generation;
    const struct instrument *const *instruments; /* that were on then */
    _Atomic bool is_in_cache;                    /* or may enter it without taking the lock */

    struct {
        long number, arguments[6];
    } call; /* the program's latest system call */

    struct turn turn;
    struct exec_space *exec_space;
    uint64_t random_state;
    uint64_t clone_flags, clone_mask;
    struct thread *next;
};

/* A thread with nothing set, and stacks of its own. Needs the lock. */
struct thread *thread_create(void);
/* Comes before each setting of is_free. */
void thread_expect_free(void);
/* Gives the thread a task in the current cache, with a copy of that TLS or else an empty one. */
void thread_assign(struct thread *thread, struct arena_task *task, const void *tls);
/* Makes the calling thread count into the task that it has been assigned. */
void thread_attach(struct thread *thread);
/* Tells the instruments of a new thread or process. Needs the lock. */
void thread_start(struct thread *thread, enum thread_origin origin);
/* Tells them that a signal's handler begins, or has returned. It takes the lock itself. */
void thread_note_signal(struct thread *thread, bool is_entry);
/* Where the translator's signal handler runs. */
stack_t thread_handler_stack(const struct thread *thread);

/* These five need the lock. */
size_t threads_count(void);
/* Whether any but the calling thread may be running the cache's code. */
bool threads_are_in(const struct cache *cache);
/* The next thread after `previous`, or the first, that is in a system call of the program's. */
const struct thread *threads_next_in_call(const struct thread *previous);
/* For the thread that has just flushed the cache; see task_hold_next_image. */
void threads_hold_image_of(const struct thread *first_user);
/* For the child of a fork. */
void threads_forget_others(const struct thread *survivor);

/* The offset of that many bytes in every thread's TLS. It comes before there is a second thread. */
uint32_t tls_allocate(size_t size);

static inline void *tls_at(const struct thread *thread, uint32_t offset)
{
    return (char *)thread->slab + offset;
}

static inline uint64_t *tls_word(const struct thread *thread, uint32_t offset)
{
    return tls_at(thread, offset);
}

static inline struct thread *thread_current(void)
{
    return (struct thread *)TLS_LOAD(TLS_THREAD);
}

/* Adds to the times that the thread has run a block. */
static inline void thread_add_runs(struct thread *thread, uint32_t block, int runs)
{
    thread->slab->runs[block] += runs;
    thread->slab->has_run[block / BLOCKS_IN_GROUP] = true;
}
