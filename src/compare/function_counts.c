#include "compare/function_counts.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"

#include <string.h>

ssize_t function_counts_add(struct function_counts *counts, struct function_name called,
                            uint64_t cost)
{
    const char **texts[] = {&called.name, &called.parameters, &called.unit, &called.object};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!(*texts[i] = intern_string(&counts->strings, *texts[i])))
            return -ENOMEM;
    ssize_t number = INTERN_ITEM(&counts->function_keys, &called, sizeof called, &counts->functions,
                                 (struct counted_function){called});
    TRY(number);
    counts->functions.items[number].cost += cost;
    return number;
}

static uint64_t path_key(struct counted_path path)
{
    return (uint64_t)path.parent << 32 | path.function;
}

ssize_t function_counts_add_path(struct function_counts *counts, struct counted_path path)
{
    struct counted_path *sum = MAP_ITEM(&counts->path_numbers, path_key(path), &counts->paths,
                                        (struct counted_path){path.parent, path.function});
    if (!sum)
        return -ENOMEM;
    sum->cost += path.cost;
    return sum - counts->paths.items;
}

int function_counts_add_all(struct function_counts *counts, const struct function_counts *added,
                            tly_error *error)
{
    ARRAY_EACH (function, &added->functions)
        if (function_counts_add(counts, function->called, function->cost) < 0)
            return FAIL_MEMORY(error);
    AUTO_FREE uint32_t *numbers = calloc(added->paths.count + 1, sizeof *numbers);
    for (size_t i = 0; i < added->paths.count; i++) {
        struct counted_path path = added->paths.items[i];
        ssize_t number =
            function_counts_add(counts, added->functions.items[path.function].called, 0);
        if (number >= 0 && numbers)
            number = function_counts_add_path(
                counts, (struct counted_path){numbers[path.parent], number, path.cost});
        if (number < 0 || !numbers)
            return FAIL_MEMORY(error);
        numbers[i + 1] = number + 1;
    }
    return 0;
}

void function_counts_negate(struct function_counts *counts)
{
    ARRAY_EACH (function, &counts->functions)
        function->cost = -function->cost;
    ARRAY_EACH (path, &counts->paths)
        path->cost = -path->cost;
}

static bool is_rep(const struct counted_function *function)
{
    return !strcmp(function->called.name, REP_FUNCTION);
}

int function_counts_select(struct function_counts *selected, const struct function_counts *counts,
                           bool wants_rep, tly_error *error)
{
    TRY(function_counts_add_all(selected, counts, error));
    struct counted_function *functions = selected->functions.items;
    ARRAY_EACH (function, &selected->functions)
        if (wants_rep || is_rep(function))
            function->cost = 0;
    ARRAY_EACH (path, &selected->paths) {
        bool has_bytes = is_rep(&functions[path->function]);
        if (has_bytes && wants_rep && path->parent) {
            struct counted_path *caller = &selected->paths.items[path->parent - 1];
            caller->cost += path->cost;
            functions[caller->function].cost += path->cost;
        }
        if (has_bytes || wants_rep)
            path->cost = 0;
    }
    return 0;
}

/* NULL if memory ran out. */
static struct counted_file *file_at(struct function_counts *counts, const char *path)
{
    size_t known = counts->files.count;
    ssize_t number = INTERN_ITEM(&counts->file_paths, path, strlen(path), &counts->files,
                                 (struct counted_file){0});
    struct counted_file *file = number < 0 ? NULL : &counts->files.items[number];
    if (file && counts->files.count > known &&
        object_open(&file->object, path, NULL, NULL, NULL) < 0)
        file->object = NULL;
    return file;
}

static ssize_t add_symbol(struct function_counts *counts, struct object *object, size_t number,
                          const char *file_name)
{
    struct function_identity identity =
        object_function_identity(object, object_whole_function(object, number));
    if (!identity.name)
        return -ENOMEM;
    /* The part of a PLT that has no symbol is named after its file, which may be renamed. */
    if (text_starts_with(identity.name, file_name) &&
        !strcmp(identity.name + strlen(file_name), "@plt"))
        identity.name = "[plt]";
    /* A Rust symbol's hash changes from build to build. */
    const char *parameters = *identity.variant == ':' ? "" : identity.variant;
    return function_counts_add(
        counts, (struct function_name){identity.name, parameters, identity.file, file_name}, 0);
}

/* Code in no function goes by its file's name. */
static ssize_t function_at(struct function_counts *counts, struct counted_file *file,
                           const char *path, uint64_t offset)
{
    uint64_t address;
    ssize_t symbol = file->object && object_offset_to_address(file->object, offset, &address)
                         ? object_find_function(file->object, address)
                         : -1;
    uint64_t *known = map_upsert(&file->functions, symbol + 1);
    if (!known || *known)
        return known ? (ssize_t)*known - 1 : -ENOMEM;
    const char *name = basename(path);
    ssize_t number =
        symbol < 0 ? function_counts_add(counts, (struct function_name){name, "", "", name}, 0)
                   : add_symbol(counts, file->object, symbol, name);
    *known = MAX(number + 1, 0);
    return number;
}

int function_counts_add_block(struct function_counts *counts, const struct exact_block *block,
                              tly_error *error)
{
    if (block->work_counts) /* it stands for instructions that another block has too */
        return 0;
    struct counted_file *file = file_at(counts, block->path);
    /* A block can run on from one function into the next. */
    uint64_t offset = block->address - block->mapping_start + block->mapping_offset;
    for (size_t i = 0; i < block->instruction_count;
         offset += exact_instruction_length(block, i++)) {
        ssize_t number = file ? function_at(counts, file, block->path, offset) : -ENOMEM;
        if (number < 0)
            return FAIL_MEMORY(error);
        counts->functions.items[number].cost += block->runs;
    }
    return 0;
}

static ssize_t function_of_place(struct function_counts *counts, struct exact_place place)
{
    const struct exact_mapping *mapping = place.mapping ?: &(struct exact_mapping){"//anon"};
    struct counted_file *file = file_at(counts, mapping->path);
    return file ? function_at(counts, file, mapping->path,
                              place.address - mapping->start + mapping->offset)
                : -ENOMEM;
}

/* With a call graph, no block runs on into another function. */
int function_counts_add_charge(struct function_counts *counts, const struct exact_charge *charge,
                               tly_error *error)
{
    ssize_t number = function_of_place(counts, charge->place);
    if (number < 0)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < charge->instruction_count; i++)
        counts->functions.items[number].cost += charge->instructions[i].amount;
    return 0;
}

/* Returns the path plus one. A function's calls of itself count as the caller. */
static ssize_t add_call(struct function_counts *counts, uint32_t parent, ssize_t function)
{
    TRY(function);
    struct counted_path path = {parent, function};
    if ((parent && counts->paths.items[parent - 1].function == path.function) ||
        (counts->paths.count == COUNTED_PATH_LIMIT &&
         !map_find(&counts->path_numbers, path_key(path))))
        return parent;
    ssize_t number = function_counts_add_path(counts, path);
    return number < 0 ? number : number + 1;
}

static int add_cost(struct function_counts *counts, uint32_t path, uint64_t account, uint64_t cost,
                    path_cost_visitor *visit, void *context)
{
    counts->paths.items[path - 1].cost += cost;
    return account ? visit(context, account, path - 1, cost) : 0;
}

static int add_costs(struct function_counts *counts, const struct exact_tree *tree,
                     const struct exact_node *node, uint32_t path, uint64_t account,
                     path_cost_visitor *visit, void *context)
{
    uint64_t recorded = tree->recorded_events, rep = recorded & AMOUNT_BIT(REP_BYTES);
    uint64_t bytes = exact_node_cost(node, recorded, rep);
    TRY(add_cost(counts, path, account, exact_node_cost(node, recorded, recorded & ~rep), visit,
                 context));
    if (!bytes)
        return 0;
    ssize_t callee =
        add_call(counts, path,
                 function_counts_add(counts, (struct function_name){REP_FUNCTION, "", "", ""}, 0));
    TRY(callee);
    return callee == path ? 0 : add_cost(counts, callee, account, bytes, visit, context);
}

int function_counts_add_tree(struct function_counts *counts, const struct exact_tree *tree,
                             path_cost_visitor *visit, void *context, tly_error *error)
{
    AUTO_FREE struct {
        uint32_t path;
        uint64_t account;
    } *places = calloc(tree->count, sizeof *places);
    for (size_t i = 1; i < tree->count; i++) {
        const struct exact_node *node = &tree->nodes[i];
        ssize_t path = places ? (ssize_t)places[node->parent].path : -ENOMEM;
        /* Merged paths count as the caller. */
        if (places && (node->kind == NODE_CALL || node->kind == NODE_TAIL_CALL))
            path = add_call(counts, path, function_of_place(counts, node->callee));
        if (path < 0)
            return FAIL_MEMORY(error);
        places[i].path = path;
        places[i].account =
            node->kind == NODE_ROOT ? node->site.address : places[node->parent].account;
        if (path && node->kind < NODE_MERGED_SELF &&
            add_costs(counts, tree, node, path, places[i].account, visit, context) < 0)
            return FAIL_MEMORY(error);
    }
    return 0;
}

void function_counts_close_objects(struct function_counts *counts)
{
    ARRAY_EACH (file, &counts->files) {
        object_close(file->object);
        map_free(&file->functions);
    }
    array_free(&counts->files);
    intern_free(&counts->file_paths);
}

void function_counts_free(struct function_counts *counts)
{
    function_counts_close_objects(counts);
    array_free(&counts->functions);
    array_free(&counts->paths);
    intern_free(&counts->strings);
    intern_free(&counts->function_keys);
    map_free(&counts->path_numbers);
}
