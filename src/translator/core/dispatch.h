/* Handles each exit of a thread from the code cache. Each function returns the translated code to
 * run next, which is ignored if a signal is pending. Call them without the lock. */
#pragma once

#include "translator/core/thread.h"

/* Calls the handler of the exit that the thread took. */
const void *dispatch_exit(struct thread *thread);

/* The ways for a handler to go on: right after the exit's jump; at the thread's PC; the same, for
 * an indirect exit; and the same, but past the code that the `block` and `access` hooks put first.
 */
const void *dispatch_after(const struct thread *thread, const struct exit *exit);
const void *dispatch_address(struct thread *thread);
exit_handler dispatch_indirect;
const void *dispatch_past_hooks(struct thread *thread);
/* Goes on in a prefix of the block at the thread's PC: a block of its own, with at most `count`
 * instructions. Gives their number, and the address of the last. */
const void *dispatch_prefix(struct thread *thread, size_t *count, uint64_t *last_address);

/* Makes a system call of the program's, for an instrument that answers it. */
long dispatch_call(struct thread *thread, long number, const long arguments[6]);

/* The core's own handlers. */
exit_handler dispatch_syscall, dispatch_emulated, dispatch_stale, dispatch_stack_switch;

/* Where a block that may switch stacks stores the stack pointer before it does. */
extern uint32_t tls_former_stack;
