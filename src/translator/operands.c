#include "translator/operands.h"

#include "base/array.h"
#include "translator/signals.h"

#include <Zydis/Zydis.h>

static bool is_global(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.base != ZYDIS_REGISTER_RSP &&
           operand->mem.segment != ZYDIS_REGISTER_FS;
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
    const struct shape *shape = &instruction->shape;
    struct operands operands = {.has_short_address = shape->has_short_address};
    if (!shape->loads && !shape->stores)
        return operands;
    BORROW_LIBC;
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, instruction->bytes, shape->length, &decoded, all)))
        return operands;
    for (int i = 0; i < decoded.operand_count; i++)
        if (is_global(&all[i]) && operands.count < LENGTH_OF(operands.items))
            operands.items[operands.count++] = operand_of(&all[i], next_address(instruction));
    operands.repetition = repetition_of(&decoded, shape->stores);
    operands.mask_register = mask_register_of(&decoded);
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

unsigned operands_access(const struct operands *operands, const greg_t *registers, uint64_t start,
                         uint64_t end)
{
    unsigned access = 0;
    uint64_t rounds = rounds_of(operands, registers);
    for (size_t i = 0; i < operands->count; i++) {
        const struct operand *operand = &operands->items[i];
        uint64_t low = address_of(operands, i, registers), size = rounds * operand->size;
        if (stride_of(operands, registers) < 0)
            low -= size - operand->size;
        uint64_t first = MAX(low, start), last = MIN(low + size, end);
        if (first < last && is_any_chosen(operands, first - low, last - low))
            access |= operand->access;
    }
    return access;
}
