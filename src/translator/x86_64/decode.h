/* Decoding instructions. Zydis takes longer over one than all the rest of its translation, so those
 * that make up nearly all compiled code are decoded from a small table. */
#pragma once

#include "translator/core/instruction.h"

#include <string.h>

/* As instructions number them. */
enum machine_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R10 = 10,
    R11,
    NO_REGISTER = 16
};

enum {
    FLAG_TRAP = 0x100,
    FLAG_DIRECTION = 0x400,
    FLAG_RESUME = 0x10000
};

/* Why an instruction is KIND_UNSUPPORTED. It stands in place of the opcode. */
enum refusal {
    REFUSAL_GS,
    REFUSAL_OTHER_MODE,
    REFUSAL_UNKNOWN, /* perhaps newer than Zydis */
};

void decode_start(void);
/* False if the instruction is longer than `available`. Needs libc. */
bool decode(const uint8_t *code, size_t available, struct instruction_info *info);

/* False for an instruction that is not in the table. It may look at all of the bytes. */
bool decode_common(const uint8_t code[MAX_INSTRUCTION_LENGTH], struct instruction_info *info);
/* One that the instruction overwrites unread and with no risk of a fault, or NO_REGISTER. */
unsigned dead_register_before(const uint8_t code[MAX_INSTRUCTION_LENGTH]);

static inline int32_t number_at(const uint8_t *bytes)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static inline uint64_t rip_relative_target(const struct instruction *instruction)
{
    return next_address(instruction) +
           number_at(instruction->bytes + instruction->info.modrm_offset + 1);
}

/* Where a thread's `registers` has the register that instructions give this number. */
static inline int context_place_of(unsigned number)
{
    static const int places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    return places[number];
}
