#include "unwind/frame.h"

#include <dwarf.h>

enum {
    MOST_OPERANDS = 16
};

struct operands {
    uint64_t values[MOST_OPERANDS];
    size_t count;
};

static bool push(struct operands *operands, uint64_t value)
{
    if (operands->count == MOST_OPERANDS)
        return false;
    operands->values[operands->count++] = value;
    return true;
}

static bool push_result(struct operands *operands, uint8_t atom, uint64_t left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        return push(operands, left + right);
    case DW_OP_minus:
        return push(operands, left - right);
    case DW_OP_mul:
        return push(operands, left * right);
    case DW_OP_and:
        return push(operands, left & right);
    case DW_OP_or:
        return push(operands, left | right);
    case DW_OP_shl:
        return push(operands, left << right % 64);
    case DW_OP_shr:
        return push(operands, left >> right % 64);
    case DW_OP_ge:
        return push(operands, (int64_t)left >= (int64_t)right);
    case DW_OP_lt:
        return push(operands, (int64_t)left < (int64_t)right);
    default:
        return false;
    }
}

static bool change_top(struct operands *operands, const Dwarf_Op *operation,
                       struct stack_copy *stack)
{
    uint64_t *top = &operands->values[operands->count - 1];
    switch (operation->atom) {
    case DW_OP_deref:
        return stack_read(stack, *top, top);
    case DW_OP_plus_uconst:
        *top += operation->number;
        return true;
    case DW_OP_dup:
        return push(operands, *top);
    case DW_OP_drop:
        operands->count--;
        return true;
    default:
        if (operands->count < 2)
            return false;
        operands->count -= 2;
        return push_result(operands, operation->atom, top[-1], *top);
    }
}

bool expression_evaluate(const Dwarf_Op *operations, size_t count, const struct frame *frame,
                         uint64_t frame_address, struct stack_copy *stack, uint64_t *result)
{
    struct operands operands = {.count = 0};
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        uint8_t atom = operation->atom;
        bool is_done;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            is_done = push(&operands, atom - DW_OP_lit0);
        else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
            is_done = push(&operands, operation->number);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            is_done = push(&operands, frame->registers[atom - DW_OP_breg0] + operation->number);
        else if (atom == DW_OP_call_frame_cfa)
            is_done = push(&operands, frame_address);
        else
            is_done = operands.count && change_top(&operands, operation, stack);
        if (!is_done)
            return false;
    }
    if (operands.count)
        *result = operands.values[operands.count - 1];
    return operands.count;
}
