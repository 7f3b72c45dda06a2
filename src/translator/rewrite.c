#include "translator/rewrite.h"

#include "translator/accounts.h"
#include "translator/counter.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/heat.h"
#include "translator/lookup.h"
#include "translator/marks.h"

enum {
    MODRM_REGISTER_BITS = 0x38
};

static uint8_t **const cursor = &cache_cursor;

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

/* All of an indirect branch but the jump, whose target it leaves in RCX. */
static void emit_indirect_effects(const struct instruction *instruction)
{
    emit_save(cursor, RCX, SLOT_RCX);
    emit_save(cursor, R11, SLOT_R11);
    if (instruction->shape.kind == KIND_RETURN)
        emit_pop_target(instruction);
    else
        emit_load_target(instruction);
    if (instruction->shape.kind == KIND_INDIRECT_CALL)
        emit_push(next_address(instruction));
}

static void emit_indirect(struct draft *draft, const struct instruction *instruction)
{
    emit_indirect_effects(instruction);
    if (!draft->block->counter_end)
        counter_emit_with_register(draft, R11);
    gate_emit_check();
    lookup_emit_jump(cursor);
}

static void emit_exit(enum exit_kind kind, uint64_t address)
{
    emit_padding(cursor, 1, 4);
    EMIT(cursor, 0xe9);
    cache_emit_exit(cursor, kind, address);
}

void rewrite_jump(uint64_t address)
{
    emit_exit(EXIT_LINK, address);
}

static void emit_direct(const struct draft *draft, const struct instruction *instruction)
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
    case KIND_JUMP:
        if (shape->kind == KIND_CALL)
            emit_push(next_address(instruction));
        if (!draft->is_followed)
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
        emit_direct(draft, instruction);
    }
    step->code_end = code_size(draft);
}

/* Returns the block's steps. */
static struct step *add_block(struct draft *draft)
{
    struct step read[MAX_BLOCK_INSTRUCTIONS], *steps;
    for (size_t i = 0; i < draft->count; i++) {
        const struct shape *shape = &draft->instructions[i].shape;
        read[i] = (struct step){.length = shape->length,
                                .kind = shape->kind,
                                .loads = shape->loads,
                                .stores = shape->stores};
    }
    draft->block = cache_add(draft->address, draft->role, read, draft->count, &steps);
    return steps;
}

void rewrite_block(struct draft *draft)
{
    struct step *steps = add_block(draft);
    heat_emit_check(draft);
    draft->block->has_prologue = draft->is_checked || arena->sample_period;
    if (arena->triggers.has_names)
        marks_emit(draft);
    if (draft->block->has_prologue)
        counter_emit_prologue(draft);
    struct counter_place place =
        draft->block->has_prologue ? (struct counter_place){draft->count} : counter_place(draft);
    for (size_t i = 0; i < draft->count; i++) {
        if (i == place.step && place.spare == NO_REGISTER)
            counter_emit_with_flags(draft);
        else if (i == place.step)
            counter_emit_with_register(draft, place.spare);
        emit_instruction(draft, &draft->instructions[i], &steps[i]);
    }
    counter_emit_if_missing(draft);
}

/* If the branch does not lead to `next`, the trace is counted as far as it got. */
static void emit_side_exit(const struct draft *draft, uint64_t next)
{
    const struct instruction *branch = draft_last(draft);
    bool stays_if_taken = next != draft->end;
    uint64_t other = stays_if_taken ? draft->end : branch_target(branch);
    uint8_t **cold = cache_cold_cursor();
    EMIT(cursor, 0x0f, 0x80 | ((branch->shape.opcode & 15) ^ stays_if_taken));
    emit_distance(cursor, *cold);
    counter_emit_on_the_way(cold, draft, other);
    emit_padding(cold, 1, 4);
    EMIT(cold, 0xe9);
    cache_emit_exit(cold, EXIT_LINK, other);
}

static void emit_expectation(const struct draft *draft, uint64_t next)
{
    emit_indirect_effects(draft_last(draft));
    lookup_emit_test(next);
    counter_emit_using(cache_cold_cursor(), draft, R11);
    lookup_emit_jump(cache_cold_cursor());
}

void rewrite_passage(struct draft *draft, uint64_t next)
{
    struct step *steps = add_block(draft);
    draft->block->counter_end = UINT16_MAX;
    for (size_t i = 0; i < draft->count; i++) {
        const struct instruction *instruction = &draft->instructions[i];
        enum instruction_kind kind = instruction->shape.kind;
        if (kind == KIND_PLAIN)
            emit_plain(instruction, &steps[i]);
        else if (kind == KIND_CONDITIONAL)
            emit_side_exit(draft, next);
        else if (kind == KIND_CALL)
            emit_push(draft->end);
        else if (is_indirect(kind))
            emit_expectation(draft, next);
        steps[i].code_end = code_size(draft);
    }
}
