/* What a processor model needs to know of an instruction. The architecture's folder implements
 * this, and all of it needs the lock. */
#pragma once

#include "exact/model.h"
#include "translator/core/instruction.h"

/* An architecture numbers its registers, the flags among them, below these. */
enum {
    LANES_REGISTER = 61, /* what a gather has loaded so far */
    NEVER_WRITTEN,       /* stands for a source that is absent */
    NEVER_READ,          /* and for a target */
    OPERATION_REGISTERS
};

struct operation {
    uint8_t class; /* an enum operation_class */
    uint8_t length;
    uint8_t sources[3], address_sources[2], targets[2];
    /* An access just above the stack pointer nearly always hits, and so is not logged. */
    int8_t stack_offset;  /* of such an access */
    int16_t stack_change; /* by the instruction, where that is a constant */
    bool loads : 1, stores : 1;
    bool is_logged : 1, is_near_stack : 1;
    bool is_vector : 1;
    bool is_fused : 1;     /* with the one before, so that it takes no place in the pipeline */
    bool is_in_tls : 1;    /* at a fixed place, which stack_offset stands for. It is not logged. */
    uint8_t size_bits : 3; /* it accesses 2 to this power bytes, in each lane */
    uint8_t lanes : 5;     /* of a gather or scatter, which each have an address in the log */
};

/* The result lasts until the next call. */
const struct operation *operation_of(const struct instruction *instruction);
