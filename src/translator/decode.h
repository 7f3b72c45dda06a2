/* What the translator needs to know of an instruction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_INSTRUCTION_LENGTH = 15
};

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
    R11 = 11,
    NO_REGISTER = 16
};

enum instruction_kind {
    KIND_PLAIN,
    KIND_INVALID,
    KIND_CONDITIONAL,
    KIND_COUNTED_LOOP, /* loop and jrcxz, which have only a short form */
    KIND_JUMP,
    KIND_CALL,
    KIND_INDIRECT_JUMP,
    KIND_INDIRECT_CALL,
    KIND_RETURN,
    KIND_SYSCALL,
    KIND_CPU_QUERY, /* cpuid and xgetbv */
    KIND_USES_GS,
    KIND_UNSUPPORTED,
    KIND_UNKNOWN, /* perhaps newer than Zydis */
};

static inline bool is_indirect(enum instruction_kind kind)
{
    return kind == KIND_INDIRECT_JUMP || kind == KIND_INDIRECT_CALL || kind == KIND_RETURN;
}

struct shape {
    uint8_t kind, length;
    uint8_t opcode, modrm_offset;
    uint8_t unused_register; /* one that can stand in for RIP as its base */
    uint8_t immediate_size;
    uint8_t index_and_base; /* the X and B bits of its REX, VEX or EVEX prefix */
    bool loads : 1, stores : 1;
    bool may_store_code : 1; /* it stores, and not to the stack */
    bool is_rip_relative : 1;
    bool overwrites_flags : 1; /* all of those that inc changes, unread */
    bool reads_flags : 1;
    bool has_fs : 1, has_short_address : 1;
};

void decode_start(void);
/* False if the instruction is longer than `available`. Needs libc. */
bool decode(const uint8_t *code, size_t available, struct shape *shape);
