/* One thread's costs from an exact recording, with their places named. */
#pragma once

#include "perfdata/costs.h"
#include "profile/replay.h"

struct path_node {
    enum cost_node_kind kind;
    uint32_t parent;
    struct frame site, callee; /* a site of UNKNOWN_LOCATION: no instruction led to the callee */
    uint32_t depth;
    uint64_t calls;
};

struct thread_costs {
    struct replay *replay;
    struct task *task;
    size_t event_count; /* they are the recording's first ones */
    ARRAY(struct path_node) nodes;
    uint64_t frame_count;
    ARRAY(uint64_t) costs;      /* by node, and then by event */
    struct costs_reader reader; /* at the instructions */
};

static inline bool node_is_path(const struct path_node *node)
{
    return node->kind < COST_MERGED_SELF;
}

/* A node's own cost. */
struct weight thread_costs_weight(const struct thread_costs *thread, size_t node, size_t event);
/* The frame in which a node's caller made the call. It has one unless its parent is the root. */
struct frame thread_costs_caller(const struct thread_costs *thread, const struct path_node *node);
/* Steps to the next instruction, whose costs are then in `reader.last.costs`. Returns 1, or 0 at
 * the end, or a negative errno value. */
int thread_costs_next(struct thread_costs *thread, struct frame *instruction);
