/* One instruction of the program. The architecture's folder implements these functions. */
#pragma once

#include "translator/core/machine.h"

enum instruction_kind {
    KIND_PLAIN,
    KIND_INVALID,
    KIND_CONDITIONAL,
    KIND_COUNTED_LOOP, /* a conditional branch that can't be inverted, and so ends a trace */
    KIND_JUMP,
    KIND_CALL,
    KIND_INDIRECT_JUMP,
    KIND_INDIRECT_CALL,
    KIND_RETURN,
    KIND_SYSCALL,
    KIND_EMULATED,    /* the translator does its work */
    KIND_UNSUPPORTED, /* instruction_refusal says why */
};

struct instruction {
    struct instruction_info info;
    uint64_t address;
    uint8_t bytes[MAX_INSTRUCTION_LENGTH + 1];
};

/* An instrument has `read_counter`, so such an instruction is KIND_EMULATED. */
extern bool emulates_counter_reads;

/* Reads and decodes the instruction at the address. False if it does not end by `limit`. Needs the
 * lock, and instruction_pause_reading before the lock is released. */
bool instruction_read(struct instruction *instruction, uint64_t address, uint64_t limit);
void instruction_pause_reading(void);
/* Why a program with this instruction has to be stopped, as a clause. */
const char *instruction_refusal(const struct instruction *instruction);

/* For an address in the cache, at which an instruction begins. */
bool code_is_string_instruction(uint64_t address);

/* Of a direct branch. */
uint64_t branch_target(const struct instruction *instruction);
/* The fixed address from which an indirect branch loads its target, or 0. */
uint64_t branch_pointer(const struct instruction *instruction);
/* Whether the last of these instructions may move the stack pointer to another stack. */
bool instruction_may_switch_stack(const struct instruction *instructions, size_t count);
/* Whether one of Valgrind's client requests begins with it. */
bool instruction_begins_client_request(const struct instruction *instruction);

static inline uint64_t next_address(const struct instruction *instruction)
{
    return instruction->address + instruction->info.length;
}

static inline bool is_call(enum instruction_kind kind)
{
    return kind == KIND_CALL || kind == KIND_INDIRECT_CALL;
}

static inline bool is_indirect(enum instruction_kind kind)
{
    return kind == KIND_INDIRECT_JUMP || kind == KIND_INDIRECT_CALL || kind == KIND_RETURN;
}

static inline bool is_branch(enum instruction_kind kind)
{
    return kind >= KIND_CONDITIONAL && kind <= KIND_RETURN;
}

static inline bool closes_loop(const struct instruction *last)
{
    return (last->info.kind == KIND_CONDITIONAL || last->info.kind == KIND_JUMP) &&
           branch_target(last) <= last->address;
}
