/* In the cache, R10 holds the log's end and R11 is free for addresses. The program's own values of
 * those two are in the TLS. A value that went through memory from block to block would make each
 * block wait for the one before.
 *
 * A block that names either register gets both back for its length, and borrows two others. An
 * entry becomes part of the log just before the block's last instruction. */
#include "translator/core/emit_log.h"

#include "translator/core/arch.h"
#include "translator/core/work.h"
#include "translator/x86_64/emit.h"
#include "translator/x86_64/operation.h"

enum {
    ALL_REGISTERS = 0xffff,
    HELD_REGISTERS = 1 << R10 | 1 << R11
};

static unsigned free_registers(const struct instruction *instructions, size_t count)
{
    unsigned used = 1 << RSP;
    for (size_t i = 0; i < count; i++)
        used |= operation_decode(&instructions[i])->registers;
    return ALL_REGISTERS & ~used;
}

bool log_needs_new_block(const struct translation *translation, const struct instruction *next)
{
    static unsigned left;
    if (translation->count == 1)
        left = free_registers(translation->instructions, 1);
    left &= free_registers(next, 1);
    unsigned others = left & ~HELD_REGISTERS;
    return ~left & HELD_REGISTERS && !(others & (others - 1));
}

static unsigned take_register(unsigned *choices)
{
    static const uint8_t order[] = {9, 8, 15, 14, 13, RSI, RDI, RDX, RBX, 12, RBP, RCX, RAX};
    const uint8_t *number = order;
    while (!(*choices >> *number & 1))
        number++;
    *choices &= ~(1U << *number);
    return *number;
}

static bool is_plain_register(const struct operand *operand)
{
    return operand->base != NO_REGISTER && operand->index == NO_REGISTER && !operand->displacement;
}

static void borrow_registers(struct translation *translation, unsigned choices)
{
    uint8_t **cursor = hot_cursor(translation);
    struct block *block = translation->block;
    block->borrows_for_log = true;
    block->log_register = take_register(&choices);
    block->address_register = take_register(&choices);
    emit_save(cursor, block->log_register, TLS_LOG_REGISTER);
    emit_save(cursor, block->address_register, TLS_ADDRESS_REGISTER);
    emit_save(cursor, R10, TLS_LOG_END);
    emit_move(cursor, block->log_register, R10);
    emit_restore(cursor, R10, TLS_PROGRAM_R10);
    emit_restore(cursor, R11, TLS_PROGRAM_R11);
}

void emit_log_hold(const struct translation *translation)
{
    uint8_t **cursor = hot_cursor(translation);
    if (!translation->block->borrows_for_log)
        return;
    emit_save(cursor, R10, TLS_PROGRAM_R10);
    emit_save(cursor, R11, TLS_PROGRAM_R11);
    emit_restore(cursor, R10, TLS_LOG_END);
}

static void begin_entry(struct translation *translation, int32_t number, uint32_t word_offset)
{
    uint8_t **cursor = hot_cursor(translation);
    struct block *block = translation->block;
    unsigned choices = free_registers(translation->instructions, translation->count);
    block->log_register = R10;
    block->address_register = R11;
    if (~choices & HELD_REGISTERS)
        borrow_registers(translation, choices);
    emit_on_memory(cursor, 0xc7, 0, block->log_register, 0); /* mov, of the number that follows */
    emit_32(cursor, number);
    translation->logged_words = 1;
    if (!word_offset)
        return;
    emit_restore(cursor, block->address_register, word_offset);
    emit_on_memory(cursor, 0x89, block->address_register, block->log_register,
                   translation->logged_words++ * sizeof(uint64_t));
}

static void log_address(struct translation *translation, const struct instruction *instruction,
                        const struct operand *operand)
{
    uint8_t **cursor = hot_cursor(translation);
    unsigned source =
        is_plain_register(operand) ? operand->base : translation->block->address_register;
    if (instruction->info.is_rip_relative)
        emit_constant(cursor, source, rip_relative_target(instruction));
    else if (!is_plain_register(operand))
        emit_address_of(cursor, source, operand);
    emit_on_memory(cursor, 0x89, source, translation->block->log_register,
                   translation->logged_words++ * sizeof(uint64_t));
}

/* The end of an instruction on a register and a place in the TLS. It must begin with PREFIX_GS. */
static void emit_tls_operand(uint8_t **cursor, unsigned number, uint32_t offset)
{
    EMIT(cursor, (number & 7) << 3 | 4, 0x25);
    emit_32(cursor, offset);
}

/* Turns the indexes at TLS_LANES into addresses. The last comes first, since they grow. */
static void emit_lane_addresses(uint8_t **cursor, const struct decoded_operation *decoded)
{
    emit_save(cursor, RCX, TLS_RCX);
    emit_save_flags(cursor);
    for (unsigned lane = decoded->operation.lanes; lane--;) {
        emit_on_tls(cursor, decoded->has_long_indexes ? 0x8b : 0x63, RCX, /* mov or movsxd */
                    TLS_LANES + lane * (decoded->has_long_indexes ? 8 : 4));
        EMIT(cursor, REX_WIDE, 0x6b, 0xc9, decoded->operand.scale); /* imul rcx, rcx, scale */
        emit_on_tls(cursor, 0x03, RCX, TLS_LANES_BASE);             /* add */
        emit_on_tls(cursor, 0xf7, 0, TLS_LANES_MASK); /* test, with the number that follows */
        emit_32(cursor, 1 << lane);
        EMIT(cursor, 0x75, 2, 0x31, 0xc9); /* jnz, over xor ecx, ecx */
        emit_save(cursor, RCX, TLS_LANES + lane * sizeof(uint64_t));
    }
    emit_restore_flags(cursor);
    emit_restore(cursor, RCX, TLS_RCX);
}

static void log_lanes(struct translation *translation, const struct instruction *instruction,
                      const struct decoded_operation *decoded)
{
    uint8_t **cursor = hot_cursor(translation);
    unsigned spare = translation->block->address_register, vector = decoded->index_vector;
    const struct work work = work_of(instruction);
    emit_note_units(translation, &work, TLS_LANES_MASK);
    emit_address_of(cursor, spare, &decoded->operand);
    emit_save(cursor, spare, TLS_LANES_BASE);
    if (decoded->is_evex) /* vmovups, of the whole register */
        EMIT(cursor, PREFIX_GS, 0x62, 0xf1 ^ (vector & 8) << 4 ^ (vector & 16), 0x7c, 0x48, 0x11);
    else
        EMIT(cursor, PREFIX_GS, 0xc5, 0xfc ^ (vector & 8) << 4, 0x11);
    emit_tls_operand(cursor, vector, TLS_LANES);
    emit_lane_addresses(cursor, decoded);
    for (unsigned lane = 0; lane < decoded->operation.lanes; lane++) {
        emit_restore(cursor, spare, TLS_LANES + lane * sizeof(uint64_t));
        emit_on_memory(cursor, 0x89, spare, translation->block->log_register,
                       translation->logged_words++ * sizeof(uint64_t));
    }
}

void emit_log(struct translation *translation, size_t place, int32_t number, uint32_t word_offset,
              bool with_addresses)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct block *block = translation->block;
    if (!place)
        begin_entry(translation, number, word_offset);
    const struct decoded_operation *decoded = operation_decode(&translation->instructions[place]);
    if (with_addresses && decoded->operation.is_logged)
        log_address(translation, &translation->instructions[place], &decoded->operand);
    if (with_addresses && decoded->operation.lanes)
        log_lanes(translation, &translation->instructions[place], decoded);
    if (place + 1 < translation->count)
        return;
    emit_lea(cursor, block->log_register, block->log_register,
             translation->logged_words * sizeof(uint64_t));
    if (!block->borrows_for_log)
        return;
    emit_save(cursor, block->log_register, TLS_LOG_END);
    emit_restore(cursor, block->log_register, TLS_LOG_REGISTER);
    emit_restore(cursor, block->address_register, TLS_ADDRESS_REGISTER);
}

void registers_recover_from_log(struct thread *thread, const struct block *block, size_t begun)
{
    greg_t *registers = thread->registers;
    if (!*log_end_of(thread))
        return;
    if (!begun || !block->borrows_for_log) {
        *log_end_of(thread) =
            (uint64_t *)EXCHANGE(registers[REG_R10], *tls_word(thread, TLS_PROGRAM_R10));
        registers[REG_R11] = *tls_word(thread, TLS_PROGRAM_R11);
    } else if (begun < block->step_count) {
        registers[context_place_of(block->address_register)] =
            *tls_word(thread, TLS_ADDRESS_REGISTER);
        registers[context_place_of(block->log_register)] = *tls_word(thread, TLS_LOG_REGISTER);
    }
}

/* The store that faulted names the register: REX, an opcode, and ModRM. */
uint64_t *log_move_entry(ucontext_t *context, const uint64_t *entry)
{
    greg_t *registers = context_registers(context);
    const uint8_t *store = (const uint8_t *)registers[REG_RIP];
    int place = context_place_of((store[0] & 1) << 3 | (store[2] & 7));
    return (uint64_t *)EXCHANGE(registers[place], (greg_t)entry);
}
