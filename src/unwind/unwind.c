#include "unwind/unwind.h"

#include "base/scope.h"
#include "unwind/search.h"
#include "unwind/walk.h"

enum {
    OFFSET_BITS = 40 /* of an address's key; the object's number is above them */
};

static const struct unwind_rule no_rule = {RULE_UNKNOWN};

bool walk_enter_mapping(struct walk *walk, uint64_t address)
{
    if (address >= walk->mapping.start && address < walk->mapping.end)
        return true;
    const struct mapping *found = walk->locate(walk->context, address);
    if (!found)
        return false;
    struct map *numbers = &walk->unwinder->object_numbers;
    uint64_t *number = map_upsert(numbers, (uintptr_t)found->module->object);
    if (!number)
        return false;
    *number = *number ?: numbers->count;
    walk->object_key = *number << OFFSET_BITS;
    walk->mapping = *found;
    walk->object = found->module->object;
    return true;
}

static const struct unwind_rule *learn_rule(struct walk *walk, uint64_t offset)
{
    struct unwinder *unwinder = walk->unwinder;
    struct unwind_rule rule;
    rule_read(&rule, walk->machine, walk->object, offset);
    const struct unwind_rule *kept = intern_keep(&unwinder->rules, &rule, rule_size(&rule));
    if (!kept)
        return &no_rule;
    map_put(&unwinder->rules_by_pc, walk->object_key | offset, (uintptr_t)kept);
    return kept;
}

const struct unwind_rule *walk_rule_at(struct walk *walk, uint64_t address)
{
    uint64_t offset = mapping_file_offset(&walk->mapping, address);
    if (!walk->object || offset >> OFFSET_BITS)
        return &no_rule;
    const uint64_t *known = map_find(&walk->unwinder->rules_by_pc, walk->object_key | offset);
    return known ? (const struct unwind_rule *)(uintptr_t)*known : learn_rule(walk, offset);
}

static inline bool evaluate(struct walk *walk, const struct value_rule *rule,
                            uint64_t frame_address, uint64_t *value)
{
    if (rule->kind == VALUE_SAVED)
        return stack_read(&walk->stack, frame_address + rule->offset, value);
    if (rule->kind == VALUE_FROM_REGISTER) {
        *value = walk->frame.registers[rule->base] + rule->offset;
        return true;
    }
    uint64_t result;
    if (!expression_evaluate(rule->operations, rule->offset, &walk->frame, frame_address,
                             &walk->stack, &result))
        return false;
    if (rule->kind == VALUE_SAVED_EXPRESSION)
        return stack_read(&walk->stack, result, value);
    *value = result;
    return true;
}

static bool find_frame_address(struct walk *walk, const struct unwind_rule *rule, uint64_t *address)
{
    const struct unwind_machine *machine = walk->machine;
    /* A frame record told nothing of the stack pointer, but the rule says where the next lies. */
    for (size_t i = 0; walk->came_by_record && machine->has_link_register && i < rule->count; i++) {
        const struct value_rule *saved = &rule->registers[i];
        if (saved->target == machine->frame_pointer && saved->kind == VALUE_SAVED &&
            rule->kind == RULE_CALL) {
            *address = walk->frame.registers[machine->frame_pointer] - saved->offset;
            return true;
        }
    }
    return evaluate(walk, &rule->frame_address, 0, address);
}

static bool step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
    uint64_t frame_address, values[REGISTER_LIMIT], *registers = walk->frame.registers;
    const struct value_rule *saved = rule->registers;
    const size_t count = rule->count;
    if (!find_frame_address(walk, rule, &frame_address))
        return false;
    for (size_t i = 0; i < count; i++) {
        /* Tables still list a register that an epilogue has restored from below the copy. */
        values[i] = registers[saved[i].target];
        if (!evaluate(walk, &saved[i], frame_address, &values[i]) && walk->stack.was_outrun)
            return false;
    }
    registers[walk->machine->stack_pointer] = frame_address;
    for (size_t i = 0; i < count; i++)
        registers[saved[i].target] = values[i];
    walk->came_by_record = false;
    return true;
}

bool walk_step_by_record(struct walk *walk)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t *registers = walk->frame.registers, record = registers[machine->frame_pointer];
    if (record < registers[machine->stack_pointer] || record % WORD ||
        !stack_read(&walk->stack, record + WORD, &registers[machine->program_counter]) ||
        !stack_read(&walk->stack, record, &registers[machine->frame_pointer]))
        return false;
    registers[machine->stack_pointer] = record + FRAME_RECORD_SIZE;
    walk->came_by_record = true;
    return true;
}

/* Code in a file but in no table, such as a PLT stub, has usually not touched the stack. */
static bool step_out_of_stub(struct walk *walk)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t *registers = walk->frame.registers, caller = 0, recorded = 0;
    struct stack_copy stack = walk->stack; /* a wrong guess must not count as outrunning it */
    if (machine->has_link_register) {
        caller = registers[machine->return_address] & machine->address_mask;
        stack_read(&stack, registers[machine->frame_pointer] + WORD, &recorded);
    } else {
        stack_read(&stack, registers[machine->stack_pointer], &caller);
    }
    if (caller == (recorded & machine->address_mask) || !walk_enter_mapping(walk, caller - 1) ||
        walk_rule_at(walk, caller - 1)->kind == RULE_UNKNOWN)
        return false;
    registers[machine->program_counter] = caller;
    registers[machine->stack_pointer] += machine->has_link_register ? 0 : WORD;
    return true;
}

/* Whether the stack's word at `word` could be a return address. It enters that code's mapping. */
static bool holds_caller(struct walk *walk, uint64_t word, uint64_t *caller)
{
    struct stack_copy stack = walk->stack; /* a wrong guess must not count as outrunning it */
    return stack_read(&stack, word, caller) && walk_enter_mapping(walk, *caller - 1);
}

/* `python -X perf` names each function by calling the interpreter through a trampoline of its own.
 * On x86-64 that has no table and no frame record, but only a word of padding. It is known by the
 * lack of a record, and by having the same object on both sides. */
static bool step_out_of_trampoline(struct walk *walk, const struct object *callee)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t *registers = walk->frame.registers, caller;
    if (machine->has_link_register || walk->came_by_record ||
        holds_caller(walk, registers[machine->frame_pointer] + WORD, &caller) ||
        !holds_caller(walk, registers[machine->stack_pointer] + WORD, &caller) ||
        walk->object != callee || walk_rule_at(walk, caller - 1)->kind != RULE_CALL)
        return false;
    registers[machine->program_counter] = caller;
    registers[machine->stack_pointer] += FRAME_RECORD_SIZE;
    return true;
}

/* `callee` is the object of the frame before this one, or NULL. */
static bool step(struct walk *walk, const struct unwind_rule *rule, const struct object *callee)
{
    if (rule->kind != RULE_UNKNOWN)
        return step_by_rule(walk, rule);
    bool has_stepped = walk->object ? walk->is_interrupted && step_out_of_stub(walk)
                                    : callee && step_out_of_trampoline(walk, callee);
    return has_stepped || walk_step_by_record(walk);
}

/* Threads that were read with only two registers */

static bool needs_frame_pointer(const struct unwind_machine *machine,
                                const struct unwind_rule *rule)
{
    return rule->kind == RULE_UNKNOWN ||
           (rule->kind == RULE_CALL && (rule->frame_address.kind != VALUE_FROM_REGISTER ||
                                        rule->frame_address.base == machine->frame_pointer));
}

static bool needs_link_register(const struct unwind_machine *machine,
                                const struct unwind_rule *rule)
{
    return machine->has_link_register && rule->kind == RULE_CALL &&
           rule_for(rule, machine->program_counter)->kind == VALUE_FROM_REGISTER;
}

static bool step_with_few_registers(struct walk *walk, const struct unwind_rule *rule, uint64_t pc,
                                    uint64_t *hidden)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t bottom;
    if (needs_link_register(machine, rule))
        return evaluate(walk, &rule->frame_address, 0, &bottom) &&
               search_hidden_record(walk, pc, bottom, hidden) && walk_step_by_record(walk);
    if (rule->kind == RULE_UNKNOWN && walk->object && walk->is_interrupted) {
        struct walk stub = *walk;
        if (step_out_of_stub(&stub)) {
            *walk = stub;
            return true;
        }
    }
    if (needs_frame_pointer(machine, rule) && !search_own_record(walk, rule, pc))
        return false;
    walk->lacks_frame_pointer &= !rule_for(rule, machine->frame_pointer);
    return rule->kind == RULE_UNKNOWN ? walk_step_by_record(walk) : step_by_rule(walk, rule);
}

/* The walk */

enum unwind_end walk_up(struct walk *walk, uint64_t *frames, size_t capacity, size_t *count)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t *registers = walk->frame.registers;
    for (const struct object *callee = NULL;;) {
        uint64_t address = registers[machine->program_counter] & machine->address_mask;
        uint64_t pc = address - !walk->is_interrupted;
        bool is_mapped = walk_enter_mapping(walk, pc);
        if (!is_mapped && *count)
            return address ? UNWIND_LOST : UNWIND_WHOLE;
        if (*count == capacity)
            return UNWIND_TOO_DEEP;
        frames[*count] = *count ? pc + 1 : address;
        if (walk->stack_pointers)
            walk->stack_pointers[*count] = registers[machine->stack_pointer];
        ++*count;

        const struct unwind_rule *rule = is_mapped ? walk_rule_at(walk, pc) : &no_rule;
        bool ends_records = rule->kind == RULE_UNKNOWN && walk->came_by_record &&
                            !registers[machine->frame_pointer];
        if (rule->kind == RULE_OUTERMOST || ends_records)
            return UNWIND_WHOLE;
        uint64_t stack_pointer = registers[machine->stack_pointer];
        const struct object *before = EXCHANGE(callee, walk->object);
        uint64_t hidden = 0;
        if (walk->lacks_frame_pointer ? !step_with_few_registers(walk, rule, pc, &hidden)
                                      : !step(walk, rule, before))
            return walk->stack.was_outrun ? UNWIND_OUT_OF_STACK : UNWIND_LOST;
        if (hidden && *count < capacity) {
            if (walk->stack_pointers)
                walk->stack_pointers[*count] = stack_pointer;
            frames[(*count)++] = hidden + 1;
        }
        /* Only an interrupted function can have no frame, and only a signal changes stacks. */
        if (rule->kind != RULE_SIGNAL &&
            registers[machine->stack_pointer] < stack_pointer + !walk->is_interrupted)
            return UNWIND_LOST;
        walk->is_interrupted = rule->kind == RULE_SIGNAL;
    }
}

static void load_registers(struct walk *walk, struct sample_registers sampled)
{
    for (uint64_t mask = sampled.mask; mask; mask &= mask - 1) {
        size_t bit = __builtin_ctzll(mask);
        uint64_t value = cursor_u64(&sampled.values);
        if (bit < walk->machine->sampled_count && walk->machine->from_sampled[bit] >= 0)
            walk->frame.registers[walk->machine->from_sampled[bit]] = value;
    }
}

struct unwind_result unwind_sample(struct unwinder *unwinder, const struct sample *sample,
                                   unwind_locator *locate, void *context, uint64_t *frames,
                                   size_t capacity)
{
    struct walk walk = {unwinder, unwind_machine(unwinder->machine), locate,
                        context,  unwinder->stack_pointers,          .is_interrupted = true};
    if (sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE)
        return (struct unwind_result){.end = UNWIND_WHOLE};
    if (!walk.machine || !capacity)
        return (struct unwind_result){.end = UNWIND_LOST};
    load_registers(&walk, sample->user_registers);
    walk.lacks_frame_pointer = sample->user_registers.mask == walk.machine->least_mask;
    const uint64_t *registers = walk.frame.registers;
    if (sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
        frames[0] = registers[walk.machine->program_counter];
        return (struct unwind_result){1, UNWIND_LOST};
    }
    struct unwind_result result = {.stack_pointer = registers[walk.machine->stack_pointer]};
    walk.stack = (struct stack_copy){sample->stack.at, result.stack_pointer,
                                     cursor_left(&sample->stack), sample->stack.swapped};
    result.end = walk_up(&walk, frames, capacity, &result.count);
    return result;
}

void unwinder_free(struct unwinder *unwinder)
{
    map_free(&unwinder->object_numbers);
    map_free(&unwinder->rules_by_pc);
    intern_free(&unwinder->rules);
}
