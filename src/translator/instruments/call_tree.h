/* Growing a thread's calling-context tree, and merging its cold paths when it is full. All of this
 * needs the lock. */
#pragma once

#include "exact/call_tree.h"

struct tree {
    struct call_tree *shared;
    struct arena_task *task; /* NULL for a tree in private memory */
    struct call_node **buckets;
    size_t bucket_count, capacity, path_count;
};

/* Comes before all the others. A program retires the trees of the one that it replaces. */
void trees_start(void);

/* Gives the task an empty tree. `cursor_offset` is that of the thread's struct call_cursor. */
void tree_open(struct tree *tree, struct arena_task *task, uint32_t cursor_offset);
/* One that only holds paths, for the stacks that no thread's tree does. */
void tree_open_private(struct tree *tree);
/* Frees its private memory. */
void tree_close(struct tree *tree);
/* Moves the tree of a task that has ended to a place of its own size. It needs no lock. */
void tree_retire(struct arena_task *task);

struct call_node *tree_root(const struct tree *tree);
struct call_node *tree_parent(const struct tree *tree, const struct call_node *node);
struct call_node *tree_find(const struct tree *tree, uint64_t key);
/* Adds a node with the key, site, callee, kind, flags and any target of `described`. */
struct call_node *tree_add(struct tree *tree, const struct call_node *parent,
                           const struct call_node *described);
/* The node of `to` for the path that `node` has in `from`. */
struct call_node *tree_import(struct tree *to, const struct tree *from,
                              const struct call_node *node);
/* Each account (exact/account.h) has a root of its own, below the tree's. Account 0 has the tree's.
 */
struct call_node *tree_root_of(struct tree *tree, uint64_t account);
/* The node for the same path of calls, from that account's root. */
struct call_node *tree_reroot(struct tree *tree, struct call_node *node, uint64_t account);
/* Makes new calls to those addresses get new nodes. */
void tree_forget_callees(struct tree *tree, uint64_t start, uint64_t end);

/* Whether the tree must be replaced before it gets another path. */
bool tree_is_full(const struct tree *tree);
/* Makes `tree` a copy of `full` with fewer paths, and gives it to the task. `full` stays readable
 * until tree_discard. */
void tree_prune(struct tree *tree, const struct tree *full);
void tree_discard(struct tree *full);
