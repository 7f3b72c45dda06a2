#include "translator/x86_64/operands.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/x86_64/emit.h"
#include "translator/x86_64/zydis.h"

enum repetition {
    REPEAT_NEVER,
    REPEAT_COUNT, /* RCX times, as are the two below at most */
    REPEAT_WHILE_EQUAL,
    REPEAT_WHILE_UNEQUAL,
};

static bool is_global(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.base != ZYDIS_REGISTER_RSP &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
}

static unsigned address_register(ZydisRegister name)
{
    ZydisRegisterClass kind = ZydisRegisterGetClass(name);
    bool is_general = kind == ZYDIS_REGCLASS_GPR64 || kind == ZYDIS_REGCLASS_GPR32;
    return is_general ? (unsigned)ZydisRegisterGetId(name) : NO_REGISTER;
}

static struct operand operand_of(const ZydisDecodedOperand *operand, uint64_t next_instruction)
{
    bool is_relative =
        operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
    return (struct operand){
        .displacement = operand->mem.disp.value + (is_relative ? next_instruction : 0),
        .size = MAX(operand->size / 8, 1),
        .element_size = MAX(operand->element_size / 8, 1),
        .base = address_register(operand->mem.base),
        .index = address_register(operand->mem.index),
        .scale = operand->mem.scale,
        .access = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_READ : 0) |
                  (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITE : 0),
    };
}

static enum repetition repetition_of(const ZydisDecodedInstruction *decoded, bool stores)
{
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_REP)
        return REPEAT_COUNT;
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_REPNE)
        return stores ? REPEAT_COUNT : REPEAT_WHILE_UNEQUAL;
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_REPE)
        return stores ? REPEAT_COUNT : REPEAT_WHILE_EQUAL;
    return REPEAT_NEVER;
}

/* A broadcast reads its one element whichever lanes are chosen. */
static unsigned mask_register_of(const ZydisDecodedInstruction *decoded)
{
    bool is_masked = decoded->avx.mask.reg != ZYDIS_REGISTER_NONE &&
                     decoded->avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID;
    return is_masked ? decoded->avx.mask.reg - ZYDIS_REGISTER_K0 : 0;
}

struct operands operands_of(const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    struct operands operands = {.has_short_address = info->has_short_address};
    if (!info->loads && !info->stores)
        return operands;
    BORROW_LIBC;
    struct decoded decoded;
    if (!decode_fully(instruction, &decoded))
        return operands;
    for (int i = 0; i < decoded.instruction.operand_count; i++)
        if (is_global(&decoded.operands[i]) && operands.count < LENGTH_OF(operands.items))
            operands.items[operands.count++] =
                operand_of(&decoded.operands[i], next_address(instruction));
    operands.repetition = repetition_of(&decoded.instruction, info->stores);
    operands.mask_register = mask_register_of(&decoded.instruction);
    return operands;
}

static uint64_t value_of(const greg_t *registers, unsigned number)
{
    return number == NO_REGISTER ? 0 : registers[context_place_of(number)];
}

static uint64_t in_address_width(const struct operands *operands, uint64_t value)
{
    return operands->has_short_address ? (uint32_t)value : value;
}

static uint64_t address_of(const struct operands *operands, size_t place, const greg_t *registers)
{
    const struct operand *operand = &operands->items[place];
    return in_address_width(operands, operand->displacement + value_of(registers, operand->base) +
                                          value_of(registers, operand->index) * operand->scale);
}

static int64_t stride_of(const struct operands *operands, const greg_t *registers)
{
    return registers[REG_EFL] & FLAG_DIRECTION ? -operands->items->size : operands->items->size;
}

/* A comparison's last round is the first that differs, matches or faults. */
static uint64_t rounds_of(const struct operands *operands, const greg_t *registers)
{
    if (operands->repetition == REPEAT_NEVER)
        return 1;
    uint64_t most = in_address_width(operands, registers[REG_RCX]);
    size_t size = operands->items->size;
    for (uint64_t round = 0; operands->repetition != REPEAT_COUNT && round < most; round++) {
        uint64_t compared[2] = {0, registers[REG_RAX]};
        for (size_t i = 0; i < operands->count; i++) {
            uint64_t address =
                address_of(operands, i, registers) + round * stride_of(operands, registers);
            if (copy_checked(&compared[i], (void *)address, size))
                return round;
        }
        bool is_equal = !memcmp(&compared[0], &compared[1], size);
        if (is_equal != (operands->repetition == REPEAT_WHILE_EQUAL))
            return round + 1;
    }
    return MIN(most, INT64_MAX / sizeof(uint64_t)); /* so that their bytes can be counted */
}

static uint64_t read_mask(unsigned number)
{
    uint64_t masks[8];
    __asm__ volatile(".irp n, 1, 2, 3, 4, 5, 6, 7; kmovq %%k\\n, 8 * \\n(%1); .endr"
                     : "=m"(masks)
                     : "r"(masks));
    return masks[number];
}

/* The offsets are from the operand's first byte. */
static bool is_any_chosen(const struct operands *operands, uint64_t first, uint64_t end)
{
    if (!operands->mask_register)
        return true;
    uint64_t mask = read_mask(operands->mask_register);
    for (uint64_t offset = first; offset < end; offset++)
        if (mask >> offset / operands->items->element_size & 1)
            return true;
    return false;
}

static struct watched_range range_of(const struct operands *operands, size_t place, uint64_t rounds,
                                     const greg_t *registers)
{
    const struct operand *operand = &operands->items[place];
    uint64_t start = address_of(operands, place, registers), size = rounds * operand->size;
    if (stride_of(operands, registers) < 0)
        start -= size - operand->size;
    return (struct watched_range){start, size, operand->access};
}

bool operands_touch(const struct operands *operands, const struct thread *thread,
                    const struct watched_range *range)
{
    const greg_t *registers = thread->registers;
    uint64_t rounds = rounds_of(operands, registers);
    for (size_t i = 0; i < operands->count; i++) {
        struct watched_range own = range_of(operands, i, rounds, registers);
        uint64_t first = MAX(own.start, range->start),
                 last = MIN(own.start + own.size, range->start + range->size);
        if (own.access & range->access && first < last &&
            is_any_chosen(operands, first - own.start, last - own.start))
            return true;
    }
    return false;
}

void string_ranges(const struct thread *thread, struct watched_range ranges[2])
{
    const greg_t *registers = thread->registers;
    const uint8_t *code = (const uint8_t *)registers[REG_RIP];
    struct operands operands = {.repetition = REPEAT_COUNT};
    unsigned size = 4, repeat = 0;
    for (; *code < 0xa4 || *code > 0xaf; code++) {
        size = (*code & 0xf8) == REX_WIDE ? 8 : *code == 0x66 ? 2 : size;
        repeat = *code == 0xf2 ? REPEAT_WHILE_UNEQUAL : *code == 0xf3 ? REPEAT_WHILE_EQUAL : repeat;
        operands.has_short_address |= *code == PREFIX_SHORT_ADDRESS;
    }
    enum {
        MOVS = 0xa4,
        CMPS = 0xa6,
        STOS = 0xaa,
        LODS = 0xac,
        SCAS = 0xae
    } kind = *code & ~1;
    struct operand operand = {
        .size = *code & 1 ? size : 1, .base = RSI, .index = NO_REGISTER, .access = ACCESS_READ};
    if (kind != STOS && kind != SCAS)
        operands.items[operands.count++] = operand;
    operand.base = RDI;
    operand.access = kind == MOVS || kind == STOS ? ACCESS_WRITE : ACCESS_READ;
    if (kind != LODS)
        operands.items[operands.count++] = operand;
    if (kind == CMPS || kind == SCAS)
        operands.repetition = repeat;
    uint64_t rounds = rounds_of(&operands, registers);
    ranges[0] = ranges[1] = (struct watched_range){0};
    for (size_t i = 0; i < operands.count; i++)
        ranges[operands.items[i].base == RDI] = range_of(&operands, i, rounds, registers);
}

static bool is_fixed(const struct operand *operand)
{
    return operand->base == NO_REGISTER && operand->index == NO_REGISTER;
}

bool operands_may_touch(const struct operands *operands, const struct watched_range *range)
{
    for (size_t i = 0; i < operands->count; i++) {
        const struct operand *operand = &operands->items[i];
        uint64_t address = operand->displacement;
        if (operand->access & range->access &&
            (!is_fixed(operand) ||
             (address < range->start + range->size && range->start < address + operand->size)))
            return true;
    }
    return false;
}

/* Adds 1 to RCX if the operand, whose last byte is at R11, overlaps the range. */
static void emit_comparison(const struct translation *translation, const struct operand *operand,
                            const struct watched_range *range)
{
    uint8_t **cursor = hot_cursor(translation);
    const uint64_t *start = cache_literal(translation->source.cache, range->start);
    EMIT(cursor, 0x4c, 0x2b, 0x1d); /* sub r11, [rip + distance] */
    emit_distance(cursor, start);
    EMIT(cursor, 0x49, 0x81, 0xfb); /* cmp r11, size */
    emit_32(cursor, operand->size - 1 + range->size);
    EMIT(cursor, 0x83, 0xd1, 0, 0x4c, 0x03, 0x1d); /* adc ecx, 0; add r11, [rip + distance] */
    emit_distance(cursor, start);
}

/* The log takes these from the program; see emit_log.c. */
static bool may_be_held(unsigned number)
{
    return instruments.watch_instructions && (number == R10 || number == R11);
}

void operands_emit_test(const struct translation *translation, const struct operands *operands,
                        const struct watched_range *ranges, size_t range_count)
{
    uint8_t **cursor = hot_cursor(translation);
    const struct operand *operand = operands->items;
    /* operands_touch has the last word, so the rarer forms are not tested here. */
    if (operands->count != 1 || operands->repetition || operands->has_short_address ||
        is_fixed(operand) || may_be_held(operand->base) || may_be_held(operand->index)) {
        emit_constant(cursor, RCX, 1);
        return;
    }
    emit_save(cursor, R11, TLS_R11);
    emit_address_of(cursor, R11, operand);
    emit_lea(cursor, R11, R11, operand->size - 1);
    emit_save_flags(cursor);
    EMIT(cursor, 0x31, 0xc9); /* xor ecx, ecx */
    for (size_t i = 0; i < range_count; i++)
        if (operand->access & ranges[i].access)
            emit_comparison(translation, operand, &ranges[i]);
    emit_restore_flags(cursor);
    emit_restore(cursor, R11, TLS_R11);
}
