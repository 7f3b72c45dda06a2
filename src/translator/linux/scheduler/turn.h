/* What the scheduler keeps of each thread. See scheduler.h. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum turn_state {
    TURN_UNSCHEDULED, /* it runs freely, as the child of a vfork does */
    TURN_RUNNING,
    TURN_READY,
    TURN_WAITING, /* for what its `wait` describes */
    TURN_AWAY,    /* it is blocked in the kernel, and comes back by itself */
};

/* Only the thread that has the turn may change the fields that are not atomic. */
struct turn {
    enum turn_state state;
    TAILQ_ENTRY(thread) link;
    struct wait *wait;
    struct wait *last_wait;    /* the same, but kept while it is ready */
    _Atomic uint32_t bell;     /* the futex on which it sleeps */
    _Atomic bool is_given;     /* the turn, which it has yet to take */
    _Atomic uint32_t has_news; /* a futex: it has a signal, or is back from the kernel */
    uint64_t lease;
    int tid;
    bool is_placed; /* on `cpu` alone; see placement.h */
    unsigned cpu;
    uint64_t cleared_at_exit; /* the address that set_tid_address took */

    /* Of a system call that may block. */
    long call;
    int state_file; /* its `stat` in /proc, or 0 */

    uint64_t instructions, began_at; /* that it has run: in all, and before this turn */
    struct spin_probe {
        uint64_t address, digest, taken_at;
        uint64_t spacing;         /* of its checkpoints, in instructions */
        uint64_t interval, doubt; /* in checkpoints */
        unsigned tries;
        bool is_digest_full;
    } probe;
    uint64_t last_spin; /* the digest of its state when it last gave way */
};

static inline uint64_t turn_length(const struct turn *turn)
{
    return turn->instructions - turn->began_at;
}
