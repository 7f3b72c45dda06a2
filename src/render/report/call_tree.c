#include "render/report/call_tree.h"

#include "base/scope.h"

#include <string.h>

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static ssize_t add_object(struct call_tree *tree, const struct profile_object *object)
{
    return INTERN_ITEM(&tree->object_names, object->name, strlen(object->name), &tree->objects,
                       object);
}

/* The functions of earlier profiles that a later one's may join though their objects differ. */
struct namesakes {
    struct map first, next; /* by name, and by function; each holds a function plus one */
    struct map objects;     /* the later profile's */
    size_t earlier_objects;
};

static void namesakes_free(struct namesakes *namesakes)
{
    map_free(&namesakes->first);
    map_free(&namesakes->next);
    map_free(&namesakes->objects);
}

/* Returns the function plus one, or 0. If both profiles have both objects, neither was renamed. */
static uint64_t take_namesake(const struct call_tree *tree, struct namesakes *namesakes,
                              uint32_t name, uint32_t object)
{
    for (uint64_t *link = map_find(&namesakes->first, name); link && *link;) {
        uint64_t *next = map_find(&namesakes->next, *link - 1);
        if (object >= namesakes->earlier_objects ||
            !map_find(&namesakes->objects, tree->functions.items[*link - 1].object))
            return EXCHANGE(*link, *next);
        link = next;
    }
    return 0;
}

/* `keys` has the name and the object of each of the later profile's functions. */
static int list_namesakes(struct namesakes *namesakes, const struct call_tree *tree,
                          const struct map *keys)
{
    for (size_t i = tree->functions.count; i--;) {
        struct profile_function *function = &tree->functions.items[i];
        ssize_t name = intern_find(&tree->function_names, function->name, strlen(function->name));
        if (map_find(keys, pair(name, function->object)))
            continue;
        uint64_t *first = map_upsert(&namesakes->first, name);
        if (!first || !map_put(&namesakes->next, i, EXCHANGE(*first, i + 1)))
            return -ENOMEM;
    }
    return 0;
}

static ssize_t add_function(struct call_tree *tree, struct namesakes *namesakes,
                            const struct profile_function *function, uint64_t key)
{
    struct profile_function first = {function->name, (uint32_t)key,
                                     .short_name = function->short_name};
    uint64_t *known = map_upsert(&tree->by_name_and_object, key);
    if (!known)
        return -ENOMEM;
    *known = *known ?: take_namesake(tree, namesakes, key >> 32, (uint32_t)key);
    if (!*known && !ARRAY_PUSH(&tree->functions, first))
        return -ENOMEM;
    *known = *known ?: tree->functions.count;
    return (ssize_t)*known - 1;
}

/* Most children come straight after their parent, and are found there and not in the map. */
static ssize_t add_child(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    size_t count = tree->nodes.count;
    if (parent + 1 < count) {
        struct call_node next = tree->nodes.items[parent + 1];
        if (next.parent == parent && next.function == function)
            return parent + 1;
        uint64_t *child = map_upsert(&tree->children, pair(parent, function));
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
    AUTO(namesakes_free) struct namesakes namesakes = {.earlier_objects = tree->objects.count};
    AUTO(array_free) ARRAY(uint64_t) keys = {0};
    AUTO(map_free) struct map distinct_keys = {0};
    ARRAY_EACH (function, &profile->functions) {
        ssize_t object = add_object(tree, &profile->objects.items[function->object]);
        ssize_t name = intern_bytes(&tree->function_names, function->name, strlen(function->name));
        if (object < 0 || name < 0 || !ARRAY_PUSH(&keys, pair(name, object)) ||
            !map_upsert(&distinct_keys, pair(name, object)) ||
            !map_upsert(&namesakes.objects, object))
            return -ENOMEM;
    }
    TRY(list_namesakes(&namesakes, tree, &distinct_keys));
    for (size_t i = 0; i < keys.count; i++) {
        ssize_t number =
            add_function(tree, &namesakes, &profile->functions.items[i], keys.items[i]);
        if (number < 0 || !ARRAY_PUSH(functions, number))
            return -ENOMEM;
    }
    return 0;
}

int call_tree_add(struct call_tree *tree, const struct profile *profile, number_list *functions,
                  number_list *leaves)
{
    if (!tree->nodes.count && !ARRAY_PUSH(&tree->nodes, (struct call_node){0}))
        return -ENOMEM;

    TRY(call_tree_join_functions(tree, profile, functions));
    for (size_t i = 0; functions->count && i < profile_stack_count(profile); i++) {
        ssize_t leaf = add_stack(tree, profile_stack(profile, i), functions);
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
    AUTO_FREE uint32_t *positions = calloc(count, sizeof *positions);
    if (!ordered || !below || !positions)
        return -ENOMEM;
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node] + 1;
    /* Each child takes the end of what is left of its parent's span. */
    for (size_t node = 1; node < count; node++) {
        uint32_t parent = nodes[node].parent;
        below[parent] -= below[node] + 1;
        positions[node] = positions[parent] + below[parent] + 1;
        ordered[positions[node]] = (struct call_node){positions[parent], nodes[node].function};
    }
    memcpy(tree->nodes.items, ordered, count * sizeof *ordered);
    map_free(&tree->children);
    ARRAY_EACH (leaf, leaves)
        *leaf = positions[*leaf];
    ARRAY_EACH (leaf, other_leaves)
        *leaf = positions[*leaf];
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
    map_free(&tree->by_name_and_object);
}
