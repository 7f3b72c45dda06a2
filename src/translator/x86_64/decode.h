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

/* Why an instruction is KIND_UNSUPPORTED or KIND_INVALID. It stands in place of the opcode. */
enum refusal {
    REFUSAL_GS,
    REFUSAL_OTHER_MODE,
    REFUSAL_UNKNOWN, /* perhaps newer than Zydis */
    REFUSAL_TOO_LONG,
};

/* What a KIND_EMULATED instruction does. This too stands in place of the opcode. */
enum emulation {
    EMULATE_NOTHING,
    EMULATE_CPUID,
    EMULATE_XGETBV,
    EMULATE_RDPMC,
    EMULATE_BREAKPOINT,
    EMULATE_DEBUG_TRAP,
    EMULATE_OVERFLOW_TRAP,
    EMULATE_XBEGIN,
    EMULATE_READ_GS_BASE,
    EMULATE_WRITE_GS_BASE,
    EMULATE_POP_GS,
    EMULATE_MOVE_TO_GS,
    EMULATE_FAR_JUMP,
    EMULATE_FAR_CALL,
    EMULATE_FAR_RETURN,
    EMULATE_IRET,
    EMULATE_PAUSE,
    EMULATE_RDTSC,
    EMULATE_RDTSCP,
    /* These run as they are, and then the instruction pointer that they saved is corrected. */
    EMULATE_FNSTENV,
    EMULATE_FXSAVE,
    EMULATE_XSAVE,
};

enum {
    OPCODE_INT = 0xcd
};

/* Whether programs may use rdfsbase and its kin. */
extern bool has_base_instructions;

/* Lasts until instruction_pause_reading. */
void instruction_borrow_libc(void);

void decode_start(void);
/* False if the instruction is longer than `available`. Needs libc. */
bool decode(const uint8_t *code, size_t available, struct instruction_info *info);

/* False for an instruction that is not in the table. It may look at all of the bytes. */
bool decode_common(const uint8_t code[MAX_INSTRUCTION_LENGTH], struct instruction_info *info);
/* One that the instruction overwrites unread and with no risk of a fault, or NO_REGISTER. */
unsigned dead_register_before(const uint8_t code[MAX_INSTRUCTION_LENGTH]);

static inline bool is_prefix(uint8_t byte)
{
    return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

static inline bool is_rex(uint8_t byte)
{
    return (byte & 0xf0) == 0x40;
}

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
