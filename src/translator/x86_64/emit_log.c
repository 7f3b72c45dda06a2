/* An entry is written through one register, with another for the addresses. Both are the program's
 * again before the block's last instruction, and only then does the entry become part of the log.
 */
#include "translator/core/emit_log.h"

#include "translator/core/arch.h"
#include "translator/x86_64/emit.h"
#include "translator/x86_64/operation.h"

enum {
    ALL_REGISTERS = 0xffff,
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
    return !(left & (left - 1));
}

static unsigned take_register(unsigned *choices)
{
    static const uint8_t order[] = {R11, R10, 9,   8,  15,  14,  13, RSI,
                                    RDI, RDX, RBX, 12, RBP, RCX, RAX};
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

static void begin_entry(struct translation *translation, uint32_t end_offset, int32_t number,
                        uint32_t word_offset, bool with_addresses)
{
    uint8_t **cursor = hot_cursor(translation);
    struct block *block = translation->block;
    unsigned choices = free_registers(translation->instructions, translation->count);
    block->has_log = true;
    block->log_register = block->address_register = take_register(&choices);
    for (size_t i = 0; i < translation->count && block->log_register == block->address_register;
         i++) {
        const struct decoded_operation *decoded = operation_decode(&translation->instructions[i]);
        if (word_offset || (with_addresses && decoded->operation.is_logged &&
                            !is_plain_register(&decoded->operand))) {
            block->address_register = take_register(&choices);
            emit_save(cursor, block->address_register, TLS_ADDRESS_REGISTER);
        }
    }
    emit_save(cursor, block->log_register, TLS_LOG_REGISTER);
    emit_restore(cursor, block->log_register, end_offset);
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

void emit_log(struct translation *translation, size_t place, uint32_t end_offset, int32_t number,
              uint32_t word_offset, bool with_addresses)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct block *block = translation->block;
    if (!place)
        begin_entry(translation, end_offset, number, word_offset, with_addresses);
    const struct decoded_operation *decoded = operation_decode(&translation->instructions[place]);
    if (with_addresses && decoded->operation.is_logged)
        log_address(translation, &translation->instructions[place], &decoded->operand);
    if (place + 1 < translation->count)
        return;
    emit_lea(cursor, block->log_register, block->log_register,
             translation->logged_words * sizeof(uint64_t));
    emit_save(cursor, block->log_register, end_offset);
    emit_restore(cursor, block->log_register, TLS_LOG_REGISTER);
    if (block->address_register != block->log_register)
        emit_restore(cursor, block->address_register, TLS_ADDRESS_REGISTER);
}

void registers_recover_from_log(struct thread *thread, const struct block *block)
{
    thread->registers[context_place_of(block->address_register)] =
        *tls_word(thread, TLS_ADDRESS_REGISTER);
    thread->registers[context_place_of(block->log_register)] = *tls_word(thread, TLS_LOG_REGISTER);
}

/* The store that faulted names the register: REX, an opcode, and ModRM. */
void log_move_entry(ucontext_t *context, const uint64_t *entry)
{
    greg_t *registers = context_registers(context);
    const uint8_t *store = (const uint8_t *)registers[REG_RIP];
    registers[context_place_of((store[0] & 1) << 3 | (store[2] & 7))] = (greg_t)entry;
}
