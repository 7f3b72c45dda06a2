#include "translator/variables.h"

#include "base/array.h"
#include "base/map.h"
#include "translator/accounts.h"
#include "translator/emit.h"
#include "translator/operands.h"
#include "translator/window.h"

enum {
    MAX_VARIABLES = 64 /* so that their checks fit in a block */
};

struct variable {
    struct mark mark;
    uint64_t owner;
    const uint64_t *literal; /* its address, where translated code can read it */
};

static uint8_t **const cursor = &cache_cursor;
static ARRAY(struct variable) variables;
static uint64_t ignored_start, ignored_end;
static ARRAY(struct operands) checked;
static struct map checked_by_address; /* 1 + a place in `checked` */

void variables_add(const struct mark *mark, uint64_t owner)
{
    if (variables.count == MAX_VARIABLES)
        stop_program("its triggers name more than 64 variables");
    struct variable added = {*mark, owner, cache_literal(mark->address)};
    checked_memory(ARRAY_PUSH(&variables, added) ? variables.items : NULL);
    cache_drop_all();
}

void variables_forget(uint64_t start, uint64_t end)
{
    for (size_t i = variables.count; i--;)
        if (variables.items[i].owner >= start && variables.items[i].owner < end)
            variables.items[i] = variables.items[--variables.count];
}

void variables_ignore_code(uint64_t start, uint64_t end)
{
    ignored_start = start;
    ignored_end = end;
}

static bool is_fixed(const struct operand *operand)
{
    return operand->base == NO_REGISTER && operand->index == NO_REGISTER;
}

static bool may_touch(const struct operand *operand, const struct mark *variable)
{
    uint64_t address = operand->displacement;
    return operand->access & variable->access &&
           (!is_fixed(operand) || (address < variable->address + variable->size &&
                                   variable->address < address + operand->size));
}

static unsigned possible_actions(const struct instruction *instruction, struct operands *operands)
{
    if (!variables.count ||
        (instruction->address >= ignored_start && instruction->address < ignored_end))
        return 0;
    *operands = operands_of(instruction);
    unsigned actions = 0;
    ARRAY_EACH (variable, &variables)
        for (size_t i = 0; i < operands->count; i++)
            actions |= may_touch(&operands->items[i], &variable->mark) ? variable->mark.actions : 0;
    return actions;
}

bool variables_need_check(const struct instruction *instruction)
{
    struct operands operands;
    return possible_actions(instruction, &operands);
}

/* lea r11, [base + index * scale + displacement] */
static void emit_address(const struct operand *operand)
{
    bool has_base = operand->base != NO_REGISTER;
    unsigned base = has_base ? operand->base : RBP;
    unsigned index = operand->index == NO_REGISTER ? RSP : operand->index;
    unsigned shift = __builtin_ctz(operand->scale ?: 1);
    EMIT(cursor, 0x4c | index >> 3 << 1 | base >> 3, 0x8d, has_base << 7 | 0x1c,
         shift << 6 | (index & 7) << 3 | (base & 7));
    emit_32(cursor, operand->displacement);
}

/* Adds 1 to RCX if the operand, whose last byte is at R11, overlaps the variable. */
static void emit_comparison(const struct operand *operand, const struct variable *variable)
{
    EMIT(cursor, 0x4c, 0x2b, 0x1d); /* sub r11, [rip + distance] */
    emit_distance(cursor, variable->literal);
    EMIT(cursor, 0x49, 0x81, 0xfb); /* cmp r11, size */
    emit_32(cursor, operand->size - 1 + variable->mark.size);
    EMIT(cursor, 0x83, 0xd1, 0, 0x4c, 0x03, 0x1d); /* adc ecx, 0; add r11, [rip + distance] */
    emit_distance(cursor, variable->literal);
}

/* Leaves RCX at 0 if the operand touches no variable, and all else as it was. */
static void emit_comparisons(const struct operand *operand)
{
    emit_save(cursor, RAX, SLOT_RAX);
    emit_save(cursor, R11, SLOT_R11);
    emit_address(operand);
    EMIT(cursor, 0x9f, 0x0f, 0x90, 0xc0);       /* lahf; seto al */
    EMIT(cursor, 0x31, 0xc9, 0x49, 0x81, 0xc3); /* xor ecx, ecx; add r11, size - 1 */
    emit_32(cursor, operand->size - 1);
    ARRAY_EACH (variable, &variables)
        if (operand->access & variable->mark.access)
            emit_comparison(operand, variable);
    EMIT(cursor, 0x04, 0x7f, 0x9e); /* add al, 127; sahf */
    emit_restore(cursor, RAX, SLOT_RAX);
    emit_restore(cursor, R11, SLOT_R11);
}

static struct operands *operands_at(uint64_t address)
{
    uint64_t *place = checked_memory(map_slot(&checked_by_address, address));
    if (!*place) {
        checked_memory(ARRAY_PUSH(&checked, (struct operands){0}) ? checked.items : NULL);
        *place = checked.count;
    }
    return &checked.items[*place - 1];
}

void variables_emit_check(const struct instruction *instruction)
{
    struct operands operands;
    unsigned actions = possible_actions(instruction, &operands);
    if (!actions)
        return;
    *operands_at(instruction->address) = operands;
    emit_save(cursor, RCX, SLOT_RCX);
    /* The translator has the last word, so the rarer forms just go there. */
    if (operands.count == 1 && !operands.repetition && !operands.has_short_address &&
        !is_fixed(operands.items))
        emit_comparisons(operands.items);
    else
        emit_constant(cursor, RCX, 1);
    window_emit_exit(actions, EXIT_ACCESS, instruction->address);
}

unsigned variables_actions(const struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    const struct operands *operands = operands_at(thread->registers[REG_RIP]);
    unsigned actions = 0;
    ARRAY_EACH (variable, &variables) {
        const struct mark *mark = &variable->mark;
        if (operands_access(operands, thread->registers, mark->address,
                            mark->address + mark->size) &
            mark->access)
            actions |= mark->actions;
    }
    return actions;
}
