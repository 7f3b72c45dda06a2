#include "translator/instruments/simulation/data_mappings.h"

#include "exact/charge_list.h"
#include "translator/core/tasks.h"
#include "translator/instruments/simulation/pages.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <string.h>
#include <sys/mman.h>

/* The stack grows with no system call. The kernel keeps this much below it free of mappings, and
 * the arguments lie above it. */
enum {
    STACK_BYTES = 64 << 20,
};

_Atomic uint64_t newest_data_mapping;

void data_mappings_add(const struct mapping *mapping)
{
    static uint32_t count;
    const char *path = mapping->path ?: "//anon";
    size_t path_size = strlen(path) + 1;
    uint64_t offset = extract_take(sizeof(struct data_mapping) + path_size);
    struct data_mapping *added = (struct data_mapping *)((char *)arena + offset);
    *added = (struct data_mapping){newest_data_mapping, mapping->start,     mapping->end,
                                   mapping->offset,     mapping->mapped_ns, ++count,
                                   mapping->protection};
    memcpy(added->path, path, path_size);
    newest_data_mapping = offset;
}

static void add_named(const char *name, uint64_t start, uint64_t end)
{
    data_mappings_add(&(struct mapping){round_down(start, PAGE_BYTES), round_up(end, PAGE_BYTES),
                                        .path = name, .protection = PROT_READ | PROT_WRITE});
}

void data_mappings_add_stack(uint64_t stack_pointer)
{
    add_named("[stack]", stack_pointer - STACK_BYTES, stack_pointer + ARGUMENT_BYTES);
}

/* A program first asks where its break is. */
void data_mappings_move_break(uint64_t address)
{
    static uint64_t first;
    first = first ?: address;
    if (address > first)
        add_named("[heap]", first, address);
}
