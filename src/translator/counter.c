#include "translator/counter.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/common.h"
#include "translator/emit.h"
#include "translator/thread.h"

static uint8_t **const cursor = &cache_cursor;
static bool marks_groups;

void counters_mark_groups(void)
{
    if (!EXCHANGE(marks_groups, true))
        cache_drop_all();
}

static uint32_t counter_offset(const struct draft *draft)
{
    return offsetof(struct thread_slab, runs) + block_number(draft->block) * sizeof(uint64_t);
}

static void emit_mark(uint8_t **at, const struct draft *draft)
{
    if (!marks_groups)
        return;
    EMIT(at, PREFIX_GS, 0xc6, 0x04, 0x25); /* mov byte gs:[offset], 1 */
    emit_32(at,
            offsetof(struct thread_slab, has_run) + block_number(draft->block) / BLOCKS_IN_GROUP);
    EMIT(at, 1);
}

static void emit_increment(uint8_t **at, const struct draft *draft)
{
    emit_mark(at, draft);
    emit_on_slot(at, 0xff, 0, counter_offset(draft)); /* inc */
}

void counter_emit_using(uint8_t **at, const struct draft *draft, unsigned spare)
{
    emit_mark(at, draft);
    emit_restore(at, spare, counter_offset(draft));
    unsigned low = spare & 7;
    EMIT(at, REX_WIDE | (spare >> 3) * 5, 0x8d, 0x40 | low << 3 | low); /* lea r, [r + 1] */
    if (low == RSP)
        EMIT(at, 0x24);
    EMIT(at, 1);
    emit_save(at, spare, counter_offset(draft));
}

void counter_emit_on_the_way(uint8_t **at, const struct draft *draft, uint64_t destination)
{
    if (are_flags_dead_at(destination, draft->region)) {
        emit_increment(at, draft);
        return;
    }
    emit_save(at, R11, SLOT_R11);
    counter_emit_using(at, draft, R11);
    emit_restore(at, R11, SLOT_R11);
}

void counter_emit_with_flags(struct draft *draft)
{
    emit_increment(cursor, draft);
    draft->block->counter_end = code_size(draft);
}

void counter_emit_with_register(struct draft *draft, unsigned spare)
{
    counter_emit_using(cursor, draft, spare);
    draft->block->counter_end = code_size(draft);
}

void counter_emit_if_missing(struct draft *draft)
{
    if (draft->block->counter_end)
        return;
    emit_save(cursor, R11, SLOT_R11);
    counter_emit_with_register(draft, R11);
    emit_restore(cursor, R11, SLOT_R11);
}

struct counter_place counter_place(const struct draft *draft)
{
    struct counter_place place = {draft->count, NO_REGISTER};
    for (size_t i = draft->count; i--;) {
        const struct shape *shape = &draft->instructions[i].shape;
        if (shape->overwrites_flags && !shape->loads)
            return (struct counter_place){i, NO_REGISTER};
        if (shape->overwrites_flags)
            place.step = i;
    }
    if (place.step < draft->count)
        return place;
    const struct instruction *last = draft_last(draft);
    bool is_direct = last->shape.kind == KIND_JUMP || last->shape.kind == KIND_CALL;
    if (is_direct && are_flags_dead_at(branch_target(last), draft->region))
        return (struct counter_place){draft->count - 1, NO_REGISTER};
    for (place.step = 0; place.step < draft->count; place.step++) {
        place.spare = dead_register_before(draft->instructions[place.step].bytes);
        if (place.spare != NO_REGISTER)
            break;
    }
    return place;
}

static void emit_prologue_ending(uint8_t **at)
{
    EMIT(at, 0x04, 0x7f, 0x9e); /* add al, 127; sahf: the overflow flag, then the others */
    emit_restore(at, RAX, SLOT_RAX);
    emit_restore(at, RCX, SLOT_RCX);
}

static const uint8_t *emit_prologue_exit(const struct draft *draft, enum exit_kind kind)
{
    uint8_t **cold = cache_cold_cursor();
    const uint8_t *start = *cold;
    emit_prologue_ending(cold);
    EMIT(cold, 0xe9);
    cache_emit_exit(cold, kind, draft->address);
    return start;
}

/* Leaves by EXIT_STALE unless the program's bytes are still those that were read. */
static void emit_check(const struct draft *draft)
{
    const uint8_t *stale = emit_prologue_exit(draft, EXIT_STALE);
    uint8_t bytes[MAX_CHECKED_BYTES + 2 * MAX_INSTRUCTION_LENGTH + 1];
    for (const struct instruction *i = draft->instructions; i < draft->instructions + draft->count;
         i++)
        memcpy(bytes + (i->address - draft->address), i->bytes, sizeof i->bytes);
    emit_constant(cursor, RCX, draft->address);
    for (size_t offset = 0, size = draft->end - draft->address, width; offset < size;
         offset += width) {
        /* Aligned, since the program may have asked for alignment checks. */
        for (width = 4; (draft->address + offset) % width || offset + width > size;)
            width /= 2;
        if (width == 2)
            EMIT(cursor, 0x66);
        EMIT(cursor, width == 1 ? 0x80 : 0x81, 0x79, offset); /* cmp [rcx + offset], bytes */
        emit_bytes(cursor, bytes + offset, width);
        EMIT(cursor, 0x0f, 0x85); /* jne */
        emit_distance(cursor, stale);
    }
}

static void emit_countdown(const struct draft *draft)
{
    emit_on_slot(cursor, 0x83, 7, SLOT_UNTIL_SAMPLE); /* cmp */
    EMIT(cursor, draft->count, 0x0f, 0x8e);           /* jle */
    emit_distance(cursor, emit_prologue_exit(draft, EXIT_SAMPLE));
    emit_on_slot(cursor, 0x83, 5, SLOT_UNTIL_SAMPLE); /* sub */
    EMIT(cursor, draft->count);
}

void counter_emit_prologue(struct draft *draft)
{
    emit_save(cursor, RAX, SLOT_RAX);
    emit_save(cursor, RCX, SLOT_RCX);
    EMIT(cursor, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
    if (draft->is_checked)
        emit_check(draft);
    if (arena->sample_period)
        emit_countdown(draft);
    else
        counter_emit_with_flags(draft);
    emit_prologue_ending(cursor);
    draft->block->counter_end = code_size(draft);
}
