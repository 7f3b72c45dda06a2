#include "translator/translate.h"

#include "translator/accounts.h"
#include "translator/counter.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/lookup.h"
#include "translator/marks.h"

enum {
    MAX_BLOCKS_AT_ONCE = 32,
    MODRM_REGISTER_BITS = 0x38,
};

static uint8_t **const cursor = &cache_cursor;

static uint64_t rip_relative_target(const struct instruction *instruction)
{
    return next_address(instruction) +
           number_at(instruction->bytes + instruction->shape.modrm_offset + 1);
}

static bool is_in_reach(uint64_t target)
{
    return llabs((int64_t)(target - (uint64_t)*cursor)) < INT32_MAX - PAGE_BYTES;
}

/* The ModRM byte and displacement for `target`, with `trailing` bytes of the instruction to come.
 * If no displacement reaches, `base` must hold the target. */
static void emit_address(uint8_t register_bits, uint64_t target, unsigned base, size_t trailing)
{
    if (base != NO_REGISTER) {
        EMIT(cursor, 0x40 | register_bits | (base & 7), 0);
    } else if (!fits_32(target) || is_in_reach(target)) {
        EMIT(cursor, register_bits | 5);
        emit_distance(cursor, (uint8_t *)target - trailing);
    } else {
        EMIT(cursor, register_bits | 4, 0x25);
        emit_32(cursor, target);
    }
}

static bool needs_base(const struct instruction *instruction, uint64_t target)
{
    /* An absolute address takes a SIB byte, which a stray REX.X would give an index. */
    return !is_in_reach(target) && (!fits_32(target) || instruction->shape.index_and_base & 2 ||
                                    instruction->shape.length == MAX_INSTRUCTION_LENGTH);
}

static void emit_plain(const struct instruction *instruction, struct step *step)
{
    const struct shape *shape = &instruction->shape;
    memcpy(*cursor, instruction->bytes, sizeof instruction->bytes);
    if (!shape->is_rip_relative) {
        *cursor += shape->length;
        return;
    }
    uint64_t target = rip_relative_target(instruction);
    unsigned base = needs_base(instruction, target) ? shape->unused_register : NO_REGISTER;
    if (base != NO_REGISTER) {
        step->borrowed_register = base;
        emit_save(cursor, base, SLOT_BORROWED);
        emit_constant(cursor, base, target);
        memcpy(*cursor, instruction->bytes, sizeof instruction->bytes);
    }
    *cursor += shape->modrm_offset;
    size_t trailing = shape->length - shape->modrm_offset - 5;
    emit_address(instruction->bytes[shape->modrm_offset] & MODRM_REGISTER_BITS, target, base,
                 trailing);
    for (size_t i = shape->length - trailing; i < shape->length; i++)
        EMIT(cursor, instruction->bytes[i]);
    if (base != NO_REGISTER)
        emit_restore(cursor, base, SLOT_BORROWED);
}

/* mov rcx, the operand of an indirect jump or call. */
static void emit_load_target(const struct instruction *instruction)
{
    const struct shape *shape = &instruction->shape;
    uint64_t target = shape->is_rip_relative ? rip_relative_target(instruction) : 0;
    unsigned base = shape->is_rip_relative && needs_base(instruction, target) ? RCX : NO_REGISTER;
    if (base != NO_REGISTER)
        emit_constant(cursor, base, target);
    if (shape->has_fs)
        EMIT(cursor, PREFIX_FS);
    if (shape->has_short_address)
        EMIT(cursor, PREFIX_SHORT_ADDRESS);
    if (shape->is_rip_relative) {
        EMIT(cursor, REX_WIDE, 0x8b);
        emit_address(RCX << 3, target, base, 0);
        return;
    }
    uint8_t modrm = instruction->bytes[shape->modrm_offset];
    EMIT(cursor, REX_WIDE | shape->index_and_base, 0x8b, (modrm & ~MODRM_REGISTER_BITS) | RCX << 3);
    for (size_t i = shape->modrm_offset + 1; i < shape->length; i++)
        EMIT(cursor, instruction->bytes[i]);
}

static void emit_push(uint64_t value)
{
    if (fits_32(value)) {
        EMIT(cursor, 0x68);
        emit_32(cursor, value);
    } else {
        EMIT(cursor, 0xff, 0x35); /* push [rip + distance] */
        emit_distance(cursor, cache_literal(value));
    }
}

static void emit_pop_target(const struct instruction *instruction)
{
    const uint8_t *end = instruction->bytes + instruction->shape.length;
    EMIT(cursor, 0x59); /* pop rcx */
    if (instruction->shape.immediate_size)
        EMIT(cursor, REX_WIDE, 0x8d, 0xa4, 0x24, end[-2], end[-1], 0, 0); /* lea rsp, [rsp + n] */
}

static void emit_indirect(struct draft *draft, const struct instruction *instruction)
{
    emit_save(cursor, RCX, SLOT_RCX);
    emit_save(cursor, R11, SLOT_R11);
    if (instruction->shape.kind == KIND_RETURN)
        emit_pop_target(instruction);
    else
        emit_load_target(instruction);
    if (instruction->shape.kind == KIND_INDIRECT_CALL)
        emit_push(next_address(instruction));
    if (!draft->block->counter_end)
        counter_emit_with_register(draft, R11);
    gate_emit_check();
    lookup_emit_jump();
}

static void emit_exit(enum exit_kind kind, uint64_t address)
{
    emit_padding(cursor, 1, 4);
    EMIT(cursor, 0xe9);
    cache_emit_exit(cursor, kind, address);
}

static void emit_direct(const struct instruction *instruction)
{
    const struct shape *shape = &instruction->shape;
    switch (shape->kind) {
    case KIND_CONDITIONAL:
        emit_padding(cursor, 2, 4);
        EMIT(cursor, 0x0f, 0x80 | (shape->opcode & 15));
        cache_emit_exit(cursor, EXIT_LINK, branch_target(instruction));
        break;
    case KIND_COUNTED_LOOP:
        emit_padding(cursor, 5 + shape->has_short_address, 4);
        if (shape->has_short_address)
            EMIT(cursor, PREFIX_SHORT_ADDRESS);
        EMIT(cursor, shape->opcode, 2, 0xeb, 5); /* if taken, skip the jump over the exit */
        emit_exit(EXIT_LINK, branch_target(instruction));
        break;
    case KIND_CALL:
        emit_push(next_address(instruction));
        emit_exit(EXIT_LINK, branch_target(instruction));
        break;
    case KIND_JUMP:
        emit_exit(EXIT_LINK, branch_target(instruction));
        break;
    case KIND_SYSCALL:
    case KIND_CPU_QUERY:
        /* The thread comes back to the second jump. */
        emit_exit(shape->kind == KIND_SYSCALL ? EXIT_SYSCALL : EXIT_CPU_QUERY,
                  next_address(instruction));
        emit_exit(EXIT_LINK, next_address(instruction));
        break;
    default:
        EMIT(cursor, 0x0f, 0x0b); /* ud2 */
    }
}

static void emit_instruction(struct draft *draft, const struct instruction *instruction,
                             struct step *step)
{
    if (instruction->shape.kind == KIND_PLAIN) {
        emit_plain(instruction, step);
    } else if (is_indirect(instruction->shape.kind)) {
        emit_indirect(draft, instruction);
    } else {
        counter_emit_if_missing(draft);
        emit_direct(instruction);
    }
    step->code_end = code_size(draft);
}

static void emit_block(struct draft *draft)
{
    struct step read[MAX_BLOCK_INSTRUCTIONS], *steps;
    for (size_t i = 0; i < draft->count; i++) {
        const struct shape *shape = &draft->instructions[i].shape;
        read[i] = (struct step){.length = shape->length,
                                .kind = shape->kind,
                                .loads = shape->loads,
                                .stores = shape->stores};
    }
    draft->block = cache_add(draft->address, read, draft->count, &steps);
    draft->block->has_prologue = draft->is_checked || arena->sample_period;
    if (arena->triggers.has_names)
        marks_emit(draft->instructions);
    draft->block->marks_end = code_size(draft);
    if (draft->block->has_prologue)
        counter_emit_prologue(draft);
    size_t place = draft->block->has_prologue ? draft->count : counter_place(draft);
    for (size_t i = 0; i < draft->count; i++) {
        const struct instruction *instruction = &draft->instructions[i];
        if (i == place && instruction->shape.dead_register == NO_REGISTER)
            counter_emit_with_flags(draft);
        else if (i == place)
            counter_emit_with_register(draft, instruction->shape.dead_register);
        emit_instruction(draft, instruction, &steps[i]);
    }
    counter_emit_if_missing(draft);
}

static bool runs_on(const struct draft *draft)
{
    enum instruction_kind last = draft->instructions[draft->count - 1].shape.kind;
    return last == KIND_PLAIN || last == KIND_CONDITIONAL || last == KIND_COUNTED_LOOP;
}

static void translate_following(struct draft *draft)
{
    for (int count = 1; runs_on(draft); count++) {
        uint64_t next = draft->end;
        draft->count = 0;
        if (count < MAX_BLOCKS_AT_ONCE && !cache_find(next))
            draft_read(draft, draft->region, next, false);
        if (!draft->count) {
            emit_exit(EXIT_LINK, next);
            return;
        }
        emit_block(draft);
        draft->block->is_fallen_into = true;
    }
}

static struct block *translate_run(uint64_t address, bool with_entry)
{
    const struct region *region = region_of_code(address);
    if (!region)
        return NULL;
    struct draft draft;
    draft_read(&draft, region, address, true);
    if (!draft.count)
        return NULL;
    uint32_t entry = with_entry ? lookup_emit_entry(address) : 0;
    emit_block(&draft);
    struct block *first = draft.block;
    first->entry = entry;
    translate_following(&draft);
    return first;
}

/* The vDSO reads the clock again if it ticked meanwhile. Stopping to translate in the middle would
 * make that likely, and the count vary. */
static void translate_all_reachable(const struct region *region, uint32_t first_exit)
{
    for (uint32_t number = first_exit; number < cache_exit_count(); number++) {
        struct exit *exit = cache_exit(number);
        if (exit->kind != EXIT_LINK || region_of_code(exit->address) != region)
            continue;
        struct block *target = cache_find(exit->address) ?: translate_run(exit->address, false);
        if (target)
            cache_link(exit, target);
    }
}

struct block *translate(uint64_t address, bool with_entry)
{
    uint32_t first_exit = cache_exit_count();
    struct block *first = translate_run(address, with_entry);
    if (first && region_of_code(address)->is_vdso)
        translate_all_reachable(region_of_code(address), first_exit);
    decode_pause();
    return first;
}
