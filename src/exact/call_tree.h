/* A thread's calling-context tree, as it lies in the arena. It has a node for each path of calls.
 * A parent always comes before its children. */
#pragma once

#include "exact/protocol.h"

enum call_node_kind {
    NODE_ROOT, /* the first node; or a child of it whose `site` is an account (exact/account.h) */
    NODE_CALL,
    NODE_TAIL_CALL,
    /* These two only lead to the node in `target`, and have no cost. */
    NODE_RECURSION, /* a call that was folded into an earlier one of the same function */
    NODE_JUMP_BACK, /* no call, such as a jump from a function's cold part to its middle */
    NODE_SAMPLE,    /* `callee` is the sampled instruction, and the costs are numbers of samples */
    NODE_MERGED,    /* the cost of all paths below its parent that were too cold to be kept */
    /* These two are no paths. They keep what the merged paths had for each site and callee: calls
     * and self cost, and the inclusive cost of the calls that were not inside that same callee.
     * Those that had no room of their own share a node whose site, or also whose callee, is 0. */
    NODE_MERGED_SELF,
    NODE_MERGED_TOTAL,
};

/* A location is an address, with the number of its mapping above it, or 0 there if it has no file.
 */
enum {
    LOCATION_ADDRESS_BITS = 47
};

static inline uint64_t location_address(uint64_t location)
{
    return location & ((1ULL << LOCATION_ADDRESS_BITS) - 1);
}

struct call_node {
    uint64_t key; /* a hash of its path */
    /* These two are the translator's addresses. */
    struct call_node *next, *target;
    uint64_t site, callee; /* locations. The site is 0 where no instruction led to the callee. */
    uint32_t parent;
    uint16_t depth;
    uint8_t kind;
    bool is_outermost : 1;  /* none of its ancestors is of the same function */
    bool has_no_bounds : 1; /* no known function holds the callee */
    uint8_t role : 2;
    /* Its calls, and then each recorded count's self cost, with cycles in ticks. If the runner may
     * pause, as many again follow, in which it keeps how much of each is to be left out. */
    uint64_t columns[];
};

/* In the thread's TLS: where it is, and what it has run there that is not yet in the node. */
struct call_cursor {
    struct call_node *node;
    uint64_t pending[ENGINE_COUNTS + AMOUNT_LAST_WORK + 1 - AMOUNT_FIRST_WORK];
};

struct call_tree {
    _Atomic uint32_t node_count;
    uint32_t cursor_offset; /* in the thread's slab, or 0 once it has ended */
    uint64_t address;       /* at which the translator saw the nodes */
    _Alignas(64) uint8_t nodes[];
};

enum function_role {
    ROLE_FUNCTION,
    ROLE_COLD_PART, /* of the function that reaches it */
    ROLE_STUB,      /* only passes a call on */
};

/* One function of a file, by its offsets in it. */
struct function_bounds {
    uint32_t start, end;
    enum function_role role;
};

/* Keeps the tree from being moved. Its holder may have been killed, so this gives up in the end. */
static inline void task_lock_tree(struct arena_task *task)
{
    for (long tries = 1L << 30; tries; tries--)
        if (!task->is_tree_locked && !atomic_exchange(&task->is_tree_locked, true))
            return;
}

static inline void task_unlock_tree(struct arena_task *task)
{
    task->is_tree_locked = false;
}

static inline size_t recorded_count(uint64_t recorded_events)
{
    return __builtin_popcountll(recorded_events);
}

/* How many of the recorded counts come before that one. */
static inline size_t recorded_place(uint64_t recorded_events, int count)
{
    return recorded_count(recorded_events & ((UINT64_C(1) << count) - 1));
}

/* Those that pass through a cursor. The simulator adds the others to the nodes itself. */
static inline size_t pending_count(uint64_t recorded_events)
{
    return recorded_place(recorded_events, ENGINE_COUNTS + AMOUNT_FIRST_SIMULATED);
}

static inline size_t call_column_count(uint64_t recorded_events, bool may_pause)
{
    return (1 + recorded_count(recorded_events)) * (may_pause ? 2 : 1);
}

static inline size_t call_node_size(size_t column_count)
{
    return sizeof(struct call_node) + column_count * sizeof(uint64_t);
}
