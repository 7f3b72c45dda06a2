#include "profile/paths.h"

#include "base/scope.h"

enum {
    NO_STACK = 0 /* stacks have their numbers plus one here */
};

struct node_state {
    uint32_t callers, stack; /* its stack without its own function, and with it */
    bool is_kept;
};

/* One tree, while it is being added. */
struct addition {
    struct filter *filter;
    struct thread_costs *tree;
    struct names *names;
    uint32_t thread;
    bool is_exact, shows_inlined;
    struct node_state *states;
    bool has_one_function; /* that the filter on functions chooses */
};

static struct profile_event *event_at(const struct addition *addition, size_t event)
{
    return &addition->names->profile->events
                .items[addition->tree->replay->events.items[event].number];
}

static uint32_t instruction_at(const struct addition *addition, struct frame frame)
{
    return addition->names->locations.items[frame.location].instruction;
}

/* Stacks */

static int push_function(struct addition *addition, uint32_t *stack, uint32_t function)
{
    ssize_t longer = profile_extend_stack(addition->names->profile, (ssize_t)*stack - 1, function);
    *stack = MAX(longer + 1, NO_STACK);
    return MIN(longer, 0);
}

static int push_frame(struct addition *addition, uint32_t *stack, struct frame frame)
{
    struct names *names = addition->names;
    struct location *location = &names->locations.items[frame.location];
    if (!location->knows_inlined && (addition->shows_inlined || names->options->lines))
        TRY(names_find_inlined(names, location));
    TRY(push_function(addition, stack, location->function));
    for (size_t i = addition->shows_inlined ? location->inlined_count : 0; i--;)
        TRY(push_function(addition, stack, names->inlined.items[location->first_inlined + i]));
    return 0;
}

static int find_stack(struct addition *addition, const struct path_node *node,
                      struct node_state *state)
{
    const struct node_state *parent = &addition->states[node->parent];
    if (!node->parent)
        state->callers = NO_STACK;
    else if (node->kind == COST_SAMPLE)
        state->callers = parent->callers;
    else if (!addition->shows_inlined && !addition->names->options->lines)
        state->callers = parent->stack;
    else {
        state->callers = parent->callers;
        TRY(push_frame(addition, &state->callers, thread_costs_caller(addition->tree, node)));
    }
    state->stack = state->callers;
    if (node->kind == COST_SAMPLE)
        return push_frame(addition, &state->stack, node->callee);
    return push_function(addition, &state->stack,
                         names_host(addition->names, node->callee.location));
}

/* Paths */

static bool wants_instructions(const struct addition *addition)
{
    return addition->is_exact && addition->names->options->instructions;
}

static bool has_cost(const struct addition *addition, size_t number)
{
    for (size_t event = 0; event < addition->tree->event_count; event++)
        if (thread_costs_weight(addition->tree, number, event).samples)
            return true;
    return false;
}

static int add_weight(const struct addition *addition, size_t number, size_t event)
{
    const struct path_node *node = &addition->tree->nodes.items[number];
    struct profile_entry entry = {addition->states[number].stack - 1, addition->thread,
                                  thread_costs_weight(addition->tree, number, event), node->calls};
    if (entry.weight.samples || entry.calls)
        TRY(profile_add_entry(event_at(addition, event), entry));
    return entry.weight.samples && !wants_instructions(addition)
               ? profile_add_hit(event_at(addition, event), instruction_at(addition, node->callee),
                                 entry.weight)
               : 0;
}

static int add_path(struct addition *addition, size_t number)
{
    const struct path_node *node = &addition->tree->nodes.items[number];
    struct node_state *state = &addition->states[number];
    if (!number && !has_cost(addition, number))
        return 0;
    TRY(find_stack(addition, node, state));
    state->is_kept = filter_keeps(addition->filter, 0, addition->thread,
                                  profile_stack(addition->names->profile, state->stack - 1));
    for (size_t i = 0; i < addition->tree->event_count; i++)
        if (state->is_kept)
            TRY(add_weight(addition, number, i));
        else
            event_at(addition, i)->stats.filtered +=
                thread_costs_weight(addition->tree, number, i).samples;
    return 0;
}

static bool filters_stacks(const struct addition *addition)
{
    return addition->filter->wanted->function || addition->filter->wanted->object;
}

/* Whether the filters keep what was spent in the function itself, whatever called it. */
static bool keeps_function(const struct addition *addition, uint32_t function)
{
    return filter_keeps(addition->filter, 0, addition->thread,
                        (struct profile_stack){&function, 1});
}

/* Whether the filter on functions chooses just one of the tree's. */
static bool chooses_one_function(const struct addition *addition)
{
    uint32_t chosen = 0;
    ARRAY_EACH (node, &addition->tree->nodes) {
        uint32_t function = names_host(addition->names, node->callee.location);
        if (function != chosen && keeps_function(addition, function) && EXCHANGE(chosen, function))
            return false;
    }
    return true;
}

/* The filters have dropped the merged paths that do not show what they look for. What those held of
 * an object, or below one function, comes back with no callers. */
static int add_filtered_merged(struct addition *addition, size_t number)
{
    const struct path_node *node = &addition->tree->nodes.items[number];
    const struct profile_filter *wanted = addition->filter->wanted;
    struct profile *profile = addition->names->profile;
    uint32_t callee = names_host(addition->names, node->callee.location), stack = NO_STACK;
    if (wanted->function && (wanted->object || !addition->has_one_function))
        return profile_add_note(profile, "These filters can't look into " MERGED_NAME
                                         ", so some of the cost that they ask for may be missing.");
    if (wanted->function)
        TRY(profile_add_note(
            profile,
            "With --function, the other functions lack what they cost in " MERGED_NAME "."));
    if (!keeps_function(addition, callee))
        return 0;
    bool has_weight = node->kind == (wanted->function ? COST_MERGED_TOTAL : COST_MERGED_SELF);
    TRY(push_function(addition, &stack, profile->merged_function));
    TRY(push_function(addition, &stack, callee));
    if (node->kind == COST_MERGED_TOTAL)
        TRY(push_function(addition, &stack, profile->merged_function));
    addition->states[number] = (struct node_state){.stack = stack, .is_kept = has_weight};
    for (size_t i = 0; i < addition->tree->event_count; i++) {
        struct profile_event *event = event_at(addition, i);
        struct weight weight = thread_costs_weight(addition->tree, number, i);
        if (wanted->function)
            TRY(profile_add_merged(event,
                                   (struct profile_merged){NO_FUNCTION, callee, addition->thread,
                                                           has_weight ? (struct weight){0} : weight,
                                                           .calls = node->calls}));
        if (!has_weight)
            continue;
        event->stats.filtered -= MIN(event->stats.filtered, weight.samples);
        TRY(add_weight(addition, number, i));
    }
    return 0;
}

static int add_merged(const struct addition *addition, size_t number)
{
    const struct path_node *node = &addition->tree->nodes.items[number];
    uint32_t callee = names_host(addition->names, node->callee.location);
    if (!keeps_function(addition, callee))
        return 0;
    struct profile_merged merged = {
        node->site.location == UNKNOWN_LOCATION ? NO_FUNCTION
                                                : names_host(addition->names, node->site.location),
        callee, addition->names->options->timeline_limit ? addition->thread : 0,
        .calls = node->calls};
    for (size_t i = 0; i < addition->tree->event_count; i++) {
        *(node->kind == COST_MERGED_SELF ? &merged.self : &merged.total) =
            thread_costs_weight(addition->tree, number, i);
        TRY(profile_add_merged(event_at(addition, i), merged));
    }
    return 0;
}

/* Call sites and instructions */

/* A site's inclusive cost counts each instruction once, as a function's does. */
static bool is_outermost_at_site(const struct addition *addition, const struct path_node *node)
{
    const struct names *names = addition->names;
    uint32_t callee = names_host(names, node->callee.location);
    for (const struct path_node *above = node; above->parent;) {
        above = &addition->tree->nodes.items[above->parent];
        if (names->options->sites_sum_to_totals
                ? above->kind != COST_ROOT && names_host(names, above->callee.location) == callee
                : above->site.location == node->site.location)
            return false;
    }
    return true;
}

static int add_call_sites(const struct addition *addition, size_t event)
{
    const struct thread_costs *tree = addition->tree;
    AUTO_FREE struct weight *inclusive = calloc(tree->nodes.count, sizeof *inclusive);
    if (!inclusive)
        return -ENOMEM;
    for (size_t i = tree->nodes.count - 1; i; i--) {
        const struct path_node *node = &tree->nodes.items[i];
        uint32_t callee = names_host(addition->names, node->callee.location);
        bool is_kept = node_is_path(node) || filters_stacks(addition)
                           ? addition->states[i].is_kept
                           : keeps_function(addition, callee);
        if (is_kept && node->kind != COST_MERGED_SELF)
            weight_add(&inclusive[i], thread_costs_weight(tree, i, event));
        weight_add(&inclusive[node->parent], inclusive[i]);
        struct profile_bucket site = {{instruction_at(addition, node->site), callee},
                                      .amount = is_kept ? node->calls : 0};
        if (is_outermost_at_site(addition, node))
            site.weight = inclusive[i];
        if (node->site.location != UNKNOWN_LOCATION && (site.amount || site.weight.samples))
            TRY(profile_add_bucket(&event_at(addition, event)->call_sites, site));
    }
    return 0;
}

/* Instructions have costs only for all paths together. So those of a function count if the filters
 * kept all of its paths, and what else they kept is at no instruction. */
struct instruction_filter {
    struct map is_whole; /* by function */
    struct map rest;     /* by function and event: the cost that no instruction has got */
    bool keeps_all;
};

static void instruction_filter_free(struct instruction_filter *filter)
{
    map_free(&filter->is_whole);
    map_free(&filter->rest);
}

static int instruction_filter_fill(struct instruction_filter *filter,
                                   const struct addition *addition)
{
    const struct thread_costs *tree = addition->tree;
    filter->keeps_all = true;
    for (size_t i = 0; i < tree->nodes.count; i++)
        filter->keeps_all &= !node_is_path(&tree->nodes.items[i]) || addition->states[i].is_kept ||
                             !has_cost(addition, i);
    for (size_t i = 0; !filter->keeps_all && i < tree->nodes.count; i++) {
        const struct path_node *node = &tree->nodes.items[i];
        bool is_kept = addition->states[i].is_kept, is_total = node->kind == COST_MERGED_TOTAL;
        uint64_t function = is_total ? addition->names->profile->merged_function
                                     : names_host(addition->names, node->callee.location);
        if (!has_cost(addition, i) || (is_total && !is_kept))
            continue;
        if ((!is_kept || !map_find(&filter->is_whole, function)) &&
            !map_put(&filter->is_whole, function, is_kept))
            return -ENOMEM;
        for (size_t event = 0; is_kept && event < tree->event_count; event++) {
            uint64_t *rest = map_upsert(&filter->rest, function << 32 | event);
            if (!rest)
                return -ENOMEM;
            *rest += thread_costs_weight(tree, i, event).period;
        }
    }
    return 0;
}

static int add_instruction(const struct addition *addition, struct instruction_filter *filter,
                           struct frame frame)
{
    uint64_t function = names_host(addition->names, frame.location);
    const uint64_t *is_whole = map_find(&filter->is_whole, function);
    if (!filter->keeps_all && !(is_whole && *is_whole))
        return 0;
    for (size_t event = 0; event < addition->tree->event_count; event++) {
        uint64_t cost = addition->tree->reader.last.costs[event];
        uint64_t *rest = map_find(&filter->rest, function << 32 | event);
        if (rest)
            *rest -= cost = MIN(cost, *rest);
        if (cost)
            TRY(profile_add_hit(event_at(addition, event), instruction_at(addition, frame),
                                (struct weight){cost, cost}));
    }
    return 0;
}

static int add_instructions(const struct addition *addition)
{
    struct profile *profile = addition->names->profile;
    AUTO(instruction_filter_free) struct instruction_filter filter = {0};
    TRY(instruction_filter_fill(&filter, addition));
    struct frame frame;
    int found;
    while ((found = thread_costs_next(addition->tree, &frame)) > 0)
        TRY(add_instruction(addition, &filter, frame));
    MAP_EACH (rest, &filter.rest) {
        if (!rest->value)
            continue;
        ssize_t nowhere = profile_add_instruction(profile, rest->key >> 32, NO_ADDRESS);
        TRY(nowhere);
        TRY(profile_add_hit(event_at(addition, (uint32_t)rest->key), nowhere,
                            (struct weight){rest->value, rest->value}));
        TRY(profile_add_note(profile, "An exact profile has lines only for all of a function's "
                                      "paths together. Where the filters kept just some, the cost "
                                      "is at no line."));
    }
    return found;
}

int paths_add(struct filter *filter, struct thread_costs *tree)
{
    struct replay *replay = tree->replay;
    ssize_t thread = replay_thread(replay, tree->task);
    AUTO_FREE struct node_state *states = calloc(tree->nodes.count, sizeof *states);
    if (thread < 0 || !states)
        return -ENOMEM;
    struct addition addition = {filter,
                                tree,
                                &replay->names,
                                thread,
                                replay->recording.stats.flags & PERFDATA_STATS_EXACT,
                                tree->event_count && replay->events.items->shows_inlined,
                                states};
    addition.has_one_function = filter->wanted->function && chooses_one_function(&addition);
    for (size_t i = 0; i < tree->nodes.count; i++)
        TRY(node_is_path(&tree->nodes.items[i]) ? add_path(&addition, i) : 0);
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (!node_is_path(&tree->nodes.items[i]))
            TRY(filters_stacks(&addition) ? add_filtered_merged(&addition, i)
                                          : add_merged(&addition, i));
    /* A thread has one tree, so no more will be added to these entries. */
    for (size_t event = 0; event < tree->event_count; event++)
        map_free(&event_at(&addition, event)->entry_numbers);
    if (!wants_instructions(&addition))
        return 0;
    for (size_t event = 0; event < tree->event_count; event++)
        TRY(add_call_sites(&addition, event));
    return add_instructions(&addition);
}
