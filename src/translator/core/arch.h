/* What an architecture's folder does for the core and for linux/. core/instruction.h has decoding,
 * core/emit.h the code that instruments add, and core/switch.h the routines in assembly. */
#pragma once

#include "translator/core/thread.h"
#include "translator/core/translation.h"

/* Comes first, while the thread pointer is still the translator's own. */
void arch_start(void);
/* Writes the code that all of a new cache's blocks share. */
void arch_start_cache(struct cache *cache);

/* Writing blocks at the cache's cursor. All of this needs the lock. */

/* Writes the block with the instruments' code. If translation_runs_on, the code for what follows
 * must come next. */
void rewrite_block(struct translation *translation);
/* Writes a block of a trace that runs on, uncounted, into the code for `next`; see trace.h. */
void rewrite_trace_block(struct translation *translation, uint64_t next);
/* Writes cold code that leaves the cache by that exit, in at most STUB_BYTES. Exit 0 is for an
 * indirect branch that found no entry. */
uint8_t *rewrite_stub(struct cache *cache, uint32_t exit_number);

/* Changing code that other threads may be running; docs/exact-internals.md says why it is safe. */

void patch_jump(uint8_t *jump_end, const uint8_t *target);
/* Overwrites TRAP_LENGTH bytes. */
void patch_trap(uint8_t *code);

/* How returns and other indirect branches find their target's block. This needs the lock. */

/* Filling the table would be a tenth of a small program's run, so it starts with few buckets. */
void lookup_widen(struct cache *cache);
/* Writes the code that takes an indirect branch to `address`, and runs on at the cursor. */
uint32_t lookup_emit_entry(struct cache *cache, uint64_t address);
/* Empties the table, whose memory may still be untouched. */
void lookup_clear(struct cache *cache);
void lookup_publish(struct cache *cache, struct block *block);
void lookup_withdraw(struct cache *cache, const struct block *block);
/* Empties the table, and adds its chains of the counted version to the cache's list. */
void lookup_take_chains(struct cache *cache);
/* Puts those of the list back, with no need to read their code. The table must be as wide as it
 * was, and none of their blocks may have been published or dropped since. */
void lookup_add_chains(struct cache *cache, size_t first, size_t end);

/* For each mapping that becomes executable. If it shows the program to be large, calls and returns
 * are translated to real ones from now on. A trace must then end at a return. */
void returns_note_code(const struct mapping *mapping);
/* Comes before the thread first runs with its slab and its cache. */
void returns_forget(struct thread *thread);
/* A real return borrows a word of the stack, which the program's need not. If that was the fault,
 * this sends the thread another way. */
bool returns_take_fault(const struct cache *cache, greg_t *registers);

/* The program's registers. */

void registers_start(struct thread *thread);
/* For a thread that left the cache in an indirect branch: its PC becomes the target. */
void registers_finish_branch(struct thread *thread);
/* For a fault in the middle of the step's code: gives back the registers that it had borrowed. */
void registers_recover(struct thread *thread, const struct step *step);
/* For a program that single-steps itself, and has come to the instruction at the address: whether
 * its trap is due. A step that registers_begin_step has announced ends at any other address. */
bool registers_end_step(struct thread *thread, uint64_t address);
void registers_begin_step(struct thread *thread);
/* For a thread that has left the cache, having begun that many of the block's instructions. If it
 * has a log, this gives back the registers that the log takes. An unfinished entry is lost. */
void registers_recover_from_log(struct thread *thread, const struct block *block, size_t begun);
/* At a function's first instruction. 0 if the stack can't be read. */
uint64_t registers_return_address(const struct thread *thread);
/* The stack pointer that its return will leave. */
uint64_t registers_frame(const struct thread *thread);
/* A hash of the calling thread's floating-point and vector registers. */
uint64_t vector_registers_digest(void);
/* By its number among MACHINE_SAMPLED_REGISTERS. */
uint64_t registers_sample(const struct thread *thread, int number);
/* The program's own thread pointer. */
uint64_t thread_pointer(void);
/* Makes translated code find the calling thread's TLS there. Returns 0 or -errno. */
long tls_install(void *tls);

/* Returns the number of the system call that the registers describe. */
long syscall_describe(const struct thread *thread, long arguments[6]);
/* Changes the registers that the instruction itself does. */
void syscall_begin(struct thread *thread);
/* Makes a call that only this architecture has. False if it needs no special care. */
bool syscall_make_own(long number, const long arguments[6], long *result);

/* If the instruction begins a PLT's path to the dynamic linker, for a function that is not yet
 * bound: the address of the jump by which the linker goes on to that function. Otherwise 0. */
uint64_t lazy_binding_end(const struct instruction *first);

/* For a thread at one of Valgrind's client requests: moves it on, and reads the request's number
 * and first argument. False if those can't be read. */
bool client_request_take(struct thread *thread, uint64_t words[2]);
void client_request_answer(struct thread *thread, uint64_t answer);

/* Does the work of the KIND_EMULATED instruction that ends at the thread's PC. `code` follows its
 * exit. False, with the PC at its start, if it faults or has to run again. */
bool emulate(struct thread *thread, const void *code);
/* For a PC from which no instruction can be read. It raises the processor's fault, or moves the PC
 * on if the kernel would. Needs the lock. */
void emulate_fetch(struct thread *thread);
/* Whether a fault of the translator at this place is to go on at copy_checked_failure. */
bool is_checked_access(uint64_t place);

/* The context that a signal interrupted. */

struct trap context_trap(ucontext_t *context);
/* Returns whether it was. */
bool context_set_stepping(ucontext_t *context, bool is_stepping);
/* For one inside program_call: makes it return CALL_NOT_BEGUN or CALL_TO_RESTART. */
void context_cancel_call(ucontext_t *context);
