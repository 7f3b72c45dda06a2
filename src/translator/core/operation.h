/* What a processor model needs to know of an instruction. The architecture's folder implements
 * this, and all of it needs the lock. */
#pragma once

#include "exact/model.h"
#include "translator/core/instruction.h"

/* An architecture numbers its registers, the flags among them, below these. */
enum {
    NEVER_WRITTEN = 62, /* stands for a source that is absent */
    NEVER_READ,         /* and for a target */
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
    uint8_t further_words : 2; /* of 8 bytes, that it accesses after the first; at most 3 */
    bool is_fused : 1;         /* with the one before, so that it takes no place in the pipeline */
};

/* The result lasts until the next call. */
const struct operation *operation_of(const struct instruction *instruction);
