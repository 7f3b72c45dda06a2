/* Signals. The kernel calls the translator's handler for every signal that the program handles,
 * and for the five that instructions raise, the translator's own. The signal then waits until the
 * thread is between two of the program's instructions, where signal_frame.c delivers it. */
#pragma once

#include "translator/core/thread.h"

#define SIGNAL_BIT(number) (1UL << ((number)-1))
/* The translator needs these, so the kernel learns that they are blocked only while the program is
 * in a system call. One that is sent at another time is postponed until then. */
#define OWN_SIGNALS                                                                                \
    (SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGSEGV))

#define STACK_DISARMS (1U << 31) /* SS_AUTODISARM, which libc lacks */

/* signals.c: taking signals. */

void signals_handle(int number, siginfo_t *info, ucontext_t *context);
/* Blocks every signal, and gives the mask from before. False, with nothing changed, if a signal
 * is already waiting. */
bool signals_block_all(const struct thread *thread, uint64_t *former_mask);
void signals_set_mask(uint64_t mask);
/* Makes a signal wait, as if the processor had raised it. False if another is already waiting. */
bool signals_raise(struct thread *thread, int number, int code, uint64_t address, struct trap trap);
/* Gives the postponed signals back to the kernel. */
void signals_release_postponed(struct thread *thread);

/* signal_calls.c: the program's system calls. */

/* Takes over our own signals. `ignored` says which of them the program ignores, besides those that
 * the kernel knows to be. */
void signals_install(struct thread *thread, uint64_t ignored);
uint64_t signals_ignored(const struct thread *thread);
/* Sets the program's action, and the kernel's to match. Needs the lock. */
long signals_set_action(struct thread *thread, int number, const struct signal_action *action);
long signals_sigaction(struct thread *thread, const long arguments[6]);
long signals_sigprocmask(struct thread *thread, const long arguments[6]);
long signals_sigaltstack(struct thread *thread, const long arguments[6]);
/* The program's alternate stack, as sigaltstack would describe it now. */
stack_t signals_describe_stack(const struct thread *thread);
long signals_change_stack(struct thread *thread, stack_t stack);
/* Between these, the kernel really blocks those of our own signals, and has the postponed ones. */
void signals_begin_wait(struct thread *thread, uint64_t blocked);
void signals_end_wait(uint64_t blocked);
/* Makes a call that waits under the temporary mask at `mask`, which may be NULL. */
long signals_wait(struct thread *thread, long number, const long arguments[6], const void *mask);

/* signal_frame.c: entering and leaving the program's handlers. */

/* Changes the kernel's context, so that returning to it runs the waiting signal's handler. The
 * thread's registers are the program's. */
void signals_deliver(struct thread *thread, ucontext_t *context);
/* The same, but it only runs the program from the thread's registers. */
void signals_return_to_program(struct thread *thread, ucontext_t *context);
/* Returns only CALL_NOT_BEGUN. */
long signals_sigreturn(struct thread *thread);
/* Runs the program from the thread's registers, with the mask that it believes in. NULL for
 * `vector_state` clears those registers. */
_Noreturn void signals_resume(struct thread *thread, uint64_t mask, void *vector_state);
