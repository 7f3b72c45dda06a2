#include "translator/instruments/call_tree.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/emit_calls.h"
#include "translator/core/tasks.h"
#include "translator/runtime/arena.h"

enum {
    FEWEST_BUCKETS = 1 << 10,
    MAX_PATHS = 1 << 18,
    PRIVATE_BYTES = 1 << 30,
    /* Shares of a tree's capacity. Each kept path may also get a NODE_MERGED. */
    KEPT_SHARE = 8,
    RESERVE_SHARE = 16,
    SITE_SIXTEENTHS = 7, /* for what merged paths had by site, and then only by callee */
    CALLEE_SIXTEENTHS = 9,
    /* A harness's own paths may be most of a tree, but a gate explains those of its benchmarks. */
    BENCHMARK_RANKS = 16,
};

static struct call_node end_of_chain;

static size_t event_count, column_count;
static uint32_t node_size;

void trees_start(void)
{
    event_count = recorded_count(arena->recorded_events);
    column_count = call_column_count(arena->recorded_events, arena->may_pause);
    node_size = call_node_size(column_count);
}

static struct call_node *node_at(const struct tree *tree, size_t number)
{
    return (struct call_node *)(tree->shared->nodes + number * node_size);
}

static uint32_t number_of(const struct tree *tree, const struct call_node *node)
{
    return (uint32_t)((const uint8_t *)node - tree->shared->nodes) / node_size;
}

static size_t size_of(const struct call_tree *shared)
{
    return sizeof *shared + shared->node_count * node_size;
}

struct call_node *tree_root(const struct tree *tree)
{
    return node_at(tree, 0);
}

struct call_node *tree_parent(const struct tree *tree, const struct call_node *node)
{
    return node_at(tree, node->parent);
}

static struct call_node **bucket_of(const struct tree *tree, uint64_t key)
{
    return &tree->buckets[key / sizeof *tree->buckets & (tree->bucket_count - 1)];
}

static void set_bucket_count(struct tree *tree, size_t count)
{
    free(tree->buckets);
    tree->buckets = calloc(count, sizeof *tree->buckets);
    tree->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        tree->buckets[i] = &end_of_chain;
    for (size_t number = 0; number < tree->shared->node_count; number++) {
        struct call_node *node = node_at(tree, number);
        node->next = EXCHANGE(*bucket_of(tree, node->key), node);
    }
}

struct call_node *tree_find(const struct tree *tree, uint64_t key)
{
    struct call_node *node = *bucket_of(tree, key);
    while (node && node->key != key)
        node = node->next;
    return node;
}

static bool is_path(const struct call_node *node)
{
    return node->kind < NODE_MERGED_SELF;
}

struct call_node *tree_add(struct tree *tree, const struct call_node *parent,
                           const struct call_node *described)
{
    uint32_t number = tree->shared->node_count;
    if (number == tree->capacity)
        stop_program("its call paths are deeper than an exact profile has room for");
    if (number * 2 > tree->bucket_count)
        set_bucket_count(tree, tree->bucket_count * 4);
    struct call_node *node = node_at(tree, number);
    *node = *described;
    node->parent = parent ? number_of(tree, parent) : 0;
    node->depth = parent ? MIN(parent->depth + 1, UINT16_MAX) : 0;
    node->target = described->target ?: node;
    node->next = EXCHANGE(*bucket_of(tree, node->key), node);
    tree->path_count += is_path(node);
    atomic_store_explicit(&tree->shared->node_count, number + 1, memory_order_release);
    return node;
}

static void begin(struct tree *tree, struct call_tree *shared, size_t size, uint32_t cursor_offset)
{
    *shared =
        (struct call_tree){.cursor_offset = cursor_offset, .address = (uint64_t)shared->nodes};
    *tree = (struct tree){shared, .capacity = (size - sizeof *shared) / node_size};
    set_bucket_count(tree, FEWEST_BUCKETS);
    tree_add(tree, NULL, &(struct call_node){.key = 1, .kind = NODE_ROOT});
}

/* A thread may have left its TLS in the slab. */
static void begin_in_slab(struct tree *tree, uint32_t cursor_offset)
{
    struct thread_slab *slab = arena_slab(arena, slab_take());
    memset(slab->tls, 0, sizeof slab->tls);
    begin(tree, (struct call_tree *)slab, offsetof(struct thread_slab, has_run), cursor_offset);
}

static void give_to(struct tree *tree, struct arena_task *task)
{
    tree->task = task;
    task->tree_offset = (char *)tree->shared - (char *)arena;
}

void tree_open(struct tree *tree, struct arena_task *task, uint32_t cursor_offset)
{
    begin_in_slab(tree, cursor_offset);
    give_to(tree, task);
}

void tree_open_private(struct tree *tree)
{
    begin(tree, reserve(PRIVATE_BYTES), PRIVATE_BYTES, 0);
}

void tree_close(struct tree *tree)
{
    free(tree->buckets);
    *tree = (struct tree){0};
}

void tree_retire(struct arena_task *task)
{
    struct call_tree *shared = (struct call_tree *)((char *)arena + task->tree_offset);
    const struct call_cursor *cursor =
        (const void *)((const char *)arena_slab(arena, task->thread_slab) + shared->cursor_offset);
    uint64_t place = (uint64_t)cursor->node - shared->address;
    task_lock_tree(task);
    for (size_t i = 0; i < pending_count(arena->recorded_events); i++)
        if (place < size_of(shared) - sizeof *shared)
            ((struct call_node *)(shared->nodes + place))->columns[1 + i] += cursor->pending[i];
    shared->cursor_offset = 0;
    uint64_t offset = extract_take(size_of(shared));
    memcpy((char *)arena + offset, shared, size_of(shared));
    task->tree_offset = offset;
    task_unlock_tree(task);
    slab_free(shared, size_of(shared));
}

static struct call_node *add_copy(struct tree *to, const struct call_node *parent,
                                  const struct call_node *node, struct call_node *target)
{
    struct call_node described = *node;
    described.target = target;
    return tree_add(to, parent, &described);
}

struct call_node *tree_import(struct tree *to, const struct tree *from,
                              const struct call_node *node)
{
    static ARRAY(const struct call_node *) missing;
    struct call_node *found;
    for (missing.count = 0; !(found = tree_find(to, node->key)); node = tree_parent(from, node))
        CHECKED_PUSH(&missing, node);
    for (found = found->target; missing.count;)
        found = add_copy(to, found, missing.items[--missing.count], NULL);
    return found;
}

struct call_node *tree_root_of(struct tree *tree, uint64_t account)
{
    struct call_node described = {mix_bits(account), .site = account, .kind = NODE_ROOT};
    return account ? tree_find(tree, described.key) ?: tree_add(tree, tree_root(tree), &described)
                   : tree_root(tree);
}

/* A key is linear in its parent's, so the new one follows from the difference of those. */
struct call_node *tree_reroot(struct tree *tree, struct call_node *node, uint64_t account)
{
    static ARRAY(const struct call_node *) path;
    for (path.count = 0; node->kind != NODE_ROOT; node = tree_parent(tree, node))
        CHECKED_PUSH(&path, node);
    struct call_node *found = tree_root_of(tree, account);
    while (path.count) {
        struct call_node described = *path.items[--path.count];
        described.key += (found->key - node_at(tree, described.parent)->key) * CALL_KEY_FACTOR;
        described.target = NULL;
        found = (tree_find(tree, described.key) ?: tree_add(tree, found, &described))->target;
    }
    return found;
}

void tree_forget_callees(struct tree *tree, uint64_t start, uint64_t end)
{
    for (size_t number = 0; number < tree->shared->node_count; number++) {
        struct call_node *node = node_at(tree, number);
        if (is_path(node) && location_address(node->callee) - start < end - start)
            node->key += 1ULL << 40; /* which keeps it in its bucket */
    }
}

bool tree_is_full(const struct tree *tree)
{
    return tree->path_count >= MAX_PATHS ||
           tree->shared->node_count >= tree->capacity - tree->capacity / RESERVE_SHARE;
}

/* Pruning */

struct pruning {
    struct tree *tree;
    const struct tree *full;
    uint64_t *inclusive;       /* by node, and then by column */
    struct call_node **copies; /* by node. NULL for one that is dropped. */
    bool *is_in_benchmark;     /* by node */
};

static void add_columns(uint64_t *sums, const uint64_t *columns)
{
    for (size_t i = 0; i < column_count; i++)
        sums[i] += columns[i];
}

/* The number of calls is no cost. */
static void add_costs(uint64_t *sums, const uint64_t *columns)
{
    for (size_t i = 1; i < column_count; i++)
        sums[i] += i == 1 + event_count ? 0 : columns[i];
}

static uint64_t *inclusive_of(const struct pruning *pruning, size_t number)
{
    return pruning->inclusive + number * column_count;
}

/* Sorts nodes by the logarithm of their inclusive cost, so a parent never ranks below its child. */
static unsigned rank_of(const struct pruning *pruning, size_t number)
{
    uint64_t cost = 0;
    for (size_t i = 0; i < event_count; i++)
        cost += inclusive_of(pruning, number)[1 + i];
    unsigned bonus = pruning->is_in_benchmark[number] ? BENCHMARK_RANKS : 0;
    return cost ? MIN(64 - __builtin_clzll(cost) + bonus, 64) : 0;
}

static unsigned lowest_kept_rank(const struct pruning *pruning)
{
    size_t counts[65] = {0}, kept = 0;
    for (size_t number = pruning->full->shared->node_count; --number;) {
        const struct call_node *node = node_at(pruning->full, number);
        if (!is_path(node))
            continue;
        add_costs(inclusive_of(pruning, number), node->columns);
        add_costs(inclusive_of(pruning, node->parent), inclusive_of(pruning, number));
        counts[rank_of(pruning, number)]++;
    }
    unsigned rank = LENGTH_OF(counts);
    while (rank > 1 && (kept += counts[rank - 1]) <= pruning->tree->capacity / KEPT_SHARE)
        rank--;
    return rank;
}

/* As room runs out, first the site is dropped, and then the callee too. */
static uint64_t *merged_columns(struct tree *tree, uint64_t site, uint64_t callee,
                                enum call_node_kind kind)
{
    struct call_node described = {.site = site, .callee = callee, .kind = kind};
    described.key = (mix_bits(site) + callee) * CALL_KEY_FACTOR + kind;
    struct call_node *found = tree_find(tree, described.key);
    size_t room = tree->capacity / 16 * (site ? SITE_SIXTEENTHS : CALLEE_SIXTEENTHS);
    if (!found && (site || callee) && tree->shared->node_count - tree->path_count >= room)
        return merged_columns(tree, 0, site ? callee : 0, kind);
    return (found ?: tree_add(tree, NULL, &described))->columns;
}

static void merge(const struct pruning *pruning, size_t number)
{
    struct tree *tree = pruning->tree;
    const struct call_node *node = node_at(pruning->full, number);
    const struct call_node *parent = pruning->copies[node->parent];
    if (node->kind == NODE_JUMP_BACK)
        return;
    if (parent) {
        struct call_node described = {call_key(parent, NODE_MERGED, 0), .kind = NODE_MERGED};
        add_costs((tree_find(tree, described.key) ?: tree_add(tree, parent, &described))->columns,
                  inclusive_of(pruning, number));
    }
    if (node->kind != NODE_MERGED)
        add_columns(merged_columns(tree, node->site, node->callee, NODE_MERGED_SELF),
                    node->columns);
    if (node->is_outermost)
        add_costs(merged_columns(tree, node->site, node->callee, NODE_MERGED_TOTAL),
                  inclusive_of(pruning, number));
}

static void copy_or_merge(const struct pruning *pruning, size_t number, unsigned lowest_rank)
{
    const struct call_node *node = node_at(pruning->full, number);
    const struct call_node *parent = pruning->copies[node->parent];
    struct call_node *copy = NULL;
    if (!is_path(node) || (parent && node->kind == NODE_MERGED))
        copy = tree_find(pruning->tree, node->key) ?: add_copy(pruning->tree, parent, node, NULL);
    else if (parent && node->kind == NODE_RECURSION &&
             pruning->tree->path_count < pruning->tree->capacity / KEPT_SHARE * 2)
        copy = add_copy(pruning->tree, parent, node,
                        pruning->copies[number_of(pruning->full, node->target)]);
    else if (node->kind == NODE_ROOT || rank_of(pruning, number) >= lowest_rank)
        copy = add_copy(pruning->tree, parent, node, NULL);
    if ((pruning->copies[number] = copy))
        add_columns(copy->columns, node->columns);
    else
        merge(pruning, number);
}

void tree_prune(struct tree *tree, const struct tree *full)
{
    size_t count = full->shared->node_count;
    begin_in_slab(tree, full->shared->cursor_offset);
    set_bucket_count(tree, full->bucket_count);
    struct pruning pruning = {tree, full, calloc(count * column_count, sizeof(uint64_t)),
                              calloc(count, sizeof(struct call_node *)), calloc(count, 1)};
    task_lock_tree(full->task);
    for (size_t number = 1; number < count; number++) {
        const struct call_node *node = node_at(full, number);
        pruning.is_in_benchmark[number] =
            node->kind == NODE_ROOT || pruning.is_in_benchmark[node->parent];
    }
    unsigned lowest_rank = lowest_kept_rank(&pruning);
    pruning.copies[0] = tree_root(tree);
    add_columns(tree_root(tree)->columns, tree_root(full)->columns);
    for (size_t number = 1; number < count; number++)
        copy_or_merge(&pruning, number, lowest_rank);
    give_to(tree, full->task);
    task_unlock_tree(full->task);
    free(pruning.inclusive);
    free(pruning.copies);
    free(pruning.is_in_benchmark);
}

void tree_discard(struct tree *full)
{
    slab_free(full->shared, size_of(full->shared));
    tree_close(full);
}
