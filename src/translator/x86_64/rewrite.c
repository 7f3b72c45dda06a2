/* Copying the program's instructions to the cache. */
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/hotness.h"
#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/x86_64/insertion.h"

enum {
    MODRM_REGISTER_BITS = 0x38
};

static bool is_in_reach(uint8_t **cursor, uint64_t target)
{
    return llabs((int64_t)(target - (uint64_t)*cursor)) < INT32_MAX - PAGE_BYTES;
}

/* The ModRM byte and displacement for `target`, with `trailing` bytes of the instruction to come.
 * If no displacement reaches, `base` must hold the target. */
static void emit_address(uint8_t **cursor, uint8_t register_bits, uint64_t target, unsigned base,
                         size_t trailing)
{
    if (base != NO_REGISTER) {
        EMIT(cursor, 0x40 | register_bits | (base & 7), 0);
    } else if (!fits_32(target) || is_in_reach(cursor, target)) {
        EMIT(cursor, register_bits | 5);
        emit_distance(cursor, (uint8_t *)target - trailing);
    } else {
        EMIT(cursor, register_bits | 4, 0x25);
        emit_32(cursor, target);
    }
}

static bool needs_base(uint8_t **cursor, const struct instruction *instruction, uint64_t target)
{
    /* An absolute address takes a SIB byte, which a stray REX.X would give an index. */
    return !is_in_reach(cursor, target) &&
           (!fits_32(target) || instruction->info.index_and_base & 2 ||
            instruction->info.length == MAX_INSTRUCTION_LENGTH);
}

static void emit_copy(uint8_t **cursor, const struct instruction *instruction, struct step *step)
{
    const struct instruction_info *info = &instruction->info;
    memcpy(*cursor, instruction->bytes, sizeof instruction->bytes);
    if (!info->is_rip_relative) {
        *cursor += info->length;
        return;
    }
    uint64_t target = rip_relative_target(instruction);
    unsigned base = needs_base(cursor, instruction, target) ? info->unused_register : NO_REGISTER;
    if (base != NO_REGISTER) {
        step->borrowed_register = base;
        emit_save(cursor, base, TLS_BORROWED);
        emit_constant(cursor, base, target);
        memcpy(*cursor, instruction->bytes, sizeof instruction->bytes);
    }
    *cursor += info->modrm_offset;
    size_t trailing = info->length - info->modrm_offset - 5;
    emit_address(cursor, instruction->bytes[info->modrm_offset] & MODRM_REGISTER_BITS, target, base,
                 trailing);
    for (size_t i = info->length - trailing; i < info->length; i++)
        EMIT(cursor, instruction->bytes[i]);
    if (base != NO_REGISTER)
        emit_restore(cursor, base, TLS_BORROWED);
}

/* GS is the translator's, so FS stands in for it. This gives FS the base at that place in the TLS.
 */
static void emit_set_fs(uint8_t **cursor, uint32_t offset)
{
    emit_save(cursor, RAX, TLS_RAX);
    if (offset == TLS_PROGRAM_GS) {
        EMIT(cursor, 0xf3, REX_WIDE, 0x0f, 0xae, 0xc0); /* rdfsbase rax */
        emit_save(cursor, RAX, TLS_PROGRAM_FS);
    }
    emit_restore(cursor, RAX, offset);
    EMIT(cursor, 0xf3, REX_WIDE, 0x0f, 0xae, 0xd0); /* wrfsbase rax */
    emit_restore(cursor, RAX, TLS_RAX);
}

static void emit_plain(uint8_t **cursor, const struct instruction *instruction, struct step *step)
{
    if (!instruction->info.has_gs) {
        emit_copy(cursor, instruction, step);
        return;
    }
    struct instruction with_fs = *instruction;
    for (uint8_t *byte = with_fs.bytes; is_prefix(*byte) || is_rex(*byte); byte++)
        *byte = *byte == PREFIX_GS ? PREFIX_FS : *byte;
    step->borrows_thread_pointer = true;
    emit_set_fs(cursor, TLS_PROGRAM_GS);
    emit_copy(cursor, &with_fs, step);
    emit_set_fs(cursor, TLS_PROGRAM_FS);
}

/* mov rcx, the operand of an indirect jump or call. */
static void emit_load_target(uint8_t **cursor, const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    uint64_t target = info->is_rip_relative ? rip_relative_target(instruction) : 0;
    unsigned base =
        info->is_rip_relative && needs_base(cursor, instruction, target) ? RCX : NO_REGISTER;
    if (base != NO_REGISTER)
        emit_constant(cursor, base, target);
    if (info->has_fs || info->has_gs)
        EMIT(cursor, PREFIX_FS);
    if (info->has_short_address)
        EMIT(cursor, PREFIX_SHORT_ADDRESS);
    if (info->is_rip_relative) {
        EMIT(cursor, REX_WIDE, 0x8b);
        emit_address(cursor, RCX << 3, target, base, 0);
        return;
    }
    uint8_t modrm = instruction->bytes[info->modrm_offset];
    EMIT(cursor, REX_WIDE | info->index_and_base, 0x8b, (modrm & ~MODRM_REGISTER_BITS) | RCX << 3);
    for (size_t i = info->modrm_offset + 1; i < info->length; i++)
        EMIT(cursor, instruction->bytes[i]);
}

static void emit_push(const struct translation *translation, uint64_t value)
{
    uint8_t **cursor = hot_cursor(translation);
    if (fits_32(value)) {
        EMIT(cursor, 0x68);
        emit_32(cursor, value);
    } else {
        EMIT(cursor, 0xff, 0x35); /* push [rip + distance] */
        emit_distance(cursor, cache_literal(translation->source.cache, value));
    }
}

static void emit_pop_target(uint8_t **cursor, const struct instruction *instruction)
{
    const uint8_t *end = instruction->bytes + instruction->info.length;
    EMIT(cursor, 0x59); /* pop rcx */
    if (instruction->info.immediate_size)
        emit_lea(cursor, RSP, RSP, end[-2] | end[-1] << 8);
}

/* All of a branch but the jump. An indirect one leaves its target in RCX. */
static void emit_branch_effects(const struct translation *translation,
                                const struct instruction *instruction)
{
    uint8_t **cursor = hot_cursor(translation);
    enum instruction_kind kind = instruction->info.kind;
    if (is_indirect(kind)) {
        emit_save(cursor, RCX, TLS_RCX);
        emit_save(cursor, R11, TLS_R11);
    }
    if (kind == KIND_RETURN) {
        emit_pop_target(cursor, instruction);
    } else if (is_indirect(kind) && instruction->info.has_gs) {
        block_steps(translation->source.cache, translation->block)[translation->count - 1]
            .borrows_thread_pointer = true;
        emit_set_fs(cursor, TLS_PROGRAM_GS);
        emit_load_target(cursor, instruction);
        emit_set_fs(cursor, TLS_PROGRAM_FS);
    } else if (is_indirect(kind)) {
        emit_load_target(cursor, instruction);
    }
    if (is_call(kind) && translation->source.cache->real_returns.are_on)
        returns_emit_call(translation, instruction);
    if (is_call(kind))
        emit_push(translation, next_address(instruction));
    emit_log_hold(translation);
}

static void emit_link(const struct translation *translation, enum condition condition,
                      uint64_t address)
{
    emit_exit_if(translation, hot_cursor(translation), condition, exit_to(translation, address),
                 NULL);
}

static void instrument_branch(struct translation *translation, const struct instruction *branch)
{
    enum instruction_kind kind = branch->info.kind;
    if (kind != KIND_CONDITIONAL && kind != KIND_COUNTED_LOOP)
        INSTRUMENTS_CALL(branch, translation, branch,
                         is_indirect(kind) ? 0 : branch_target(branch));
}

/* If it is taken, it skips the jump that must follow. */
static void emit_counted_loop(uint8_t **cursor, const struct instruction *branch)
{
    if (branch->info.has_short_address)
        EMIT(cursor, PREFIX_SHORT_ADDRESS);
    EMIT(cursor, branch->info.opcode, 5);
}

/* The instruments' code runs only if the branch is taken. */
static void emit_watched_conditional(struct translation *translation,
                                     const struct instruction *branch)
{
    uint8_t **cursor = hot_cursor(translation);
    if (branch->info.kind == KIND_COUNTED_LOOP)
        emit_counted_loop(cursor, branch);
    emit_jump_if(cursor,
                 branch->info.kind == KIND_CONDITIONAL ? (branch->info.opcode & 15) ^ 1 : ALWAYS,
                 *cursor);
    uint8_t *skip = *cursor;
    INSTRUMENTS_CALL(branch, translation, branch, branch_target(branch));
    emit_link(translation, ALWAYS, branch_target(branch));
    patch_jump(skip, *cursor);
}

static void emit_branch(struct translation *translation, const struct instruction *instruction)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct instruction_info *info = &instruction->info;
    if (info->kind == KIND_RETURN && translation->source.cache->real_returns.are_on) {
        returns_emit_return(translation, instruction);
    } else if (is_indirect(info->kind)) {
        lookup_emit_jump(translation->source.cache, cursor, translation->source.version);
    } else if (info->kind == KIND_COUNTED_LOOP ||
               (info->kind == KIND_CONDITIONAL &&
                instruments_watch_edge(translation, branch_target(instruction)))) {
        emit_watched_conditional(translation, instruction);
    } else if (info->kind == KIND_CONDITIONAL) {
        emit_link(translation, info->opcode & 15, branch_target(instruction));
    } else if (!translation->is_followed) {
        emit_link(translation, ALWAYS, branch_target(instruction));
    }
}

/* The translator does the instruction's work, and the thread comes back to the second jump. */
static void emit_handover(const struct translation *translation, struct step *step)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct instruction *last = translation_last(translation);
    bool is_system_call = last->info.kind == KIND_SYSCALL;
    if (is_system_call && last->info.opcode == OPCODE_INT)
        emit_set_byte(&(struct insertion){translation, cursor}, TLS_IS_32_BIT_CALL, true);
    if (!is_system_call && last->info.opcode >= EMULATE_FNSTENV)
        emit_plain(cursor, last, step);
    emit_log_hold(translation);
    struct exit exit = exit_to(translation, translation->end);
    exit.is_far = true;
    emit_exit_if(translation, cursor, ALWAYS, exit,
                 is_system_call ? dispatch_syscall : dispatch_emulated);
    if (!is_system_call) {
        EMIT(cursor, 0xeb, sizeof *last); /* jmp over what `emulate` reads */
        emit_bytes(cursor, last, sizeof *last);
    }
    emit_exit_if(translation, cursor, ALWAYS, exit, NULL);
}

static void count_if_missing(struct translation *translation, unsigned spare)
{
    if (!translation->block->counter_end)
        insertion_count(translation, spare);
}

static void emit_instrumented(struct translation *translation, size_t place, struct step *step)
{
    emit_plain(hot_cursor(translation), &translation->instructions[place], step);
    if (instruments.watch_instructions)
        INSTRUMENTS_CALL(after_instruction, translation, place);
    if (place + 1 == translation->count)
        emit_log_hold(translation);
}

static void emit_last(struct translation *translation, struct step *step)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct instruction *last = translation_last(translation);
    enum instruction_kind kind = last->info.kind;
    if (!is_indirect(kind))
        count_if_missing(translation, NOTHING_IS_FREE);
    if (is_branch(kind)) {
        emit_branch_effects(translation, last);
        count_if_missing(translation, R11);
        instrument_branch(translation, last);
        emit_branch(translation, last);
    } else if (kind == KIND_SYSCALL || kind == KIND_EMULATED) {
        emit_handover(translation, step);
    } else if (kind == KIND_INVALID && last->info.opcode == REFUSAL_TOO_LONG) {
        EMIT(cursor, 0xf4); /* hlt, for the same protection fault */
    } else if (kind == KIND_INVALID) {
        EMIT(cursor, 0x0f, 0x0b); /* ud2 */
    } else if (translation->may_switch_stack) {
        emit_save(cursor, RSP, tls_former_stack);
        emit_instrumented(translation, translation->count - 1, step);
        emit_exit_if(translation, cursor, ALWAYS, exit_to(translation, translation->end),
                     dispatch_stack_switch);
    } else {
        emit_instrumented(translation, translation->count - 1, step);
    }
    if (translation_runs_on(translation) && instruments_watch_edge(translation, translation->end))
        INSTRUMENTS_CALL(branch, translation, last, translation->end);
}

static void instrument_access(struct translation *translation, size_t place)
{
    const struct instruction *instruction = &translation->instructions[place];
    if (instruments.watch_accesses && (instruction->info.loads || instruction->info.stores))
        INSTRUMENTS_CALL(access, translation, instruction);
}

/* Each instruction needs a byte of its own, for patch_trap. */
static void end_step(struct translation *translation, struct step *steps, size_t place)
{
    if (code_size(translation) == (place ? steps[place - 1].code_end : 0))
        EMIT(hot_cursor(translation), 0x90); /* nop */
    steps[place].code_end = code_size(translation);
}

void rewrite_block(struct translation *translation)
{
    struct step *steps = translation_add_block(translation);
    hotness_emit_countdown(translation);
    write_protection_emit_countdown(translation);
    INSTRUMENTS_CALL(block, translation);
    instrument_access(translation, 0);
    translation->block->hooks_end = code_size(translation);
    struct count_place place = {translation->count};
    if (translation->is_checked || instruments.need_prologue)
        insertion_count_in_prologue(translation);
    else
        place = insertion_choose(translation);
    for (size_t i = 0; i < translation->count; i++) {
        if (i)
            instrument_access(translation, i);
        if (i == place.step)
            insertion_count(translation, place.spare);
        if (instruments.watch_instructions)
            INSTRUMENTS_CALL(instruction, translation, i);
        if (i + 1 < translation->count)
            emit_instrumented(translation, i, &steps[i]);
        else
            emit_last(translation, &steps[i]);
        end_step(translation, steps, i);
    }
}

/* If the branch does not lead to `next`, the trace is counted as far as it got. */
static void emit_side_exit(const struct translation *translation, uint64_t next)
{
    const struct instruction *branch = translation_last(translation);
    uint8_t **cold = cold_cursor(translation);
    if (is_indirect(branch->info.kind)) {
        lookup_emit_test(translation->source.cache, next);
        insertion_count_side_exit(translation, 0);
        lookup_emit_jump(translation->source.cache, cold, translation->source.version);
    } else if (branch->info.kind == KIND_CONDITIONAL) {
        bool stays_if_taken = next != translation->end;
        uint64_t other = stays_if_taken ? translation->end : branch_target(branch);
        emit_jump_if(hot_cursor(translation), (branch->info.opcode & 15) ^ stays_if_taken, *cold);
        insertion_count_side_exit(translation, other);
        emit_exit_if(translation, cold, ALWAYS, exit_to(translation, other), NULL);
    }
}

void rewrite_trace_block(struct translation *translation, uint64_t next)
{
    struct step *steps = translation_add_block(translation);
    translation->continues_trace = true;
    translation->block->counter_end = UINT16_MAX;
    INSTRUMENTS_CALL(block, translation);
    for (size_t i = 0; i < translation->count; i++) {
        const struct instruction *instruction = &translation->instructions[i];
        instrument_access(translation, i);
        if (instruments.watch_instructions)
            INSTRUMENTS_CALL(instruction, translation, i);
        if (instruction->info.kind == KIND_PLAIN) {
            emit_instrumented(translation, i, &steps[i]);
        } else {
            emit_branch_effects(translation, instruction);
            instrument_branch(translation, instruction);
            emit_side_exit(translation, next);
        }
        end_step(translation, steps, i);
    }
}

uint8_t *rewrite_stub(struct cache *cache, uint32_t exit_number)
{
    uint8_t **cold = &cache->cold_cursor, *stub = *cold;
    EMIT(cold, PREFIX_GS, 0xc7, 0x04, 0x25); /* mov dword gs:[TLS_EXIT], number */
    emit_32(cold, TLS_EXIT);
    emit_32(cold, exit_number);
    emit_jump(cold, cache->leave);
    return stub;
}

void arch_start_cache(struct cache *cache)
{
    cache->leave = cache->cold_cursor;
    EMIT(&cache->cold_cursor, 0xff, 0x25); /* jmp [rip + distance] */
    emit_distance(&cache->cold_cursor, cache_literal(cache, (uint64_t)leave_cache));
    lookup_start(cache);
    returns_start(cache);
}

void patch_jump(uint8_t *jump_end, const uint8_t *target)
{
    patch_32(jump_end - 4, target - jump_end);
}

void patch_trap(uint8_t *code)
{
    __atomic_store_n(code, 0xcc, __ATOMIC_RELEASE); /* int3 */
}
