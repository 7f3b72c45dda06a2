#include "translator/runtime/own_memory.h"

#include "base/array.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    MAX_RANGES = 4 * MAX_SLABS,
    /* What grows down is a stack to the kernel, and does not count towards `ulimit -d`. */
    OWN_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_GROWSDOWN
};

/* A slot is taken while it has a start, and valid while it has an end. */
struct slot {
    _Atomic uint64_t start, end;
};

bool new_memory_is_locked;
static struct slot *slots;
static _Atomic size_t slot_count;

static long map_at(uint64_t address, size_t size)
{
    size_t first_size = new_memory_is_locked ? PAGE_BYTES : size;
    long start = SYSTEM(mmap, address, first_size, PROT_READ | PROT_WRITE,
                        OWN_FLAGS | (address ? MAP_FIXED_NOREPLACE : 0), -1);
    if (is_failure(start) || !new_memory_is_locked)
        return start;
    /* A mapping that has been unlocked stays so as it grows. */
    TRY(SYSTEM(munlock, start, first_size));
    return SYSTEM(mremap, start, first_size, size, MREMAP_MAYMOVE);
}

static uint64_t map_near(uint64_t address, size_t size)
{
    long start = map_at(address, size);
    if (is_failure(start))
        start = map_at(0, size);
    return (uint64_t)checked_memory(is_failure(start) ? NULL : (void *)start);
}

static uint64_t map_apart(size_t size)
{
    /* Far below the kernel's own choices, and still where sanitizers expect mappings. */
    static _Atomic uint64_t lowest = 0x7f0000000000;
    size = round_up(size, PAGE_BYTES);
    return map_near(atomic_fetch_sub(&lowest, size) - size, size);
}

void own_memory_add(uint64_t start, uint64_t end)
{
    if (!slots) {
        slots = (struct slot *)map_apart(MAX_RANGES * sizeof *slots);
        slots[slot_count++] = (struct slot){(uint64_t)slots, (uint64_t)(slots + MAX_RANGES)};
    }
    for (size_t i = 0; i < MAX_RANGES; i++) {
        uint64_t none = 0;
        if (slots[i].start ||
            !atomic_compare_exchange_strong(&slots[i].start, &none, round_down(start, PAGE_BYTES)))
            continue;
        slots[i].end = round_up(end, PAGE_BYTES);
        for (size_t count = slot_count; count <= i;)
            atomic_compare_exchange_strong(&slot_count, &count, i + 1);
        return;
    }
    checked_memory(NULL);
}

static void *noted(uint64_t start, size_t size)
{
    own_memory_add(start, start + size);
    return (void *)start;
}

void *reserve(size_t size)
{
    return noted(map_apart(size), size);
}

void *reserve_beside_program(size_t size)
{
    return noted(map_near(0, size), size);
}

void release(void *start, size_t size)
{
    for (struct slot *slot = slots; slot < slots + slot_count; slot++)
        if (slot->start == (uint64_t)start) {
            slot->end = 0;
            slot->start = 0;
        }
    SYSTEM(munmap, start, size);
}

void prefault(void *start, size_t size)
{
    SYSTEM(madvise, start, size, MADV_POPULATE_WRITE); /* before Linux 5.14, they just fault */
}

static struct address_range range_in(const struct slot *slot)
{
    struct address_range range = {slot->start, slot->end};
    return range.start && range.end && range.start == slot->start ? range
                                                                  : (struct address_range){0};
}

/* An empty range at `end` if there is none. */
static struct address_range lowest_within(uint64_t start, uint64_t end)
{
    struct address_range lowest = {end, end};
    for (size_t i = 0; i < slot_count; i++) {
        struct address_range range = range_in(&slots[i]);
        if (range.end > start && range.start < lowest.start)
            lowest = range;
    }
    return lowest;
}

bool own_memory_overlaps(uint64_t start, uint64_t end)
{
    return start < end && lowest_within(start, end).start < end;
}

uint64_t own_memory_size(void)
{
    uint64_t size = 0;
    for (size_t i = 0; i < slot_count; i++) {
        struct address_range range = range_in(&slots[i]);
        size += range.end - range.start;
    }
    return size;
}

bool next_program_piece(struct address_range *rest, struct address_range *piece)
{
    while (rest->start < rest->end) {
        struct address_range own = lowest_within(rest->start, rest->end);
        *piece = (struct address_range){EXCHANGE(rest->start, own.end), own.start};
        if (piece->start < piece->end)
            return true;
    }
    return false;
}
