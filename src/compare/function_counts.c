#include "compare/function_counts.h"

#include "object/object.h"

#include <stdlib.h>
#include <string.h>

int function_counts_add(struct function_counts *counts, const char *name, uint64_t instructions,
                        tly_error *error)
{
    ssize_t number = intern_bytes(&counts->names, name, strlen(name));
    if (number < 0 ||
        ((size_t)number == counts->instructions.count && !ARRAY_PUSH(&counts->instructions, 0)))
        return FAIL_MEMORY(error);
    counts->instructions.items[number] += instructions;
    return 0;
}

static const char *name_at(struct object *object, const struct exact_block *block, uint64_t pc)
{
    uint64_t address, offset = pc - block->mapping_start + block->mapping_offset;
    ssize_t function = object && object_offset_to_address(object, offset, &address)
                           ? object_find_function(object, address)
                           : -1;
    return function >= 0 ? object_function_name(object, function) : basename(block->path);
}

int function_counts_add_block(struct function_counts *counts, const struct exact_block *block,
                              tly_error *error)
{
    ssize_t number = intern_bytes(&counts->paths, block->path, strlen(block->path));
    if (number < 0 || !ARRAY_RESERVE(&counts->objects, (size_t)number + 1))
        return FAIL_MEMORY(error);
    struct object **object = &counts->objects.items[number];
    if ((size_t)number == counts->objects.count) {
        counts->objects.count++;
        if (object_open(object, block->path, NULL, NULL, NULL) < 0)
            *object = NULL;
    }
    /* A block can run on from one function into the next. */
    uint64_t pc = block->address;
    for (size_t i = 0; i < block->instruction_count; pc += exact_instruction_length(block, i++))
        TRY(function_counts_add(counts, name_at(*object, block, pc), block->runs, error));
    return 0;
}

void function_counts_close_objects(struct function_counts *counts)
{
    ARRAY_EACH (object, &counts->objects)
        if (*object)
            object_close(*object);
    array_free(&counts->objects);
    intern_free(&counts->paths);
}

void function_counts_free(struct function_counts *counts)
{
    function_counts_close_objects(counts);
    intern_free(&counts->names);
    array_free(&counts->instructions);
}

static int64_t instructions_in(const struct function_counts *counts, const struct interned *name)
{
    ssize_t number = intern_find(&counts->names, name->bytes, name->size);
    return number < 0 ? 0 : (int64_t)counts->instructions.items[number];
}

static int by_size(const void *first, const void *second)
{
    const struct function_change *a = first, *b = second;
    return ORDER_OF(llabs(b->instructions), llabs(a->instructions)) ?: strcmp(a->name, b->name);
}

int function_counts_changes(const struct function_counts *from, const struct function_counts *to,
                            function_changes *changes, tly_error *error)
{
    const struct function_counts *sides[] = {to, from};
    for (size_t side = 0; side < LENGTH_OF(sides); side++) {
        ARRAY_EACH (name, &sides[side]->names.by_number) {
            int64_t after = instructions_in(to, name), change = after - instructions_in(from, name);
            bool is_listed = side && after;
            if (change && !is_listed &&
                !ARRAY_PUSH(changes, (struct function_change){name->bytes, change}))
                return FAIL_MEMORY(error);
        }
    }
    ARRAY_SORT(changes, by_size);
    return 0;
}
