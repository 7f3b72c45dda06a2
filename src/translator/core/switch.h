/* The routines of the architecture's switch.S, the labels in them that signals care about, and what
 * they call. */
#pragma once

#include "translator/core/thread.h"

/* Saves the program's registers, calls dispatch_exit, and enters the cache where that says. */
extern const char leave_cache[];
/* Enters the cache at the thread's own PC. */
_Noreturn void resume_thread(void);
/* From the first of these to the second, all of the program's state is in struct thread. The
 * second follows the trap by which a thread asks for its waiting signal. */
extern const char entering_cache[], asked_for_delivery[];

/* A system call that a signal can cut short: see CALL_NOT_BEGUN. */
long interruptible_call(long number, const long arguments[6]);
/* The same, under the signal mask that the program believes in. It is in linux/signal_calls.c. */
long program_call(long number, const long arguments[6]);
extern const char system_call_return[];
extern const char program_call_check[], program_call_instruction[], program_call_return[];

/* The child starts in clone_begin_thread, on its own stack. */
long clone_call(long number, const long arguments[6], struct thread *child);
_Noreturn void clone_begin_thread(struct thread *thread);
/* Ends the thread without touching its stack, which another may take at once. */
_Noreturn void exit_and_free(struct thread *thread, long status);

_Noreturn void restore_context(const ucontext_t *context);
/* What the kernel calls for a signal, and returns to. */
extern const char enter_handler[], return_from_handler[];

extern const char copy_checked_instruction[], copy_checked_failure[];
