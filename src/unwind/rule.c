#include "unwind/rule.h"

#include "base/scope.h"
#include "object/go_table.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

enum {
    ENTRY_CODE_SIZE = 64 /* enough for the dynamic loader's, which has no table */
};

static bool is_small(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct value_rule by_expression(enum value_kind kind, const Dwarf_Op *operations,
                                       size_t count)
{
    return (struct value_rule){.operations = operations, .offset = (int32_t)count, .kind = kind};
}

static bool read_frame_address(struct value_rule *rule, Dwarf_Frame *frame)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) || !count)
        return false;
    if (count > 1 || operations->atom != DW_OP_bregx) {
        *rule = by_expression(VALUE_FROM_EXPRESSION, operations, count);
        return true;
    }
    *rule = (struct value_rule){.kind = VALUE_FROM_REGISTER,
                                .base = operations->number,
                                .offset = (int32_t)operations->number2};
    return operations->number < REGISTER_LIMIT && is_small(operations->number2);
}

enum recovery {
    RECOVERY_NONE, /* the table says that the value is lost */
    RECOVERY_SAME,
    RECOVERY_BY_RULE
};

static enum recovery read_register(struct value_rule *rule, Dwarf_Frame *frame, int number)
{
    Dwarf_Op simple[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, number, simple, &operations, &count))
        return RECOVERY_SAME;
    if (!count)
        return operations ? RECOVERY_NONE : RECOVERY_SAME;
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    if (operations != simple) {
        *rule = by_expression(is_value ? VALUE_FROM_EXPRESSION : VALUE_SAVED_EXPRESSION, operations,
                              count - is_value);
    } else if (simple->atom == DW_OP_regx && simple->number < REGISTER_LIMIT) {
        *rule = (struct value_rule){.kind = VALUE_FROM_REGISTER, .base = simple->number};
    } else if (simple->atom == DW_OP_call_frame_cfa && !is_value) {
        *rule = (struct value_rule){.offset = count > 1 ? (int32_t)simple[1].number : 0};
    } else {
        return RECOVERY_SAME; /* the stack pointer, as the frame's address */
    }
    rule->target = number;
    return RECOVERY_BY_RULE;
}

static bool read_table(struct unwind_rule *rule, const struct unwind_machine *machine,
                       Dwarf_CFI *table, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) ||
        !read_frame_address(&rule->frame_address, frame))
        return false;
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    rule->kind = is_signal ? RULE_SIGNAL : RULE_CALL;
    for (int number = 0; number < machine->program_counter; number++)
        rule->count +=
            read_register(&rule->registers[rule->count], frame, number) == RECOVERY_BY_RULE;

    struct value_rule *caller = &rule->registers[rule->count++];
    *caller = (struct value_rule){.kind = VALUE_FROM_REGISTER, .base = return_column};
    if (read_register(caller, frame, return_column) == RECOVERY_NONE)
        rule->kind = RULE_OUTERMOST;
    else if (return_column < 0 || return_column >= REGISTER_LIMIT)
        rule->kind = RULE_UNKNOWN;
    caller->target = machine->program_counter;
    return true;
}

/* The address is the first instruction, or one byte before it if it was taken for a call's. */
static bool is_signal_return(const struct unwind_machine *machine, const struct object *object,
                             uint64_t address)
{
    size_t size;
    const uint8_t *code = object_bytes(object, address + address % 2, &size);
    return machine->signal_registers && code && size >= sizeof machine->signal_return &&
           !memcmp(code, machine->signal_return, sizeof machine->signal_return);
}

static void describe_signal_frame(struct unwind_rule *rule, const struct unwind_machine *machine)
{
    rule->kind = RULE_SIGNAL;
    rule->frame_address = (struct value_rule){.kind = VALUE_FROM_REGISTER,
                                              .base = machine->stack_pointer,
                                              .offset = (int32_t)machine->signal_registers};
    for (; rule->count <= machine->program_counter; rule->count++)
        rule->registers[rule->count] = (struct value_rule){
            .offset = (int32_t)(rule->count * sizeof(uint64_t)), .target = rule->count};
}

/* On x86-64, Go saves the frame pointer below the return address. On arm64 it saves the return
 * address at the bottom of the frame. */
static bool read_go_table(struct unwind_rule *rule, const struct unwind_machine *machine,
                          struct object *object, uint64_t address)
{
    const int32_t word = sizeof(uint64_t);
    struct go_frame frame;
    if (!go_frame_at(object, address, &frame) || frame.size > INT32_MAX / 2)
        return false;
    if (frame.switches_stack && !frame.is_outermost)
        return true; /* there is no rule, though .debug_frame has one that ignores the switch */
    int32_t size = (int32_t)frame.size + (machine->has_link_register ? 0 : word);
    int32_t saved = machine->has_link_register ? -size : -word;
    rule->kind = frame.is_outermost ? RULE_OUTERMOST : RULE_CALL;
    rule->frame_address = (struct value_rule){
        .kind = VALUE_FROM_REGISTER, .base = machine->stack_pointer, .offset = size};
    struct value_rule *caller = &rule->registers[rule->count++];
    *caller =
        size ? (struct value_rule){.offset = saved}
             : (struct value_rule){.kind = VALUE_FROM_REGISTER, .base = machine->return_address};
    caller->target = machine->program_counter;
    if (frame.size && !machine->has_link_register)
        rule->registers[rule->count++] =
            (struct value_rule){.offset = saved - word, .target = machine->frame_pointer};
    return true;
}

static bool is_entry_code(const struct object *object, uint64_t address)
{
    GElf_Ehdr header;
    return gelf_getehdr(object_elf(object), &header) && header.e_entry &&
           address - header.e_entry < ENTRY_CODE_SIZE;
}

void rule_read(struct unwind_rule *rule, const struct unwind_machine *machine,
               struct object *object, uint64_t offset)
{
    memset(rule, 0, offsetof(struct unwind_rule, registers));
    uint64_t address;
    if (!object_offset_to_address(object, offset, &address))
        return;
    if (is_signal_return(machine, object, address))
        describe_signal_frame(rule, machine);
    else if (read_table(rule, machine, object_eh_frame(object), address) ||
             read_go_table(rule, machine, object, address))
        return;
    else if (is_entry_code(object, address))
        rule->kind = RULE_OUTERMOST;
    else
        read_table(rule, machine, object_debug_frame(object), address);
}
