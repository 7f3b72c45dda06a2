/* One thread of the program. */
#pragma once

#include "exact/protocol.h"
#include "translator/slots.h"
#include "translator/system.h"

#include <signal.h>
#include <ucontext.h>

enum {
    SIGNAL_COUNT = 64,
    SYSCALL_LENGTH = 2
};

/* As the kernel takes it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

/* Signal N is at N - 1. */
struct signal_actions {
    struct signal_action of[SIGNAL_COUNT];
};

struct waiting_signal {
    siginfo_t info;
    bool is_fault;
    uint64_t mask;           /* the kernel's, when it came; since then, all but ours are blocked */
    bool has_temporary_mask; /* it interrupted sigsuspend, or a call like it */
    uint64_t temporary_mask;
};

struct thread {
    greg_t registers[REG_EFL + 1]; /* the program's, while the thread is outside the cache */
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

    struct account *account;
    struct thread_slab *slab;
    uint64_t minus_frame; /* that slot, as of its last clone */
    struct {
        uint64_t return_address, actions;
    } choice;               /* of the IFUNC that it is running */
    uint64_t repeated_mark; /* which it will pass again, after a signal's handler */
    struct running_totals *running_totals;
    struct exec_space *exec_space;
    uint64_t random_state;
    uint64_t clone_flags, clone_mask;
    struct thread *next;
};

_Static_assert(THREAD_RSP == REG_RSP * 8 && THREAD_FLAGS == REG_EFL * 8 &&
                   THREAD_HAS_SIGNAL == offsetof(struct thread, has_signal) &&
                   THREAD_IS_FREE == offsetof(struct thread, is_free),
               "switch.S knows the layout");

/* A thread with nothing set, and stacks of its own. Needs the lock. */
struct thread *thread_create(void);
/* Comes before each setting of is_free. */
void thread_expect_free(void);
/* Makes the calling thread count into the account. */
void thread_attach(struct thread *thread, struct account *account);
/* Where the translator's signal handler runs. */
stack_t thread_handler_stack(const struct thread *thread);

/* Where `registers` has the register that instructions give this number. */
static inline int context_place_of(unsigned number)
{
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    return places[number];
}

static inline struct thread *thread_current(void)
{
    struct thread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(SLOT_THREAD));
    return thread;
}

static inline uint64_t *thread_slot(int slot)
{
    return &thread_current()->slab->scratch[slot / 8];
}

/* Adds to the times that the calling thread has run a block. */
static inline void thread_add_runs(uint32_t block, int runs)
{
    struct thread_slab *slab = thread_current()->slab;
    slab->runs[block] += runs;
    slab->has_run[block / BLOCKS_IN_GROUP] = true;
}
