#include "unwind/unwind.h"

#include "base/scope.h"
#include "object/go_table.h"
#include "unwind/code.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

enum {
    OFFSET_BITS = 40, /* of an address's key; the object's number is above them */
    WORD = sizeof(uint64_t),
    FRAME_RECORD_SIZE = 2 * WORD,
    LARGEST_FRAME = 1 << 20
};

static const struct unwind_rule no_rule = {RULE_UNKNOWN};

struct walk {
    struct unwinder *unwinder;
    const struct unwind_machine *machine;
    unwind_locator *locate;
    void *context;
    struct stack_copy stack;
    struct frame frame;
    struct mapping mapping; /* the last one found, which often holds the caller too */
    struct object *object;  /* of that mapping */
    uint64_t object_key;
    bool is_interrupted;      /* the program counter is exact, and not a return address */
    bool came_by_record;      /* the last step followed a frame pointer */
    bool lacks_frame_pointer; /* and the link register: no frame has restored them yet */
};

static bool enter_mapping(struct walk *walk, uint64_t address)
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

static const struct unwind_rule *rule_at(struct walk *walk, uint64_t address)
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

static bool step_by_frame_record(struct walk *walk)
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
    if (caller == (recorded & machine->address_mask) || !enter_mapping(walk, caller - 1) ||
        rule_at(walk, caller - 1)->kind == RULE_UNKNOWN)
        return false;
    registers[machine->program_counter] = caller;
    registers[machine->stack_pointer] += machine->has_link_register ? 0 : WORD;
    return true;
}

/* Whether the stack's word at `word` could be a return address. It enters that code's mapping. */
static bool holds_caller(struct walk *walk, uint64_t word, uint64_t *caller)
{
    struct stack_copy stack = walk->stack; /* a wrong guess must not count as outrunning it */
    return stack_read(&stack, word, caller) && enter_mapping(walk, *caller - 1);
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
        walk->object != callee || rule_at(walk, caller - 1)->kind != RULE_CALL)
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
    return has_stepped || step_by_frame_record(walk);
}

/* Threads that were read with only two registers */

static const struct value_rule *rule_for(const struct unwind_rule *rule, unsigned target)
{
    for (size_t i = 0; rule->kind != RULE_UNKNOWN && i < rule->count; i++)
        if (rule->registers[i].target == target)
            return &rule->registers[i];
    return NULL;
}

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

/* The function at an address of the mapping that the walk is in. Its size is 0 if there is none. */
static struct object_function function_at(const struct walk *walk, uint64_t address)
{
    struct object *object = walk->object;
    uint64_t linked;
    ssize_t number = object && mapping_linked_address(&walk->mapping, address, &linked)
                         ? object_find_function(object, linked)
                         : -1;
    return number < 0 ? (struct object_function){0} : object_function(object, number);
}

/* Whether the words at `record` could be a frame record. `callee` becomes the function that its
 * call went to, or 0 if the call was indirect or through the PLT. */
static bool could_be_record(struct walk *walk, uint64_t record, uint64_t *callee)
{
    uint64_t caller, linked, target;
    *callee = 0;
    if (!stack_read(&walk->stack, record + WORD, &caller) ||
        !enter_mapping(walk, (caller &= walk->machine->address_mask) - 1))
        return false;
    struct object *object = walk->object;
    if (!object) {
        uint64_t next = 0; /* generated code can't be checked, but keeps a chain of records */
        return stack_read(&walk->stack, record, &next) && next > record &&
               next - record < LARGEST_FRAME;
    }
    if (!mapping_linked_address(&walk->mapping, caller - 1, &linked) ||
        !code_follows_call(walk->machine, object, ++linked, &target))
        return false;
    ssize_t function = target ? object_find_function(object, target) : -1;
    if (function >= 0 && !strstr(object_function_name(object, function) ?: "", "@plt"))
        *callee = caller + target - linked;
    return true;
}

/* The first record above the function's own frame that could be that of its call. Variables may
 * hold records of earlier calls, so the search starts after them. */
static bool find_frame_pointer(struct walk *walk, const struct unwind_rule *rule, uint64_t pc)
{
    const struct unwind_machine *machine = walk->machine;
    struct walk search = *walk;
    struct object_function function = function_at(walk, pc);
    struct go_frame go;
    if (function.size && go_frame_at(walk->object, function.address, &go) && go.switches_stack)
        return false; /* its record is on another stack, and any on this one is stale */
    uint64_t first = walk->frame.registers[machine->stack_pointer], callee;
    if (!machine->has_link_register && function.size) {
        const struct value_rule *link = rule_for(rule, machine->frame_pointer);
        int64_t lowest = -FRAME_RECORD_SIZE;
        for (size_t i = 0; link && i < rule->count; i++)
            if (rule->registers[i].kind == VALUE_SAVED)
                lowest = MIN(lowest, rule->registers[i].offset);
        first += -lowest - FRAME_RECORD_SIZE + code_frame_size(walk->object, function);
    }
    for (uint64_t record = first; !search.stack.was_outrun; record += WORD) {
        /* A call of another function may have ended in a jump to this one. */
        if (could_be_record(&search, record, &callee) &&
            (record == first || !callee || !function.size ||
             (search.object == walk->object &&
              function_at(&search, callee).address == function.address))) {
            walk->frame.registers[machine->frame_pointer] = record;
            walk->lacks_frame_pointer = false;
            return true;
        }
    }
    walk->stack.was_outrun = true;
    return false;
}

/* An arm64 function that keeps its return address in the link register hides its caller. The next
 * record is that caller's, and `hidden` becomes its start if the call in the record tells it. */
static bool step_over_hidden_caller(struct walk *walk, const struct unwind_rule *rule,
                                    uint64_t *hidden)
{
    uint64_t *registers = walk->frame.registers, record;
    if (!evaluate(walk, &rule->frame_address, 0, &record))
        return false;
    for (; !walk->stack.was_outrun; record += WORD) {
        uint64_t next;
        if (could_be_record(walk, record, hidden) && stack_read(&walk->stack, record, &next) &&
            (!next || next - record - 1 < LARGEST_FRAME)) {
            registers[walk->machine->frame_pointer] = record;
            walk->lacks_frame_pointer = false;
            return step_by_frame_record(walk);
        }
    }
    return false;
}

static bool step_with_few_registers(struct walk *walk, const struct unwind_rule *rule, uint64_t pc,
                                    uint64_t *hidden)
{
    const struct unwind_machine *machine = walk->machine;
    if (needs_link_register(machine, rule))
        return step_over_hidden_caller(walk, rule, hidden);
    if (rule->kind == RULE_UNKNOWN && walk->object && walk->is_interrupted) {
        struct walk stub = *walk;
        if (step_out_of_stub(&stub)) {
            *walk = stub;
            return true;
        }
    }
    if (needs_frame_pointer(machine, rule) && !find_frame_pointer(walk, rule, pc))
        return false;
    walk->lacks_frame_pointer &= !rule_for(rule, machine->frame_pointer);
    return rule->kind == RULE_UNKNOWN ? step_by_frame_record(walk) : step_by_rule(walk, rule);
}

/* The walk */

static enum unwind_end walk_up(struct walk *walk, uint64_t *frames, size_t capacity, size_t *count)
{
    const struct unwind_machine *machine = walk->machine;
    uint64_t *registers = walk->frame.registers;
    for (const struct object *callee = NULL;;) {
        uint64_t address = registers[machine->program_counter] & machine->address_mask;
        uint64_t pc = address - !walk->is_interrupted;
        bool is_mapped = enter_mapping(walk, pc);
        if (!is_mapped && *count)
            return address ? UNWIND_LOST : UNWIND_WHOLE;
        if (*count == capacity)
            return UNWIND_TOO_DEEP;
        frames[*count] = *count ? pc + 1 : address;
        if (walk->unwinder->stack_pointers)
            walk->unwinder->stack_pointers[*count] = registers[machine->stack_pointer];
        ++*count;

        const struct unwind_rule *rule = is_mapped ? rule_at(walk, pc) : &no_rule;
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
            if (walk->unwinder->stack_pointers)
                walk->unwinder->stack_pointers[*count] = stack_pointer;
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
    struct walk walk = {unwinder, unwind_machine(unwinder->machine), locate, context,
                        .is_interrupted = true};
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
