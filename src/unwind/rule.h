/* The rule for finding the caller at one address: a compact form of the CFI that elfutils reads. */
#pragma once

#include "object/object.h"
#include "unwind/machine.h"

enum rule_kind {
    RULE_UNKNOWN,   /* no table covers the address */
    RULE_OUTERMOST, /* there is no caller */
    RULE_CALL,
    RULE_SIGNAL, /* the "caller" was interrupted */
};

enum value_kind {
    VALUE_SAVED,            /* in memory, at the frame's address plus `offset` */
    VALUE_FROM_REGISTER,    /* `base` plus `offset` */
    VALUE_FROM_EXPRESSION,  /* `operations`, of which there are `offset` */
    VALUE_SAVED_EXPRESSION, /* in memory, where they say */
};

struct value_rule {
    const Dwarf_Op *operations; /* they live as long as the object */
    int32_t offset;
    uint8_t kind, target, base, unused;
};

/* Registers that it doesn't name keep their values, and the caller's stack pointer is the frame's
 * address. */
struct unwind_rule {
    uint32_t kind, count;
    struct value_rule frame_address;
    struct value_rule registers[REGISTER_LIMIT]; /* only `count` are stored */
};

static inline size_t rule_size(const struct unwind_rule *rule)
{
    return offsetof(struct unwind_rule, registers) + rule->count * sizeof *rule->registers;
}

/* NULL if the register keeps its value. */
static inline const struct value_rule *rule_for(const struct unwind_rule *rule, unsigned target)
{
    for (size_t i = 0; rule->kind != RULE_UNKNOWN && i < rule->count; i++)
        if (rule->registers[i].target == target)
            return &rule->registers[i];
    return NULL;
}

/* The rule at this offset in the object's file. */
void rule_read(struct unwind_rule *rule, const struct unwind_machine *machine,
               struct object *object, uint64_t offset);
