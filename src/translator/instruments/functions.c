#include "translator/instruments/functions.h"

#include "base/array.h"
#include "translator/core/request.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>

struct code_file {
    uint64_t start, end, bias, tag;
    uint64_t age; /* of its mapping */
    const struct function_bounds *bounds;
    size_t count;
};

static ARRAY(struct code_file) files;
static struct function last;

/* A change of protection keeps a mapping's age, and the functions with it. */
void functions_add(const struct mapping *mapping)
{
    last = (struct function){0};
    if (!mapping->path || !(mapping->protection & PROT_EXEC))
        return;
    ARRAY_EACH (file, &files)
        if (file->age == mapping->age && file->start <= mapping->start && file->end >= mapping->end)
            return;
    const struct request *answer = request_about_mapping(mapping, REQUEST_FUNCTIONS);
    program_has_go |= answer->is_go;
    struct code_file file = {mapping->start,
                             mapping->end,
                             mapping->start - mapping->offset,
                             (uint64_t)answer->mapping_number << LOCATION_ADDRESS_BITS,
                             mapping->age,
                             (const void *)((const char *)arena + answer->bounds_offset),
                             answer->bounds_count};
    CHECKED_PUSH(&files, file);
}

bool functions_forget(uint64_t start, uint64_t end)
{
    size_t count = files.count;
    for (size_t i = count; i--;)
        if (files.items[i].start >= start && files.items[i].end <= end)
            files.items[i] = files.items[--files.count];
    return files.count < count;
}

static struct function function_in(const struct code_file *file, uint64_t address)
{
    uint64_t offset = address - file->bias;
    size_t low = PARTITION_POINT(i, file->count, file->bounds[i].end <= offset);
    const struct function_bounds *next = &file->bounds[low];
    if (low < file->count && next->start <= offset)
        return (struct function){file->bias + next->start, file->bias + next->end, file->tag, true,
                                 next->role};
    return (struct function){low ? file->bias + next[-1].end : file->start,
                             low < file->count ? file->bias + next->start : file->end, file->tag};
}

struct function function_at(uint64_t address)
{
    if (address >= last.start && address < last.end)
        return last;
    const struct mapping *mapping = mapping_at(address);
    if (!mapping)
        return (struct function){address, address + 1};
    ARRAY_EACH (file, &files)
        if (file->age == mapping->age && address >= file->start && address < file->end)
            return last = function_in(file, address);
    return last = (struct function){mapping->start, mapping->end};
}
