/* The types and constants of x86-64 that core/arch.h builds on. */
#pragma once

#include "translator/x86_64/offsets.h"

#include <elf.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define MACHINE_PLATFORM "x86_64"              /* for AT_PLATFORM */
#define MACHINE_AUDIT_NUMBER AUDIT_ARCH_X86_64 /* for seccomp */
#define MACHINE_ADDRESS_END 0x7ffffffff000     /* of what mmap hands out unasked */
#define MACHINE_SAMPLED_REGISTERS 0xff0fff     /* that perf_event_open may ask for */
#define MACHINE_DESCRIPTION "64-bit x86"

enum {
    MACHINE_ELF_NUMBER = EM_X86_64,
    MAX_INSTRUCTION_LENGTH = 15,
    SYSCALL_LENGTH = 2,
    TRAP_LENGTH = 1,
    RED_ZONE_BYTES = 128,
};

/* Places in a thread's `registers`, which are in the order of a signal's context. */
enum {
    REGISTER_PC = REG_RIP,
    REGISTER_SP = REG_RSP,
    REGISTER_FRAME = REG_RBP,
    REGISTER_RESULT = REG_RAX,   /* of a function or a system call */
    REGISTER_ARGUMENT = REG_RDI, /* a function's first */
    REGISTER_GO_ARGUMENT = REG_RAX,
    REGISTER_GO_SECOND_ARGUMENT = REG_RBX,
    REGISTER_GOROUTINE = REG_R14, /* where Go keeps it */
    REGISTER_COUNT = REG_EFL + 1
};

struct instruction_info {
    uint8_t kind, length;
    bool loads : 1, stores : 1;
    bool repeats : 1;        /* a string instruction, which a signal can interrupt midway */
    bool may_store_code : 1; /* it stores, and not to the stack */

    /* The rest is for this folder alone. */
    bool is_rip_relative : 1;
    bool overwrites_flags : 1; /* all of those that inc changes, unread */
    bool reads_flags : 1;
    bool has_fs : 1, has_gs : 1, has_short_address : 1;
    bool is_wide : 1; /* of a KIND_EMULATED one: its operands have 64 bits */
    uint8_t opcode, modrm_offset;
    uint8_t unused_register; /* one that can stand in for RIP as its base */
    uint8_t immediate_size;
    uint8_t index_and_base; /* the X and B bits of its REX, VEX or EVEX prefix */
};

/* What a signal's frame says about the processor's last exception. */
struct trap {
    greg_t number, error, address;
};

enum {
    MAX_NARROW_JUMPS = 1024
};

/* See lookup.c. */
struct lookup_table {
    uint8_t **buckets; /* by an address's low bits: the first of a chain of entries */
    uint8_t *miss;
    size_t bucket_count, narrow_count;
    uint8_t *narrow_jumps[MAX_NARROW_JUMPS];
};

/* See returns.c. */
struct real_returns {
    bool are_on;
    uint8_t *default_continuation; /* for a slot that no call has filled. It runs on into `miss`. */
    uint8_t *miss;                 /* which jumps through the lookup table */
};

/* The program's state that libc would overwrite. */
struct borrowed_libc {
    _Alignas(64) uint8_t vector_state[2688];
    uint64_t thread_pointer;
};

/* The word at that offset in the calling thread's TLS. */
#define TLS_LOAD(offset)                                                                           \
    ({                                                                                             \
        uint64_t word_;                                                                            \
        __asm__ volatile("mov %%gs:%c1, %0" : "=r"(word_) : "i"(offset));                          \
        word_;                                                                                     \
    })

static inline greg_t *context_registers(ucontext_t *context)
{
    return context->uc_mcontext.gregs;
}
