#include "object/spaces.h"

#include "base/random.h"
#include "base/scope.h"
#include "object/object.h"

#include <string.h>

/* Mappings form a treap, which spaces share until they change it: a change copies only the nodes on
 * its way. So neither thousands of mappings nor thousands of forks of them cost more than their
 * number. A function that is given a tree takes over that reference to it. */
struct mapping_node {
    struct mapping mapping;
    struct mapping_node *lower, *higher;
    uint32_t users, priority;
};

struct tree_halves {
    struct mapping_node *lower, *higher;
};

/* `mark` tells it from other modules of its path. */
static struct module *find_module(struct spaces *spaces, struct module wanted, const void *mark,
                                  size_t mark_size)
{
    size_t length = strlen(wanted.path) + 1;
    AUTO_FREE char *key = malloc(length + mark_size);
    AUTO_FREE struct module *module = malloc(sizeof *module);
    if (!key || !module || !ARRAY_RESERVE(&spaces->modules, spaces->modules.count + 1))
        return NULL;
    memcpy(mempcpy(key, wanted.path, length), mark, mark_size);
    ssize_t number = intern_bytes(&spaces->module_keys, key, length + mark_size);
    if (number < 0)
        return NULL;
    if ((size_t)number == spaces->modules.count) {
        wanted.path = spaces->module_keys.by_number.items[number].bytes;
        wanted.number = number;
        *module = wanted;
        spaces->modules.items[spaces->modules.count++] = TAKE(module);
    }
    return spaces->modules.items[number];
}

struct module *spaces_module(struct spaces *spaces, const char *path, struct build_id id)
{
    return find_module(spaces, (struct module){path, id}, id.bytes, id.size);
}

struct module *spaces_module_of_inode(struct spaces *spaces, const char *path,
                                      struct file_identity identity)
{
    return find_module(spaces, (struct module){path, .identity = identity}, &identity,
                       sizeof identity);
}

static struct mapping_node *share_tree(struct mapping_node *tree)
{
    if (tree)
        tree->users++;
    return tree;
}

static void release_tree(struct mapping_node *tree)
{
    if (!tree || --tree->users)
        return;
    release_tree(tree->lower);
    release_tree(tree->higher);
    free(tree);
}

static struct mapping_node *new_node(struct spaces *spaces, struct mapping mapping)
{
    struct mapping_node *node = malloc(sizeof *node);
    if (node)
        *node = (struct mapping_node){mapping, .users = 1,
                                      .priority = (uint32_t)random_next(&spaces->random)};
    spaces->is_out_of_memory |= !node;
    return node;
}

/* The tree with a root that may be changed. It is empty if memory ran out. */
static struct mapping_node *own_root(struct spaces *spaces, struct mapping_node *tree)
{
    if (!tree || tree->users == 1)
        return tree;
    tree->users--;
    struct mapping_node *copy = new_node(spaces, tree->mapping);
    if (copy)
        *copy = (struct mapping_node){tree->mapping, share_tree(tree->lower),
                                      share_tree(tree->higher), 1, tree->priority};
    return copy;
}

/* Into the mappings that start below the address, and the others. */
static struct tree_halves split(struct spaces *spaces, struct mapping_node *tree, uint64_t address)
{
    struct mapping_node *root = own_root(spaces, tree);
    if (!root)
        return (struct tree_halves){0};
    bool is_lower = root->mapping.start < address;
    struct tree_halves halves = split(spaces, is_lower ? root->higher : root->lower, address);
    if (is_lower)
        root->higher = EXCHANGE(halves.lower, root);
    else
        root->lower = EXCHANGE(halves.higher, root);
    return halves;
}

/* It changes only the edges where they meet, which a split has made the space's own. */
static struct mapping_node *join(struct mapping_node *lower, struct mapping_node *higher)
{
    if (!lower || !higher)
        return lower ?: higher;
    if (lower->priority > higher->priority) {
        lower->higher = join(lower->higher, higher);
        return lower;
    }
    higher->lower = join(lower, higher->lower);
    return higher;
}

static void release(struct space *space)
{
    if (!space || --space->users)
        return;
    release_tree(space->mappings);
    map_free(&space->cache);
    free(space);
}

/* Gives the process a reference to `space` in exchange for the one it had. */
static int assign(struct spaces *spaces, int32_t pid, struct space *space)
{
    struct space *former = spaces_of(spaces, pid);
    bool is_assigned = map_put(&spaces->by_pid, (uint32_t)pid, (uintptr_t)space);
    release(is_assigned ? former : space);
    return is_assigned ? 0 : -ENOMEM;
}

static struct space *unshared(struct spaces *spaces, int32_t pid)
{
    struct space *shared = spaces_of(spaces, pid);
    if (shared && shared->users == 1)
        return shared;
    struct space *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = (struct space){share_tree(shared ? shared->mappings : NULL), .users = 1};
    return assign(spaces, pid, own) < 0 ? NULL : own;
}

/* Makes the address the start of a mapping, if it is inside one. */
static struct tree_halves cut(struct spaces *spaces, struct mapping_node *tree, uint64_t address)
{
    struct tree_halves halves = split(spaces, tree, address);
    struct mapping_node *last = halves.lower;
    while (last && last->higher)
        last = last->higher;
    if (last && last->mapping.end > address) {
        struct mapping rest = {address, EXCHANGE(last->mapping.end, address),
                               mapping_file_offset(&last->mapping, address), last->mapping.module};
        halves.higher = join(new_node(spaces, rest), halves.higher);
    }
    return halves;
}

int spaces_map(struct spaces *spaces, int32_t pid, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return 0;
    struct space *space = unshared(spaces, pid);
    if (!space)
        return -ENOMEM;
    struct tree_halves at_start = cut(spaces, space->mappings, mapping.start);
    struct tree_halves at_end = cut(spaces, at_start.higher, mapping.end);
    if (at_end.lower)
        map_free(&space->cache);
    release_tree(at_end.lower);
    space->mappings = join(join(at_start.lower, new_node(spaces, mapping)), at_end.higher);
    return EXCHANGE(spaces->is_out_of_memory, false) ? -ENOMEM : 0;
}

int spaces_fork(struct spaces *spaces, int32_t parent, int32_t child)
{
    struct space *inherited = spaces_of(spaces, parent);
    if (inherited)
        inherited->users++;
    return assign(spaces, child, inherited);
}

void spaces_clear(struct spaces *spaces, int32_t pid)
{
    release(spaces_of(spaces, pid));
    map_remove(&spaces->by_pid, (uint32_t)pid);
}

struct space *spaces_of(const struct spaces *spaces, int32_t pid)
{
    const uint64_t *space = map_find(&spaces->by_pid, (uint32_t)pid);
    return space ? (struct space *)(uintptr_t)*space : NULL;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    const struct mapping_node *node = space ? space->mappings : NULL;
    while (node && (address < node->mapping.start || address >= node->mapping.end))
        node = address < node->mapping.start ? node->lower : node->higher;
    return node ? &node->mapping : NULL;
}

const struct mapping *space_find_before(const struct space *space, uint64_t address)
{
    const struct mapping *found = NULL;
    for (const struct mapping_node *node = space ? space->mappings : NULL; node;) {
        found = address < node->mapping.start ? found : &node->mapping;
        node = address < node->mapping.start ? node->lower : node->higher;
    }
    return found;
}

bool mapping_linked_address(const struct mapping *mapping, uint64_t address, uint64_t *linked)
{
    const struct object *object = mapping ? mapping->module->object : NULL;
    return object &&
           object_offset_to_address(object, mapping_file_offset(mapping, address), linked);
}

void spaces_free(struct spaces *spaces)
{
    MAP_EACH (process, &spaces->by_pid)
        release((struct space *)(uintptr_t)process->value);
    ARRAY_EACH (module, &spaces->modules)
        free(*module);
    array_free(&spaces->modules);
    intern_free(&spaces->module_keys);
    map_free(&spaces->by_pid);
}
