#include "translator/x86_64/insertion.h"

#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"

enum {
    MAX_LOOKAHEAD = 12
};

/* For one that overwrites_flags. inc and dec keep the carry flag, and adc and sbb read it. */
static unsigned free_before(const struct instruction_info *info)
{
    return info->reads_flags || info->opcode >= 0xfe ? FLAGS_BUT_CARRY_ARE_FREE : FLAGS_ARE_FREE;
}

static unsigned flags_free_at(const struct translation *translation, uint64_t address)
{
    struct instruction next = {0};
    for (int i = 0; i < MAX_LOOKAHEAD; i++, address += next.info.length) {
        if (!translation_peek(translation, address, &next) || next.info.kind != KIND_PLAIN)
            break;
        if (next.info.overwrites_flags)
            return free_before(&next.info);
        if (next.info.reads_flags)
            break;
    }
    return NOTHING_IS_FREE;
}

bool are_all_flags_dead_at(const struct translation *translation, uint64_t address)
{
    return flags_free_at(translation, address) == FLAGS_ARE_FREE;
}

/* An instruction that touches memory comes second: if it faults, the handler sees flags that it was
 * to overwrite. */
struct count_place insertion_choose(const struct translation *translation)
{
    size_t count = translation->count, step = count;
    for (size_t i = count; i--;) {
        const struct instruction_info *info = &translation->instructions[i].info;
        if (info->overwrites_flags && !info->loads)
            return (struct count_place){i, free_before(info)};
        if (info->overwrites_flags)
            step = i;
    }
    if (step < count)
        return (struct count_place){step, free_before(&translation->instructions[step].info)};
    const struct instruction *last = translation_last(translation);
    bool is_direct = last->info.kind == KIND_JUMP || last->info.kind == KIND_CALL;
    unsigned at_target =
        is_direct ? flags_free_at(translation, branch_target(last)) : NOTHING_IS_FREE;
    if (at_target != NOTHING_IS_FREE)
        return (struct count_place){count - 1, at_target};
    for (step = 0; step < count; step++) {
        unsigned spare = dead_register_before(translation->instructions[step].bytes);
        /* R10 may hold the log's end. */
        if (spare != NO_REGISTER && spare != R10)
            return (struct count_place){step, spare};
    }
    return (struct count_place){count, NOTHING_IS_FREE};
}

static void run_hooks(const struct translation *translation, uint8_t **cursor, unsigned spare)
{
    struct insertion at = {translation, cursor, spare == NOTHING_IS_FREE ? R11 : spare};
    if (spare == NOTHING_IS_FREE)
        emit_save(cursor, R11, TLS_R11);
    INSTRUMENTS_CALL(count, translation, &at);
    if (spare == NOTHING_IS_FREE)
        emit_restore(cursor, R11, TLS_R11);
}

void insertion_count(struct translation *translation, unsigned spare)
{
    run_hooks(translation, hot_cursor(translation), spare);
    translation->block->counter_end = code_size(translation);
}

void insertion_count_side_exit(const struct translation *translation, uint64_t destination)
{
    run_hooks(translation, cold_cursor(translation),
              destination ? flags_free_at(translation, destination) : R11);
}

void emit_add(struct insertion *at, uint32_t offset, int32_t amount)
{
    if (at->spare < NO_REGISTER) {
        emit_restore(at->cursor, at->spare, offset);
        emit_lea(at->cursor, at->spare, at->spare, amount);
        emit_save(at->cursor, at->spare, offset);
    } else if (amount == 1) {
        emit_on_tls(at->cursor, 0xff, 0, offset); /* inc, which leaves the carry flag alone */
    } else if (at->spare == FLAGS_ARE_FREE) {
        bool is_short = amount == (int8_t)amount;
        emit_on_tls(at->cursor, is_short ? 0x83 : 0x81, 0, offset); /* add */
        emit_bytes(at->cursor, &amount, is_short ? 1 : sizeof amount);
    } else {
        emit_save(at->cursor, R11, TLS_R11);
        emit_add(&(struct insertion){at->translation, at->cursor, R11}, offset, amount);
        emit_restore(at->cursor, R11, TLS_R11);
    }
}

void emit_set_byte(struct insertion *at, uint32_t offset, uint8_t value)
{
    EMIT(at->cursor, PREFIX_GS, 0xc6, 0x04, 0x25); /* mov byte gs:[offset], value */
    emit_32(at->cursor, offset);
    EMIT(at->cursor, value);
}

static void emit_prologue_ending(uint8_t **cursor)
{
    emit_restore_flags(cursor);
    emit_restore(cursor, RCX, TLS_RCX);
}

static const uint8_t *emit_prologue_exit(const struct translation *translation,
                                         exit_handler *handler)
{
    uint8_t **cold = cold_cursor(translation);
    const uint8_t *start = *cold;
    emit_prologue_ending(cold);
    emit_exit_if(translation, cold, ALWAYS, exit_to(translation, translation->address), handler);
    return start;
}

void emit_exit_at_most(struct insertion *at, uint32_t offset, int32_t limit, exit_handler *handler)
{
    emit_on_tls(at->cursor, 0x81, 7, offset); /* cmp */
    emit_32(at->cursor, limit);
    emit_jump_if(at->cursor, IF_LESS_OR_EQUAL, emit_prologue_exit(at->translation, handler));
}

void emit_cheap_countdown(struct translation *translation, uint32_t offset, exit_handler *handler)
{
    for (size_t i = 0; i < translation->count; i++) {
        const struct instruction_info *info = &translation->instructions[i].info;
        if (info->reads_flags)
            return;
        if (!info->overwrites_flags)
            continue;
        emit_on_tls(hot_cursor(translation), 0xff, 1, offset); /* dec */
        emit_exit_if(translation, hot_cursor(translation), IF_LESS_OR_EQUAL,
                     exit_to(translation, translation->address), handler);
        return;
    }
}

void emit_branch_countdown(struct translation *translation, uint32_t offset, uint64_t target,
                           exit_handler *handler)
{
    uint8_t **cursor = hot_cursor(translation), **cold = cold_cursor(translation);
    if (target && flags_free_at(translation, target) != NOTHING_IS_FREE) {
        emit_on_tls(cursor, 0xff, 1, offset); /* dec */
        emit_exit_if(translation, cursor, IF_LESS_OR_EQUAL, exit_to(translation, target), handler);
        return;
    }
    emit_save_flags(cursor);
    emit_on_tls(cursor, 0xff, 1, offset);
    emit_jump_if(cursor, IF_LESS_OR_EQUAL, *cold);
    emit_restore_flags(cursor);

    emit_restore_flags(cold);
    if (!target) /* so it is in RCX */
        emit_save(cold, RCX, TLS_BORROWED);
    emit_jump(cold, *cold);
    struct cache *cache = translation->source.cache;
    struct exit exit = {target, *cold - cache->start, .version = translation->source.version,
                        .is_indirect = !target};
    if (!target) {
        emit_save(cold, RCX, TLS_RCX);
        emit_save(cold, R11, TLS_R11);
        emit_restore(cold, RCX, TLS_BORROWED);
    }
    emit_jump(cold, *cursor);
    cache_add_exit(cache, exit, handler); /* only now, since its stub is cold code too */
}

/* Leaves the cache unless the program's bytes are still those that were read. */
static void emit_check(const struct translation *translation)
{
    uint8_t **cursor = hot_cursor(translation);
    const uint8_t *stale = emit_prologue_exit(translation, dispatch_stale);
    uint8_t bytes[MAX_CHECKED_BYTES + 2 * MAX_INSTRUCTION_LENGTH + 1];
    uint64_t start = translation->address;
    for (const struct instruction *i = translation->instructions;
         i <= translation_last(translation); i++)
        memcpy(bytes + (i->address - start), i->bytes, sizeof i->bytes);
    emit_constant(cursor, RCX, start);
    for (size_t offset = 0, size = translation->end - start, width; offset < size;
         offset += width) {
        /* Aligned, since the program may have asked for alignment checks. */
        for (width = 4; (start + offset) % width || offset + width > size;)
            width /= 2;
        if (width == 2)
            EMIT(cursor, 0x66);
        EMIT(cursor, width == 1 ? 0x80 : 0x81, 0x79, offset); /* cmp [rcx + offset], bytes */
        emit_bytes(cursor, bytes + offset, width);
        emit_jump_if(cursor, IF_NOT_EQUAL, stale);
    }
}

void insertion_count_in_prologue(struct translation *translation)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, RCX, TLS_RCX);
    emit_save_flags(cursor);
    if (translation->is_checked)
        emit_check(translation);
    run_hooks(translation, cursor, FLAGS_ARE_FREE);
    emit_prologue_ending(cursor);
    translation->block->has_prologue = true;
    translation->block->counter_end = code_size(translation);
}
