/* The code that an instrument can add. None of it changes the program's registers or flags. An
 * offset is one in the running thread's slab, which begins with its TLS. */
#pragma once

#include "translator/core/translation.h"

/* A place in a block, and what is free to be overwritten there. */
struct insertion;

void emit_add(struct insertion *at, uint32_t offset, int32_t amount);
void emit_set_byte(struct insertion *at, uint32_t offset, uint8_t value);
/* If the word is at most the limit, the thread leaves the cache before the block's first
 * instruction. Only for an instrument with needs_prologue, and before anything is added. */
void emit_exit_at_most(struct insertion *at, uint32_t offset, int32_t limit, exit_handler *handler);

/* These are for the start of a block. An exit's address is the block's. */

void emit_exit(struct translation *translation, exit_handler *handler);
void emit_exit_unless(struct translation *translation, const void *byte, uint8_t value,
                      exit_handler *handler);
/* Leaves the cache unless the word at `offset`, plus `more`, is below the word at `limit_offset`.
 * The two must be within 2^56 of each other. */
void emit_exit_at_limit(struct translation *translation, uint32_t offset, int32_t more,
                        uint32_t limit_offset, exit_handler *handler);
void emit_store(struct translation *translation, void *byte, uint8_t value);
/* Goes on at the address, in that version of the code. */
void emit_jump_to(struct translation *translation, enum version version, uint64_t address);
/* Subtracts 1, and leaves the cache at 0. It writes nothing where that would be slow. */
void emit_cheap_countdown(struct translation *translation, uint32_t offset, exit_handler *handler);
/* For the `branch` hook, with its target: subtracts 1, and at 0 leaves the cache with the target as
 * the PC. The handler may return dispatch_after. */
void emit_branch_countdown(struct translation *translation, uint32_t offset, uint64_t target,
                           exit_handler *handler);
/* At a function's first instruction: stores minus the stack pointer that its return will leave. */
void emit_note_frame(struct translation *translation, uint32_t offset);

/* For an indirect branch. If it leaves the stack pointer at the frame that emit_note_frame stored,
 * the word becomes 0 and the thread goes on in VERSION_UNCOUNTED. If it leaves it above, the thread
 * leaves the cache with the branch's target as its PC. */
void emit_frame_check(struct translation *translation, uint32_t offset, exit_handler *handler);
