/* Attributing the recorded events to paths of calls. Blocks add their weights to the thread's
 * pending costs, and each call, return or jump to another function moves those into the node that
 * it leaves. This file has what translated code leaves to the translator.
 *
 * A signal handler begins a path of its own, and so does a coroutine. */
#include "translator/instruments/call_graph.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/call_stack.h"
#include "translator/instruments/counting.h"
#include "translator/instruments/functions.h"
#include "translator/instruments/stacks.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

/* In place of a frame's return address. The last two mark where a signal came. */
enum {
    RETURNS_ELSEWHERE, /* not to the caller's function, so the return must leave the cache */
    INTERRUPTED,
    INTERRUPTED_IN_SWITCH,
};

enum {
    MOST_PUSHED_BY_STUB = 32 /* bytes */
};

struct graph {
    struct tree tree;
    struct call_stack *stack;
    struct call_node *held;
    uint64_t account; /* see exact/account.h */
    /* A load of the stack pointer takes effect at the next branch out of its function. */
    bool is_switching;
    struct stack_switch change, interrupted_change;
    struct graph *next;
};

struct thread_graph {
    struct call_state state;
    struct graph *graph;
};

static uint32_t tls_graph;
static size_t event_count;   /* that blocks add to; samples come another way */
static size_t pending_costs; /* those, and then the amounts of work */
static struct graph *all_graphs;
static struct tree holding; /* for the stacks of threads that have ended, and across a fork */
static struct parked_stacks parked;
static struct call_stack *inherited; /* by the child that is being made */

static bool start(void)
{
    trees_start();
    tls_graph = tls_allocate(sizeof(struct thread_graph));
    bool has_costs = arena->keeps_call_graph && !arena->sample_period;
    event_count = has_costs ? recorded_place(arena->recorded_events, ENGINE_COUNTS) : 0;
    pending_costs = has_costs ? pending_count(arena->recorded_events) : 0;
    return (arena->keeps_call_graph || arena->sample_period || arena_wants_charges(arena)) &&
           !program_is_ignored;
}

static struct thread_graph *own_of(const struct thread *thread)
{
    return tls_at(thread, tls_graph);
}

/* Takes the thread's place over from translated code, and makes room for one more path. */
static struct graph *take_over(struct thread *thread)
{
    struct call_state *state = &own_of(thread)->state;
    struct graph *graph = own_of(thread)->graph;
    graph->stack->node = state->cursor.node;
    if (!graph->is_switching)
        graph->stack->depth = state->top - graph->stack->frames;
    for (size_t i = 0; i < pending_costs; i++)
        state->cursor.node->columns[1 + i] += EXCHANGE(state->cursor.pending[i], 0);
    if (tree_is_full(&graph->tree)) {
        INSTRUMENTS_CALL(catch_up, thread);
        struct tree full = graph->tree;
        tree_prune(&graph->tree, &full);
        call_stacks_move_all(&graph->tree, &full, &graph->tree);
        graph->held = tree_import(&graph->tree, &full, graph->held);
        tree_discard(&full);
    }
    return graph;
}

/* During a switch, the frame and the limit make every transition leave the cache. */
static void hand_back(const struct thread *thread)
{
    static struct call_frame no_frame;
    struct call_state *state = &own_of(thread)->state;
    const struct graph *graph = own_of(thread)->graph;
    struct call_stack *stack = graph->stack;
    if (stack->account != graph->account)
        call_stack_set_account(stack, graph->account);
    state->cursor.node = stack->node;
    state->top = graph->is_switching ? &no_frame : stack->frames + stack->depth;
    state->limit = graph->is_switching ? NULL : stack->frames + stack->capacity - 1;
    state->buckets = graph->tree.buckets;
    state->bucket_mask = (graph->tree.bucket_count - 1) * sizeof *state->buckets;
}

static struct tree *holding_tree(void)
{
    if (!holding.shared)
        tree_open_private(&holding);
    return &holding;
}

/* Switching stacks */

static void stack_switched(struct thread *thread)
{
    struct graph *graph = own_of(thread)->graph;
    const struct stack_switch *change = stacks_last_switch(thread);
    const struct call_frame *top = own_of(thread)->state.top;
    if (!arena->keeps_call_graph ||
        (!graph->is_switching && top != graph->stack->frames &&
         stacks_stay_below(change, top->stack_pointer) && change->to.pointer < top->stack_pointer))
        return;
    HOLD_IMAGE_LOCK;
    take_over(thread);
    if (EXCHANGE(graph->is_switching, true))
        graph->change.to = change->to;
    else
        graph->change = *change;
    hand_back(thread);
}

static void leave_signal_stack(const struct thread *thread, struct call_stack *stack)
{
    while (stack->depth &&
           is_on_signal_stack(thread, stack->frames[stack->depth].stack_pointer - 1))
        stack->node = stack->frames[stack->depth--].caller;
}

static void replace_stack(struct graph *graph, struct call_stack *next)
{
    struct call_stack *left = EXCHANGE(graph->stack, next);
    const struct stack_place *place = &graph->change.from;
    uint64_t frame = left->depth ? left->frames[1].stack_pointer : place->pointer + sizeof frame;
    call_stack_free((struct call_stack *)stacks_park(&parked, place, frame, (uint64_t)left));
}

static bool is_same_stack(const struct graph *graph)
{
    const struct call_stack *stack = graph->stack;
    return stacks_stay_below(&graph->change, (stack->depth ? stack->frames[1].stack_pointer
                                                           : graph->change.from.pointer) +
                                                 RED_ZONE_BYTES);
}

/* A call on another stack goes on from the caller's path, unless a goroutine has given way. */
static void switch_to_call(struct graph *graph)
{
    if (is_same_stack(graph)) {
        call_stack_unwind(graph->stack, graph->change.to.pointer);
        return;
    }
    struct call_stack *next = call_stack_create(&graph->tree);
    if (!graph->change.suspends) {
        next->node = graph->stack->node;
        next->account = graph->stack->account;
    }
    replace_stack(graph, next);
}

static void switch_to_address(const struct thread *thread, struct graph *graph)
{
    uint64_t pointer = thread->registers[REGISTER_SP], address = thread->registers[REGISTER_PC];
    if (graph->change.from.is_signal_stack && !graph->change.to.is_signal_stack)
        leave_signal_stack(thread, graph->stack);
    if (is_same_stack(graph) && call_stack_unwinds_to(graph->stack, pointer, address))
        return;
    int64_t distance;
    struct call_stack *next = (void *)stacks_resume(&parked, &graph->change.to, &distance);
    for (size_t i = 1; next && distance && i <= next->depth; i++)
        next->frames[i].stack_pointer += distance;
    if (next && !call_stack_unwinds_to(next, pointer, address))
        call_stack_free(TAKE(next));
    if (next)
        call_stack_move(next, &graph->tree);
    replace_stack(graph, next ?: call_stack_create(&graph->tree));
}

/* Transitions */

static const void *go_on(struct thread *thread, const struct exit *exit)
{
    return exit->is_indirect ? dispatch_indirect(thread, exit) : dispatch_address(thread);
}

static bool ends_function(uint64_t site, uint64_t return_address)
{
    struct function caller = function_at(location_address(site));
    return caller.is_known && return_address == caller.end;
}

static void follow_call(struct thread *thread, const struct exit *exit)
{
    uint64_t return_address = registers_return_address(thread);
    HOLD_IMAGE_LOCK;
    struct graph *graph = take_over(thread);
    if (EXCHANGE(graph->is_switching, false))
        switch_to_call(graph);
    uint64_t site = own_of(thread)->state.site;
    struct call_frame frame = {registers_frame(thread), ends_function(site, return_address)
                                                            ? RETURNS_ELSEWHERE
                                                            : return_address};
    call_stack_call(graph->stack, site, thread->registers[REGISTER_PC], frame)->columns[0] +=
        exit->version == VERSION_COUNTED;
    hand_back(thread);
}

static void follow_jump(struct thread *thread, const struct exit *exit, bool is_return)
{
    HOLD_IMAGE_LOCK;
    struct graph *graph = take_over(thread);
    uint64_t pointer = thread->registers[REGISTER_SP], address = thread->registers[REGISTER_PC];
    bool was_switching = EXCHANGE(graph->is_switching, false);
    if (was_switching)
        switch_to_address(thread, graph);
    struct call_stack *stack = graph->stack;
    if (was_switching || is_return || pointer >= stack->frames[stack->depth].stack_pointer) {
        call_stack_unwind(stack, pointer);
        call_stack_arrive(stack, address);
    } else {
        /* A stub that has pushed arguments is jumping to the loader, to have its symbol bound. */
        uint64_t pushed = stack->frames[stack->depth].stack_pointer - registers_frame(thread);
        bool binds = stack->node->role == ROLE_STUB && pushed && pushed <= MOST_PUSHED_BY_STUB;
        call_stack_jump(stack, own_of(thread)->state.site, address)->columns[0] +=
            exit->version == VERSION_COUNTED;
        if (binds)
            stack->node->role = ROLE_STUB;
    }
    hand_back(thread);
}

static const void *on_call(struct thread *thread, const struct exit *exit)
{
    follow_call(thread, exit);
    return go_on(thread, exit);
}

static const void *on_jump(struct thread *thread, const struct exit *exit)
{
    follow_jump(thread, exit, false);
    return go_on(thread, exit);
}

static const void *on_return(struct thread *thread, const struct exit *exit)
{
    follow_jump(thread, exit, true);
    return go_on(thread, exit);
}

void call_graph_add_samples(struct thread *thread, uint64_t address, size_t column, int count)
{
    struct graph *graph = take_over(thread);
    struct call_node *node = graph->stack->node;
    struct call_node described = {.callee = function_at(address).tag | address,
                                  .kind = NODE_SAMPLE};
    described.key = call_key(node, NODE_SAMPLE, described.callee);
    (tree_find(&graph->tree, described.key) ?: tree_add(&graph->tree, node, &described))
        ->columns[1 + column] += count;
    hand_back(thread);
}

void call_graph_set_account(struct thread *thread, uint64_t account)
{
    struct graph *graph = take_over(thread);
    if (EXCHANGE(graph->account, account) != account)
        graph->held = tree_reroot(&graph->tree, graph->held, account);
    hand_back(thread);
}

void call_graph_count_current_call(struct thread *thread)
{
    own_of(thread)->state.cursor.node->columns[0]++;
}

uint32_t call_graph_pending_offset(int count)
{
    return tls_graph + offsetof(struct call_cursor, pending) +
           recorded_place(arena->recorded_events, count) * sizeof(uint64_t);
}

uint32_t call_graph_node_offset(void)
{
    return tls_graph + offsetof(struct call_cursor, node);
}

struct call_node **call_graph_held_node(const struct thread *thread)
{
    return &own_of(thread)->graph->held;
}

/* Translating */

static bool begins_block(const struct translation *translation,
                         const struct instruction *instruction)
{
    (void)translation;
    return arena->keeps_call_graph &&
           function_at(instruction->address).start == instruction->address;
}

/* All code with no file counts as one function, but for the places that are called. */
static bool watches_edge(const struct translation *translation, uint64_t target)
{
    if (!arena->keeps_call_graph)
        return false;
    struct function from = function_at(translation->address);
    /* A Go function starts over once its stack has grown, and that is not another call. */
    if ((target > from.start || (target == from.start && program_has_go)) && target < from.end)
        return false;
    struct function to = function_at(target);
    return from.is_known || to.is_known || from.tag != to.tag;
}

static bool moves_pending(enum instruction_kind kind)
{
    return kind == KIND_CALL || is_indirect(kind);
}

/* What the block's first `done` instructions weigh, with those before them in its trace that no
 * transition has accounted for. */
static struct weights unaccounted(const struct cache *cache, const struct block *block, size_t done)
{
    struct weights sum = {0};
    for (;; done = block->step_count) {
        struct weights weights = recorded_weights(counting_weights(cache, block, 0, done));
        for (size_t i = 0; i < event_count; i++)
            sum.of[i] += weights.of[i];
        if (block->role != BLOCK_TRACE_REST)
            return sum;
        block--;
        if (moves_pending(block_steps(cache, block)[block->step_count - 1].kind))
            return sum;
    }
}

static void count(const struct translation *translation, struct insertion *at)
{
    if (translation->source.version != VERSION_COUNTED ||
        (translation->continues_trace && moves_pending(translation_last(translation)->info.kind)))
        return;
    struct weights weights =
        unaccounted(translation->source.cache, translation->block, translation->count);
    for (size_t i = 0; i < event_count; i++)
        if (weights.of[i])
            emit_add(at, tls_graph + offsetof(struct call_cursor, pending) + i * sizeof(uint64_t),
                     weights.of[i]);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    struct weights ran = unaccounted(thread->cache, block, done);
    struct weights whole = unaccounted(thread->cache, block, block->step_count);
    for (size_t i = 0; block->version == VERSION_COUNTED && i < event_count; i++)
        own_of(thread)->state.cursor.pending[i] += ran.of[i] - (was_counted ? whole.of[i] : 0);
}

static void branch(struct translation *translation, const struct instruction *instruction,
                   uint64_t target)
{
    enum instruction_kind kind = instruction->info.kind;
    if (!arena->keeps_call_graph || (!moves_pending(kind) && !watches_edge(translation, target)))
        return;
    bool is_counted = translation->source.version == VERSION_COUNTED;
    struct weights weights =
        unaccounted(translation->source.cache, translation->block, translation->count);
    struct function function = function_at(instruction->address);
    struct call_transition call = {
        tls_graph,
        pending_costs,
        translation->continues_trace && is_counted ? weights.of : NULL,
        .is_call = is_call(kind),
        .is_counted = is_counted,
        .site = function.tag | instruction->address,
        .target = target,
    };
    call.site_key = call_site_key(call.site);
    call.always_exits = call.is_call && ends_function(call.site, translation->end);
    call.handler = call.is_call ? on_call : kind == KIND_RETURN ? on_return : on_jump;
    if (kind == KIND_INDIRECT_JUMP && !branch_pointer(instruction)) {
        call.start = function.start;
        call.end = function.end;
    }
    (kind == KIND_RETURN ? emit_return_transition : emit_call_transition)(translation, &call);
}

/* The call that begins a --function is made from uncounted code. */
static void block(struct translation *translation)
{
    if (arena->keeps_call_graph && translation->source.version == VERSION_UNCOUNTED &&
        triggers_at(translation->address) & ACTION_FUNCTION)
        emit_count_current_call(translation, tls_graph);
}

static void mapped(const struct mapping *mapping)
{
    functions_add(mapping);
}

static bool is_running(const struct graph *graph)
{
    return graph->tree.task && graph->tree.task->state == TASK_OPEN;
}

static void unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    if (!is_for_good || !functions_forget(start, end))
        return;
    for (struct graph *graph = all_graphs; graph; graph = graph->next)
        if (is_running(graph))
            tree_forget_callees(&graph->tree, start, end);
}

/* Signals */

static void signal_entered(struct thread *thread)
{
    struct graph *graph = take_over(thread);
    struct call_stack *stack = graph->stack;
    uint64_t frame = registers_frame(thread);
    bool was_switching = EXCHANGE(graph->is_switching, false);
    if (was_switching)
        graph->interrupted_change = graph->change;
    /* The first frame lies above the kernel's, so that only sigreturn or longjmp passes it. */
    call_stack_push(stack, (struct call_frame){
                               frame + sizeof(mcontext_t),
                               was_switching ? INTERRUPTED_IN_SWITCH : INTERRUPTED,
                               EXCHANGE(stack->node, tree_root_of(&graph->tree, graph->account))});
    call_stack_call(stack, 0, thread->registers[REGISTER_PC],
                    (struct call_frame){frame, RETURNS_ELSEWHERE})
        ->columns[0] += instruments_version(thread) == VERSION_COUNTED;
    hand_back(thread);
}

static void signal_returned(struct thread *thread)
{
    struct graph *graph = take_over(thread);
    struct call_stack *stack = graph->stack;
    size_t depth = stack->depth;
    while (depth && stack->frames[depth].return_address != INTERRUPTED &&
           stack->frames[depth].return_address != INTERRUPTED_IN_SWITCH)
        depth--;
    if (depth) {
        stack->node = stack->frames[depth].caller;
        stack->depth = depth - 1;
        graph->is_switching = stack->frames[depth].return_address == INTERRUPTED_IN_SWITCH;
        graph->change = graph->interrupted_change;
    }
    call_stack_arrive(stack, thread->registers[REGISTER_PC]);
    hand_back(thread);
}

static void on_signal(struct thread *thread, bool is_entry)
{
    if (arena->keeps_call_graph)
        (is_entry ? signal_entered : signal_returned)(thread);
}

/* Threads */

/* A vfork child that has called exec never says that it has ended. */
static struct graph *unused_graph(void)
{
    struct graph *graph = all_graphs;
    while (graph && is_running(graph))
        graph = graph->next;
    if (!graph) {
        graph = calloc(1, sizeof *graph);
        graph->next = EXCHANGE(all_graphs, graph);
    }
    call_stack_free(graph->stack);
    tree_close(&graph->tree);
    *graph = (struct graph){.next = graph->next};
    return graph;
}

/* The child can't read its parent's trees, which go on changing. */
static void forking(struct thread *thread)
{
    struct graph *own = take_over(thread);
    hand_back(thread);
    call_stack_free(TAKE(inherited));
    inherited = call_stack_copy(own->stack, holding_tree());
    ARRAY_EACH (stack, &parked.all)
        if (stack->value)
            call_stack_move((struct call_stack *)stack->value, &holding);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    struct thread_graph *own = own_of(thread);
    if (origin == ORIGIN_FORK)
        all_graphs = NULL;
    struct graph *graph = unused_graph();
    tree_open(&graph->tree, thread->task, tls_graph);
    bool inherits = origin == ORIGIN_FORK || origin == ORIGIN_VFORK;
    graph->stack =
        inherits ? call_stack_copy(inherited, &graph->tree) : call_stack_create(&graph->tree);
    if (arena->keeps_call_graph)
        call_stack_arrive(graph->stack, thread->registers[REGISTER_PC]);
    graph->held = graph->stack->node;
    *own = (struct thread_graph){.graph = graph};
    hand_back(thread);
}

static void thread_ending(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    struct graph *graph = take_over(thread);
    hand_back(thread);
    call_stack_free(TAKE(graph->stack));
    call_stacks_move_all(&graph->tree, &graph->tree, holding_tree());
}

static void task_replaced(struct thread *thread, struct arena_task *next)
{
    own_of(thread)->graph->tree.task = next;
    next->tree_offset = EXCHANGE(thread->task->tree_offset, 0);
    next->charges_offset = EXCHANGE(thread->task->charges_offset, 0);
    next->tree_giver = thread->task - arena->tasks;
    thread->task->has_passed_tree_on = true;
}

static bool task_closing(struct arena_task *task)
{
    if (task->tree_offset)
        tree_retire(task);
    return true;
}

const struct instrument call_graph = {
    start,
    .needs_paths = true,
    .begins_block = begins_block,
    .watches_edge = watches_edge,
    .block = block,
    .count = count,
    .branch = branch,
    .interrupted = interrupted,
    .stack_switched = stack_switched,
    .signal = on_signal,
    .mapped = mapped,
    .unmapped = unmapped,
    .forking = forking,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
    .task_replaced = task_replaced,
    .task_closing = task_closing,
};
