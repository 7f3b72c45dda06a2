/* Which paths of calls the recorded events were on: each thread's calling-context tree. Samples are
 * leaves of such a tree, or children of its root if there is no call graph. */
#pragma once

#include "exact/call_tree.h"
#include "exact/engine.h"

struct exact_mapping {
    const char *path; /* or "[vdso]" */
    uint64_t start, size, offset;
    uint64_t mapped_ns; /* on CLOCK_REALTIME */
};

struct exact_place {
    const struct exact_mapping *mapping; /* NULL for code with no file */
    uint64_t address;
};

struct exact_node {
    enum call_node_kind kind;
    uint32_t parent;         /* an earlier place in the tree */
    struct exact_place site; /* the call or jump. Its address is 0 if there was none. */
    /* The function's first instruction, or the address that was called if it is in none. */
    struct exact_place callee;
    uint64_t calls;
    const uint64_t *costs; /* in the order of the bits of `recorded_events` */
};

struct exact_tree {
    pid_t pid, tid;
    const char *command;
    uint32_t image;
    const struct exact_node *nodes; /* the first is the root */
    size_t count;
    uint64_t recorded_events;
};

/* The sum of those of the engine's counts, which must all be recorded. */
uint64_t exact_node_cost(const struct exact_node *node, uint64_t recorded_events, uint64_t counts);

/* The tree lasts only for the call. */
typedef int exact_tree_visitor(void *context, const struct exact_tree *tree, tly_error *error);

/* After exact_profile_hold. A task has a tree only with `keeps_call_graph` or a `sample_period`. */
int exact_calls_visit_task(const struct exact_engine *engine, size_t task,
                           exact_tree_visitor *visit, void *context, tly_error *error);
/* The part of exact_profile_switch for the trees, after `is_paused` has changed. */
void exact_calls_switch(const struct exact_engine *engine);
/* The part of exact_task_release for its tree. */
void exact_calls_release(const struct exact_engine *engine, struct arena_task *task);
/* The part of exact_profile_zero for its tree. */
void exact_calls_zero(const struct exact_engine *engine, size_t task);
