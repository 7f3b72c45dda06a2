#include "translator/core/mappings.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/snapshot.h"
#include "translator/core/write_protection.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>
#include <time.h>

bool mappings_may_block;
static _Atomic uint64_t last_age;

/* They never overlap. The highest comes first, since the kernel hands out ever lower addresses. */
static ARRAY(struct mapping) mappings;

/* Places count from the lowest. */
static struct mapping *mapping_number(size_t place)
{
    return &mappings.items[mappings.count - 1 - place];
}

static size_t first_ending_after(uint64_t address)
{
    return PARTITION_POINT(i, mappings.count, mapping_number(i)->end <= address);
}

const struct mapping *mapping_at(uint64_t address)
{
    size_t place = first_ending_after(address);
    return place < mappings.count && mapping_number(place)->start <= address ? mapping_number(place)
                                                                             : NULL;
}

const struct mapping *mapping_of_code(uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    return mapping && mapping->protection & PROT_EXEC ? mapping : NULL;
}

uint64_t mapping_code_limit(const struct mapping *mapping)
{
    size_t index = mapping - mappings.items;
    bool continues =
        index && mapping[-1].start == mapping->end && mapping[-1].protection & PROT_EXEC;
    return continues ? mapping[-1].end : mapping->end;
}

bool mapping_has_other_views(const struct mapping *mapping)
{
    return mapping->is_shared && !mapping->has_one_view;
}

bool mapping_is_volatile(const struct mapping *mapping)
{
    return mapping_has_other_views(mapping) || mapping->protection & PROT_WRITE;
}

static void insert(size_t place, struct mapping mapping)
{
    CHECKED_PUSH(&mappings, mapping);
    memmove(mapping_number(place) + 1, mapping_number(place), place * sizeof mapping);
    *mapping_number(place) = mapping;
}

/* Returns the place of the first mapping from the address on. */
static size_t split_at(uint64_t address)
{
    size_t place = first_ending_after(address);
    if (place == mappings.count || mapping_number(place)->start >= address)
        return place;
    struct mapping upper = *mapping_number(place);
    upper.offset += address - upper.start;
    upper.start = mapping_number(place)->end = address;
    insert(place + 1, upper);
    return place + 1;
}

/* Acts on the part of the range that each mapping of the wanted kind holds. */
static void for_each_piece(uint64_t start, uint64_t end, bool (*is_wanted)(const struct mapping *),
                           void (*act)(uint64_t start, uint64_t end))
{
    for (size_t i = first_ending_after(start); i < mappings.count && mapping_number(i)->start < end;
         i++)
        if (is_wanted(mapping_number(i)))
            act(MAX(start, mapping_number(i)->start), MIN(end, mapping_number(i)->end));
}

static bool may_have_blocks(const struct mapping *mapping)
{
    return mapping->was_executable;
}

static bool is_stable_code(const struct mapping *mapping)
{
    return mapping->protection & PROT_EXEC && !mapping_is_volatile(mapping);
}

static bool is_writable_code(const struct mapping *mapping)
{
    return mapping->protection & PROT_EXEC && mapping->protection & PROT_WRITE;
}

void mappings_each_code(void (*visit)(const struct mapping *mapping))
{
    ARRAY_EACH (mapping, &mappings)
        if (mapping->protection & PROT_EXEC)
            visit(mapping);
}

void mappings_each_writable_code(uint64_t start, uint64_t end,
                                 void (*act)(uint64_t start, uint64_t end))
{
    for_each_piece(start, end, is_writable_code, act);
}

void mappings_invalidate(uint64_t start, uint64_t end)
{
    for_each_piece(start, end, may_have_blocks, invalidate_range);
}

void mappings_mark_shared(uint64_t start, uint64_t end)
{
    mappings_invalidate(start, end);
    write_protection_lift(start, end);
    for (size_t i = first_ending_after(start); i < mappings.count && mapping_number(i)->start < end;
         i++) {
        mapping_number(i)->is_shared = true;
        mapping_number(i)->has_one_view = false;
    }
}

void mappings_expect_views(void)
{
    ARRAY_EACH (mapping, &mappings)
        if (mapping->has_one_view)
            mappings_mark_shared(mapping->start, mapping->end);
}

/* Leaves the translations alone. A mapping of no interest only clears its range. */
static void replace(struct mapping mapping, bool is_new)
{
    INSTRUMENTS_CALL(unmapped, mapping.start, mapping.end, is_new);
    size_t first = split_at(mapping.start), last = split_at(mapping.end);
    if (last > first)
        memmove(mapping_number(last - 1), mapping_number(first) + 1, first * sizeof mapping);
    mappings.count -= last - first;
    mapping.was_executable |= (mapping.protection & PROT_EXEC) != 0;
    mapping.is_pristine &= !(mapping.protection & PROT_WRITE);
    if (mapping.was_executable || mapping.is_shared || mapping.is_pristine || mapping.path)
        insert(first, mapping);
    if (mapping.protection & PROT_EXEC) {
        snapshot_confirm(&mapping);
        returns_note_code(&mapping);
    }
    INSTRUMENTS_CALL(mapped, &mapping);
}

void mappings_add(struct mapping mapping)
{
    mappings_invalidate(mapping.start, mapping.end);
    mapping.age = ++last_age;
    struct timespec now;
    if (mapping.path && !mapping.mapped_ns && !SYSTEM(clock_gettime, CLOCK_REALTIME, &now))
        mapping.mapped_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
    replace(mapping, true);
}

uint64_t mappings_age(void)
{
    return last_age;
}

/* The known mapping, or the gap, that begins at `start` and ends by `end`. */
static struct mapping piece_at(uint64_t start, uint64_t end)
{
    size_t place = first_ending_after(start);
    struct mapping piece = place < mappings.count ? *mapping_number(place) : (struct mapping){end};
    if (piece.start > start)
        return (struct mapping){start, MIN(piece.start, end), .age = last_age};
    piece.offset += start - piece.start;
    piece.start = start;
    piece.end = MIN(piece.end, end);
    return piece;
}

void mappings_remove(uint64_t start, uint64_t end, uint64_t age)
{
    for (struct mapping piece; start < end; start = piece.end) {
        piece = piece_at(start, end);
        if (mapping_at(start) && piece.age <= age)
            mappings_add((struct mapping){piece.start, piece.end});
    }
}

static void suspend_piece(uint64_t start, uint64_t end)
{
    suspend_range(start, end, false);
}

void mappings_before_protect(uint64_t start, uint64_t end, int protection)
{
    if (!is_stable_code(&(struct mapping){.protection = protection}))
        for_each_piece(start, end, is_stable_code, suspend_piece);
}

void mappings_after_protect(uint64_t start, uint64_t end, int protection)
{
    for (struct mapping piece; start < end; start = piece.end) {
        piece = piece_at(start, end);
        if (piece.protection == protection)
            continue;
        if (piece.protection & PROT_EXEC && mapping_is_volatile(&piece))
            invalidate_checked(piece.start, piece.end);
        /* Nothing watches the file of a mapping that was not code from the start. */
        piece.is_shared |= protection & PROT_EXEC && piece.is_pristine && !piece.was_executable;
        piece.protection = protection;
        replace(piece, false);
    }
}
