#include "render/call_tree.h"

#include "base/scope.h"

#include <string.h>

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static ssize_t add_object(struct call_tree *tree, const struct profile_object *object)
{
    ssize_t number = intern_bytes(&tree->object_names, object->name, strlen(object->name));
    if (number == (ssize_t)tree->objects.count && !ARRAY_PUSH(&tree->objects, object))
        return -ENOMEM;
    return number;
}

/* The functions numbered below `earlier` are those of the profiles that came before. */
static ssize_t add_function(struct call_tree *tree, const char *name,
                            const struct profile_object *home, size_t earlier)
{
    ssize_t object = add_object(tree, home);
    ssize_t text = intern_bytes(&tree->function_names, name, strlen(name));
    if (object < 0 || text < 0)
        return -ENOMEM;
    const uint64_t *same = map_find(&tree->by_name_and_object, pair(text, object));
    if (same)
        return (ssize_t)*same;
    const uint64_t *namesake = map_find(&tree->by_name, text);
    if (namesake && *namesake < earlier)
        return (ssize_t)*namesake;

    size_t number = tree->functions.count;
    if (!ARRAY_PUSH(&tree->functions, (struct profile_function){name, object}) ||
        !map_put(&tree->by_name_and_object, pair(text, object), number) ||
        (!namesake && !map_put(&tree->by_name, text, number)))
        return -ENOMEM;
    return (ssize_t)number;
}

/* Most children come straight after their parent, and are found there and not in the map. */
static ssize_t add_child(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    size_t count = tree->nodes.count;
    if (parent + 1 < count) {
        struct call_node next = tree->nodes.items[parent + 1];
        if (next.parent == parent && next.function == function)
            return parent + 1;
        uint64_t *child = map_slot(&tree->children, pair(parent, function));
        if (!child || *child)
            return child ? (ssize_t)*child : -ENOMEM;
        *child = count;
    }
    return ARRAY_PUSH(&tree->nodes, (struct call_node){parent, function}) ? (ssize_t)count
                                                                          : -ENOMEM;
}

static ssize_t add_stack(struct call_tree *tree, struct profile_stack stack,
                         const number_list *functions)
{
    ssize_t node = 0;
    for (size_t i = stack.depth; i-- && node >= 0;)
        node = add_child(tree, node, functions->items[stack.functions[i]]);
    return node;
}

int call_tree_join_functions(struct call_tree *tree, const struct profile *profile,
                             number_list *functions)
{
    size_t earlier = tree->functions.count;
    ARRAY_EACH (function, &profile->functions) {
        ssize_t number =
            add_function(tree, function->name, &profile->objects.items[function->object], earlier);
        if (number < 0 || !ARRAY_PUSH(functions, number))
            return -ENOMEM;
    }
    return 0;
}

int call_tree_add(struct call_tree *tree, const struct profile *profile, number_list *leaves)
{
    if (!tree->nodes.count && !ARRAY_PUSH(&tree->nodes, (struct call_node){0}))
        return -ENOMEM;

    AUTO(array_free) number_list functions = {0};
    TRY(call_tree_join_functions(tree, profile, &functions));
    for (size_t i = 0; functions.count && i < profile_stack_count(profile); i++) {
        ssize_t leaf = add_stack(tree, profile_stack(profile, i), &functions);
        if (leaf < 0 || !ARRAY_PUSH(leaves, leaf))
            return -ENOMEM;
    }
    return 0;
}

int call_tree_order(struct call_tree *tree, number_list *leaves, number_list *other_leaves)
{
    size_t count = tree->nodes.count;
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE struct call_node *ordered = calloc(count, sizeof *ordered);
    AUTO_FREE uint32_t *below = calloc(count, sizeof *below);
    AUTO_FREE uint32_t *places = calloc(count, sizeof *places);
    if (!ordered || !below || !places)
        return -ENOMEM;
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node] + 1;
    /* Each child takes the end of what is left of its parent's span. */
    for (size_t node = 1; node < count; node++) {
        uint32_t parent = nodes[node].parent;
        below[parent] -= below[node] + 1;
        places[node] = places[parent] + below[parent] + 1;
        ordered[places[node]] = (struct call_node){places[parent], nodes[node].function};
    }
    memcpy(tree->nodes.items, ordered, count * sizeof *ordered);
    map_free(&tree->children);
    ARRAY_EACH (leaf, leaves)
        *leaf = places[*leaf];
    ARRAY_EACH (leaf, other_leaves)
        *leaf = places[*leaf];
    return 0;
}

void call_tree_free(struct call_tree *tree)
{
    array_free(&tree->nodes);
    array_free(&tree->functions);
    array_free(&tree->objects);
    map_free(&tree->children);
    intern_free(&tree->object_names);
    intern_free(&tree->function_names);
    map_free(&tree->by_name);
    map_free(&tree->by_name_and_object);
}
