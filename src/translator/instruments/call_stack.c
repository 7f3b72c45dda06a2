#include "translator/instruments/call_stack.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/instruments/functions.h"
#include "translator/runtime/arena.h"

enum {
    FIRST_CAPACITY = 21, /* frames, in 512 bytes: there may be a million coroutines */
    /* Past either of these, recursion is folded. */
    MAX_RECURSIVE_DEPTH = 200,
    MAX_RECURSIVE_PATHS = 1 << 15,
};

static struct call_stack *all_stacks, *free_stacks;

static struct call_stack *new_stack(void)
{
    struct call_stack *stack = calloc(1, sizeof *stack);
    *stack = (struct call_stack){.frames = calloc(FIRST_CAPACITY, sizeof *stack->frames),
                                 .capacity = FIRST_CAPACITY,
                                 .next = all_stacks};
    return all_stacks = stack;
}

struct call_stack *call_stack_create(struct tree *tree)
{
    struct call_stack *stack =
        free_stacks ? EXCHANGE(free_stacks, free_stacks->next_free) : new_stack();
    stack->tree = tree;
    stack->node = tree_root(tree);
    stack->depth = stack->account = 0;
    stack->frames[0] = (struct call_frame){.stack_pointer = UINT64_MAX};
    return stack;
}

void call_stack_free(struct call_stack *stack)
{
    if (!stack)
        return;
    stack->tree = NULL;
    stack->next_free = EXCHANGE(free_stacks, stack);
}

/* Translated code needs room for one frame above the top. */
void call_stack_push(struct call_stack *stack, struct call_frame frame)
{
    if (stack->depth + 2 >= stack->capacity) {
        stack->capacity *= 2;
        stack->frames = reallocarray(stack->frames, stack->capacity, sizeof frame);
    }
    stack->frames[++stack->depth] = frame;
}

static void move_nodes(struct call_stack *stack, const struct tree *from, struct tree *to)
{
    for (size_t i = 1; i <= stack->depth; i++)
        stack->frames[i].caller = tree_import(to, from, stack->frames[i].caller);
    stack->node = tree_import(to, from, stack->node);
    stack->tree = to;
}

void call_stack_move(struct call_stack *stack, struct tree *tree)
{
    if (stack->tree != tree)
        move_nodes(stack, stack->tree, tree);
}

void call_stack_set_account(struct call_stack *stack, uint64_t account)
{
    for (size_t i = 1; i <= stack->depth; i++)
        stack->frames[i].caller = tree_reroot(stack->tree, stack->frames[i].caller, account);
    stack->node = tree_reroot(stack->tree, stack->node, account);
    stack->account = account;
}

struct call_stack *call_stack_copy(const struct call_stack *original, struct tree *tree)
{
    struct call_stack *copy = call_stack_create(tree);
    for (size_t i = 1; i <= original->depth; i++)
        call_stack_push(copy, original->frames[i]);
    copy->node = original->node;
    copy->account = original->account;
    move_nodes(copy, original->tree, tree);
    return copy;
}

void call_stacks_move_all(const struct tree *owner, const struct tree *from, struct tree *to)
{
    for (struct call_stack *stack = all_stacks; stack; stack = stack->next)
        if (stack->tree == owner)
            move_nodes(stack, from, to);
}

uint64_t call_site_key(uint64_t site)
{
    return mix_bits(site + 1);
}

static bool is_of(const struct call_node *node, const struct function *function)
{
    uint64_t tag = node->callee - location_address(node->callee);
    if (function->role == ROLE_COLD_PART)
        return node->kind != NODE_ROOT;
    return node->kind != NODE_ROOT &&
           (function->is_known ? node->callee == (function->tag | function->start)
                               : node->has_no_bounds && tag == function->tag);
}

/* The node that a jump into the middle of the function goes back to, or NULL. */
static struct call_node *jumped_back_to(const struct call_stack *stack,
                                        const struct function *function)
{
    struct call_node *node = stack->node;
    while (!is_of(node, function) && node->kind == NODE_TAIL_CALL)
        node = tree_parent(stack->tree, node);
    return is_of(node, function) ? node : NULL;
}

/* Folding a call into an ancestor must leave the same set of functions on the path, so that each
 * one's inclusive cost stays exact. So it goes no higher than the last function that was new. */
static void fold_recursion(const struct call_stack *stack, struct call_node *described)
{
    bool is_repeat = described->kind == NODE_TAIL_CALL && stack->node->callee == described->callee;
    bool may_fold = is_repeat || stack->node->depth >= MAX_RECURSIVE_DEPTH ||
                    stack->tree->path_count >= MAX_RECURSIVE_PATHS;
    struct call_node *node = stack->node;
    for (; node->kind != NODE_ROOT && node->callee != described->callee;
         node = tree_parent(stack->tree, node))
        may_fold &= !node->is_outermost;
    described->is_outermost = node->kind == NODE_ROOT;
    if (may_fold && !described->is_outermost) {
        described->kind = NODE_RECURSION;
        described->target = node;
    }
}

/* A stub stays a leaf: what it jumps to is called from where the stub was. */
static void pass_through_stub(struct call_stack *stack, struct call_node *described)
{
    const struct call_node *stub = stack->node;
    if (described->kind != NODE_TAIL_CALL || stub->role != ROLE_STUB)
        return;
    described->site = stub->site;
    described->kind = stub->kind;
    stack->node = tree_parent(stack->tree, stub);
}

static struct call_node *follow(struct call_stack *stack, uint64_t site, uint64_t target,
                                enum call_node_kind kind)
{
    uint64_t key = call_key(stack->node, call_site_key(site), target);
    struct call_node *edge = tree_find(stack->tree, key);
    if (!edge) {
        struct function function = function_at(target);
        struct call_node described = {key,
                                      .site = site,
                                      .callee = function.tag |
                                                (function.is_known ? function.start : target),
                                      .kind = kind,
                                      .has_no_bounds = !function.is_known,
                                      .role = function.role};
        if (function.role == ROLE_COLD_PART ||
            (kind == NODE_TAIL_CALL && (!function.is_known || target != function.start)))
            described.target = jumped_back_to(stack, &function);
        if (described.target) {
            described.kind = NODE_JUMP_BACK;
        } else {
            pass_through_stub(stack, &described);
            fold_recursion(stack, &described);
        }
        edge = tree_add(stack->tree, stack->node, &described);
    }
    stack->node = edge->target;
    return edge;
}

struct call_node *call_stack_call(struct call_stack *stack, uint64_t site, uint64_t target,
                                  struct call_frame frame)
{
    frame.caller = stack->node;
    call_stack_push(stack, frame);
    return follow(stack, site, target, NODE_CALL);
}

struct call_node *call_stack_jump(struct call_stack *stack, uint64_t site, uint64_t target)
{
    return follow(stack, site, target, NODE_TAIL_CALL);
}

static size_t depth_at(const struct call_stack *stack, uint64_t stack_pointer)
{
    size_t depth = stack->depth;
    while (stack->frames[depth].stack_pointer <= stack_pointer)
        depth--;
    return depth;
}

static struct call_node *node_at_depth(const struct call_stack *stack, size_t depth)
{
    return depth == stack->depth ? stack->node : stack->frames[depth + 1].caller;
}

void call_stack_unwind(struct call_stack *stack, uint64_t stack_pointer)
{
    size_t depth = depth_at(stack, stack_pointer);
    stack->node = node_at_depth(stack, depth);
    stack->depth = depth;
}

bool call_stack_unwinds_to(const struct call_stack *stack, uint64_t stack_pointer, uint64_t address)
{
    struct call_stack unwound = *stack;
    call_stack_unwind(&unwound, stack_pointer);
    struct function function = function_at(address);
    /* A landing pad may lie in a cold part that has no symbol to tell of that. */
    return jumped_back_to(&unwound, &function) ||
           (unwound.depth < stack->depth &&
            stack->frames[unwound.depth + 1].stack_pointer == stack_pointer);
}

void call_stack_arrive(struct call_stack *stack, uint64_t address)
{
    struct function function = function_at(address);
    struct call_node *earlier = jumped_back_to(stack, &function);
    if (earlier)
        stack->node = earlier;
    else
        call_stack_jump(stack, 0, address);
}
