#include "exact/calls.h"

#include "exact/arena.h"
#include "exact/charge_list.h"
#include "exact/code_mappings.h"
#include "os/process/segment.h"

#include <string.h>

/* A tree whose numbers have been checked. The task's tree must be locked while it is in use. */
struct checked_tree {
    struct call_tree *shared;
    size_t count, node_size, column_count; /* the columns leave out the runner's own */
    size_t current;                        /* the node that the pending costs belong to */
    const uint64_t *pending;
    size_t pending_count;
};

/* Once no translator is left, a lock that is held is a killed thread's. */
static void lock_tree(const struct exact_engine *engine, struct arena_task *task)
{
    if (!task->is_tree_locked || segment_users(engine->segment) != 1)
        task_lock_tree(task);
}

static struct checked_tree check_tree(const struct exact_engine *engine,
                                      const struct arena_task *task)
{
    const struct exact_options *options = &engine->options;
    uint64_t offset = task->tree_offset;
    size_t room = arena_room_at(engine, offset, _Alignof(struct call_tree));
    struct checked_tree tree = {
        (struct call_tree *)((char *)engine->arena + offset),
        .node_size =
            call_node_size(call_column_count(options->recorded_events, options->may_pause)),
        .column_count = call_column_count(options->recorded_events, false), .current = SIZE_MAX};
    if (room < sizeof *tree.shared)
        return tree;
    size_t count = tree.shared->node_count, cursor_offset = tree.shared->cursor_offset;
    tree.count = MIN(count, (room - sizeof *tree.shared) / tree.node_size);
    const struct thread_slab *thread = arena_checked_slab(engine, task->thread_slab);
    if (thread && cursor_offset && cursor_offset < sizeof thread->tls) {
        const struct call_cursor *cursor = (const void *)&thread->tls[cursor_offset / 8];
        tree.current = ((uint64_t)cursor->node - tree.shared->address) / tree.node_size;
        tree.pending = cursor->pending;
        tree.pending_count = pending_count(options->recorded_events);
    }
    return tree;
}

static struct call_node *node_at(const struct checked_tree *tree, size_t number)
{
    return (struct call_node *)(tree->shared->nodes + number * tree->node_size);
}

static uint64_t column_now(const struct checked_tree *tree, size_t number, size_t column)
{
    return node_at(tree, number)->columns[column] +
           (column - 1 < tree->pending_count && number == tree->current ? tree->pending[column - 1]
                                                                        : 0);
}

/* What is to be left out is the sum of a column's values at each resumption, less those at each
 * pause. Being a sum, it stays right when the translator merges nodes. */
void exact_calls_switch(const struct exact_engine *engine)
{
    for (size_t i = 1, last = arena_last_task(engine); engine->options.may_pause && i <= last;
         i++) {
        struct arena_task *task = &engine->arena->tasks[i];
        lock_tree(engine, task);
        struct checked_tree tree = check_tree(engine, task);
        for (size_t number = 0; number < tree.count; number++)
            for (size_t column = 0; column < tree.column_count; column++) {
                uint64_t now = column_now(&tree, number, column);
                node_at(&tree, number)->columns[tree.column_count + column] +=
                    engine->is_paused ? -now : now;
            }
        task_unlock_tree(task);
    }
}

void exact_calls_zero(const struct exact_engine *engine, size_t task_number)
{
    struct arena_task *task = &engine->arena->tasks[task_number + 1];
    lock_tree(engine, task);
    struct checked_tree tree = check_tree(engine, task);
    for (size_t number = 0; number < tree.count; number++)
        for (size_t column = 0; column < tree.column_count; column++)
            node_at(&tree, number)->columns[tree.column_count + column] =
                column_now(&tree, number, column);
    task->tree_giver = 0; /* whose instructions are forgotten with their paths */
    task_unlock_tree(task);
}

static uint64_t counted(const struct exact_engine *engine, const struct checked_tree *tree,
                        size_t number, size_t column)
{
    uint64_t value = engine->is_paused ? 0 : column_now(tree, number, column);
    if (engine->options.may_pause)
        value -= node_at(tree, number)->columns[tree->column_count + column];
    return (int64_t)value < 0 ? 0 : value;
}

/* `carried` has the ticks of the earlier paths that have not yet made a whole cycle. */
static struct exact_node read_node(const struct exact_engine *engine,
                                   const struct checked_tree *tree, size_t number, uint64_t *costs,
                                   uint64_t *carried)
{
    const struct call_node node = *node_at(tree, number);
    enum call_node_kind lowest_kind = engine->options.has_benchmarks ? NODE_ROOT : NODE_CALL;
    struct exact_node read = {number ? MIN(MAX(node.kind, lowest_kind), NODE_MERGED_TOTAL)
                                     : NODE_ROOT,
                              node.parent < number ? node.parent : 0,
                              code_mappings_place(engine, node.site),
                              code_mappings_place(engine, node.callee),
                              counted(engine, tree, number, 0),
                              costs};
    for (uint64_t left = engine->options.recorded_events, i = 0; left; left &= left - 1, i++)
        costs[i] = take_whole_units(read.kind < NODE_MERGED_SELF ? &carried[i] : &(uint64_t){0},
                                    counted(engine, tree, number, 1 + i),
                                    units_per_count(__builtin_ctzll(left)));
    return read;
}

uint64_t exact_node_cost(const struct exact_node *node, uint64_t recorded_events, uint64_t counts)
{
    uint64_t sum = 0;
    for (; counts; counts &= counts - 1)
        sum += node->costs[recorded_place(recorded_events, __builtin_ctzll(counts))];
    return sum;
}

int exact_calls_visit_task(const struct exact_engine *engine, size_t task_number,
                           exact_tree_visitor *visit, void *context, tly_error *error)
{
    struct arena_task *task = &engine->arena->tasks[task_number + 1];
    if (!task->tree_offset || !(engine->options.keeps_call_graph || engine->options.sample_period))
        return 0;
    lock_tree(engine, task);
    struct checked_tree tree = check_tree(engine, task);
    AUTO_FREE struct exact_node *nodes = calloc(tree.count + 1, sizeof *nodes);
    AUTO_FREE uint64_t *costs = calloc(tree.count + 1, tree.column_count * sizeof *costs);
    uint64_t carried[MOST_ENGINE_COUNTS] = {0};
    for (size_t number = 0; nodes && costs && number < tree.count; number++)
        nodes[number] =
            read_node(engine, &tree, number, costs + number * tree.column_count, carried);
    task_unlock_tree(task);
    if (!nodes || !costs)
        return FAIL_MEMORY(error);
    char command[sizeof task->command + 1] = "";
    memcpy(command, task->command, sizeof task->command);
    const struct exact_tree read = {task->pid,
                                    task->tid,
                                    command,
                                    task->image,
                                    nodes,
                                    tree.count,
                                    engine->options.recorded_events};
    return tree.count ? visit(context, &read, error) : 0;
}

void exact_calls_release(const struct exact_engine *engine, struct arena_task *task)
{
    struct checked_tree tree = check_tree(engine, task);
    if (tree.count)
        arena_release(tree.shared->nodes, tree.count * tree.node_size);
    task->tree_offset = 0;
}
