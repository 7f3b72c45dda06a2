#include "translator/translate.h"

#include "base/array.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/gate.h"
#include "translator/marks.h"
#include "translator/syscalls.h"

enum {
    MAX_INSTRUCTION_LENGTH = 15,
    MAX_CHECKED_BYTES = 112, /* so that a signed byte reaches them all */
    MAX_LOOKAHEAD = 12,
    MAX_BLOCKS_AT_ONCE = 16,
    MODRM_REGISTER_BITS = 0x38,
};

struct instruction {
    struct shape shape;
    uint64_t address;
    uint8_t bytes[MAX_INSTRUCTION_LENGTH + 1];
};

/* A block that has been read, and is being written. */
struct draft {
    struct instruction instructions[MAX_BLOCK_INSTRUCTIONS];
    size_t count;
    uint64_t address, end;
    const struct region *region;
    bool is_checked;
    struct block *block;
};

static uint8_t **const cursor = &cache_cursor;
static bool marks_groups;

void translate_with_marks(void)
{
    if (!EXCHANGE(marks_groups, true))
        cache_drop_all();
}

static uint64_t next_address(const struct instruction *instruction)
{
    return instruction->address + instruction->shape.length;
}

static int32_t number_at(const uint8_t *bytes)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static uint64_t branch_target(const struct instruction *instruction)
{
    const uint8_t *end = instruction->bytes + instruction->shape.length;
    return next_address(instruction) +
           (instruction->shape.immediate_size == 1 ? (int8_t)end[-1] : number_at(end - 4));
}

static bool read_instruction(struct instruction *instruction, uint64_t address, uint64_t limit)
{
    size_t available = MIN(limit - address, sizeof instruction->bytes);
    if (available == sizeof instruction->bytes && address % PAGE_BYTES <= PAGE_BYTES - available)
        memcpy(instruction->bytes, (void *)address, sizeof instruction->bytes);
    else if (copy_checked(instruction->bytes, (void *)address, available))
        available = PAGE_BYTES - address % PAGE_BYTES; /* the file ends with this page */
    const struct shape *shape = decode(instruction->bytes, available, &instruction->shape);
    if (!shape)
        return false;
    instruction->shape = *shape;
    instruction->address = address;
    if (shape->kind == KIND_CPU_QUERY && arena->cpu_level == CPU_LEVEL_HOST)
        instruction->shape.kind = KIND_PLAIN;
    return true;
}

static bool are_flags_dead_at(uint64_t address, const struct region *region)
{
    struct instruction next;
    for (int i = 0; i < MAX_LOOKAHEAD; i++, address += next.shape.length) {
        if (address < region->start || address >= region->end ||
            !read_instruction(&next, address, region->end) || next.shape.kind != KIND_PLAIN)
            return false;
        if (next.shape.overwrites_flags || next.shape.reads_flags)
            return next.shape.overwrites_flags;
    }
    return false;
}

static bool is_runnable(enum instruction_kind kind)
{
    return kind != KIND_INVALID && kind != KIND_USES_GS && kind != KIND_UNSUPPORTED;
}

static void refuse_if_untranslatable(enum instruction_kind kind)
{
    if (kind == KIND_USES_GS)
        stop_program(USES_GS_REASON);
    if (kind == KIND_UNSUPPORTED)
        stop_program("it uses a 32-bit system call, a far branch or a memory transaction, which "
                     "the exact engine can't follow");
}

/* `is_reached` says that a thread is about to run the first instruction. */
static void read_block(struct draft *draft, const struct region *region, uint64_t address,
                       bool is_reached)
{
    uint64_t limit = region_code_limit(region);
    draft->address = draft->end = address;
    draft->region = region;
    draft->count = 0;
    draft->is_checked = region_is_volatile(region);
    while (draft->count < MAX_BLOCK_INSTRUCTIONS && draft->end < region->end) {
        struct instruction *next = &draft->instructions[draft->count];
        if ((draft->count && marks_hold(draft->end)) || !read_instruction(next, draft->end, limit))
            return;
        /* Such bytes may be data, or code still to be written, so wait until they are reached. */
        if (!is_runnable(next->shape.kind) && (draft->count || !is_reached))
            return;
        refuse_if_untranslatable(next->shape.kind);
        draft->count++;
        draft->end += next->shape.length;
        /* A store may change the very next instruction, which must then be checked anew. */
        if (next->shape.kind != KIND_PLAIN ||
            (draft->is_checked &&
             (next->shape.may_store_code || draft->end - address > MAX_CHECKED_BYTES)))
            return;
    }
}

static uint32_t counter_offset(const struct draft *draft)
{
    return offsetof(struct thread_slab, runs) + block_number(draft->block) * sizeof(uint64_t);
}

static uint16_t code_size(const struct draft *draft)
{
    return *cursor - cache_code(draft->block->code);
}

static void emit_mark(const struct draft *draft)
{
    if (!marks_groups)
        return;
    EMIT(cursor, PREFIX_GS, 0xc6, 0x04, 0x25); /* mov byte gs:[offset], 1 */
    emit_32(cursor,
            offsetof(struct thread_slab, has_run) + block_number(draft->block) / BLOCKS_IN_GROUP);
    EMIT(cursor, 1);
}

static void emit_count_with_flags(struct draft *draft)
{
    emit_mark(draft);
    emit_on_slot(cursor, 0xff, 0, counter_offset(draft)); /* inc */
    draft->block->counter_end = code_size(draft);
}

static void emit_count_with_register(struct draft *draft, unsigned spare)
{
    emit_mark(draft);
    emit_restore(cursor, spare, counter_offset(draft));
    unsigned low = spare & 7;
    EMIT(cursor, REX_WIDE | (spare >> 3) * 5, 0x8d, 0x40 | low << 3 | low); /* lea r, [r + 1] */
    if (low == RSP)
        EMIT(cursor, 0x24);
    EMIT(cursor, 1);
    emit_save(cursor, spare, counter_offset(draft));
    draft->block->counter_end = code_size(draft);
}

/* For a block that had no better place for its counter. */
static void emit_count_if_missing(struct draft *draft)
{
    if (draft->block->counter_end)
        return;
    emit_save(cursor, R11, SLOT_R11);
    emit_count_with_register(draft, R11);
    emit_restore(cursor, R11, SLOT_R11);
}

/* The instruction before which counting is cheapest, or `count` if it is cheap nowhere. One that
 * touches memory comes second: if it faults, the handler sees flags that it was to overwrite. */
static size_t place_counter(const struct draft *draft)
{
    size_t best = draft->count;
    int best_rank = 0;
    for (size_t i = 0; i < draft->count; i++) {
        const struct shape *shape = &draft->instructions[i].shape;
        int rank = shape->overwrites_flags ? 3 - shape->loads : shape->dead_register != NO_REGISTER;
        if (rank > best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    if (best_rank > 1)
        return best;
    const struct instruction *last = &draft->instructions[draft->count - 1];
    bool is_direct = last->shape.kind == KIND_JUMP || last->shape.kind == KIND_CALL;
    return is_direct && are_flags_dead_at(branch_target(last), draft->region) ? draft->count - 1
                                                                              : best;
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

/* For the blocks that must compare something before they run, and so save the flags. */
static void emit_prologue(struct draft *draft)
{
    emit_save(cursor, RAX, SLOT_RAX);
    emit_save(cursor, RCX, SLOT_RCX);
    EMIT(cursor, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
    if (draft->is_checked)
        emit_check(draft);
    if (arena->sample_period)
        emit_countdown(draft);
    else
        emit_count_with_flags(draft);
    emit_prologue_ending(cursor);
    draft->block->counter_end = code_size(draft);
}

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
        emit_count_with_register(draft, R11);
    gate_emit_check();
    cache_emit_lookup();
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
        emit_count_if_missing(draft);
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
    marks_emit(draft->address);
    if (draft->block->has_prologue)
        emit_prologue(draft);
    size_t counter_place = draft->block->has_prologue ? draft->count : place_counter(draft);
    for (size_t i = 0; i < draft->count; i++) {
        const struct instruction *instruction = &draft->instructions[i];
        if (i == counter_place && instruction->shape.dead_register == NO_REGISTER)
            emit_count_with_flags(draft);
        else if (i == counter_place)
            emit_count_with_register(draft, instruction->shape.dead_register);
        emit_instruction(draft, instruction, &steps[i]);
    }
    emit_count_if_missing(draft);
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
            read_block(draft, draft->region, next, false);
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
    read_block(&draft, region, address, true);
    if (!draft.count)
        return NULL;
    uint32_t entry = with_entry ? cache_emit_entry(address) : 0;
    emit_block(&draft);
    struct block *first = draft.block;
    first->entry = entry;
    translate_following(&draft);
    return first;
}

struct block *translate(uint64_t address, bool with_entry)
{
    struct block *first = translate_run(address, with_entry);
    decode_pause();
    return first;
}
