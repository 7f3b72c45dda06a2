#include "translator/linux/signals.h"

#include "translator/core/arch.h"
#include "translator/core/interruption.h"
#include "translator/core/switch.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>

static uint64_t *mask_of(ucontext_t *context)
{
    return (uint64_t *)&context->uc_sigmask;
}

void signals_set_mask(uint64_t mask)
{
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool signals_block_all(const struct thread *thread, uint64_t *former_mask)
{
    uint64_t all = UINT64_MAX;
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &all, former_mask, sizeof all);
    if (thread->has_signal)
        signals_set_mask(*former_mask);
    return !thread->has_signal;
}

static void make_wait(struct thread *thread, const siginfo_t *info, bool is_fault, uint64_t mask)
{
    thread->signal = (struct waiting_signal){*info, is_fault, mask};
    thread->has_signal = true;
}

void signals_raise_fetch_fault(struct thread *thread, uint64_t address)
{
    uint64_t mask = 0;
    if (!signals_block_all(thread, &mask))
        return;
    bool is_mapped = !SYSTEM(msync, round_down(address, PAGE_BYTES), PAGE_BYTES, MS_ASYNC);
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = is_mapped ? SEGV_ACCERR : SEGV_MAPERR};
    info.si_addr = (void *)address;
    make_wait(thread, &info, true, mask);
    signals_set_mask(~OWN_SIGNALS);
}

void signals_raise_trap(struct thread *thread)
{
    uint64_t mask = 0;
    if (!signals_block_all(thread, &mask)) {
        /* The waiting signal's handler comes first, and then the instruction runs again. */
        thread->registers[REGISTER_PC] -= TRAP_LENGTH;
        return;
    }
    make_wait(thread, &(siginfo_t){.si_signo = SIGTRAP, .si_code = SI_KERNEL}, true, mask);
    signals_set_mask(~OWN_SIGNALS);
}

void signals_release_postponed(struct thread *thread)
{
    uint64_t due = thread->postponed_own_signals & ~thread->blocked_own_signals;
    thread->postponed_own_signals &= ~due;
    for (; due; due &= due - 1)
        SYSTEM(tgkill, thread->task->pid, thread->task->tid, __builtin_ctzl(due) + 1);
}

static bool is_within(greg_t address, const char *first, const char *last)
{
    return address >= (greg_t)first && address <= (greg_t)last;
}

static bool settle(struct thread *thread, const greg_t *registers, bool is_fault)
{
    HOLD_IMAGE_LOCK;
    memcpy(thread->registers, registers, sizeof thread->registers);
    return interruption_settle(thread, is_fault);
}

/* Delivers the waiting signal, or sees to it that the thread soon gets to where that is possible.
 * In the cache, that is a few single steps away. The translator looks for itself. */
static void advance(struct thread *thread, ucontext_t *context, bool is_fault)
{
    greg_t *registers = context_registers(context);
    greg_t place = registers[REGISTER_PC];
    thread->is_stepping = false;
    context_set_stepping(context, false);
    *mask_of(context) = ~OWN_SIGNALS;
    if (is_within(place, entering_cache, asked_for_delivery) ||
        (cache_holds(thread->cache, place) && settle(thread, registers, is_fault))) {
        signals_deliver(thread, context);
    } else if (is_fault) {
        stop_program("of a fault in the translator itself");
    } else if (cache_holds(thread->cache, place)) {
        thread->is_stepping = true;
        context_set_stepping(context, true);
    } else if (is_within(place, program_call_check, program_call_instruction)) {
        context_cancel_call(context);
    }
}

static bool is_own_trap(const struct thread *thread, const siginfo_t *info, greg_t place)
{
    return info->si_signo == SIGTRAP &&
           (place == (greg_t)asked_for_delivery || (thread->is_stepping && info->si_code > 0));
}

/* The thread has met a trap that keeps it out of stale code; see core/invalidate.h. */
static void leave_stale_code(struct thread *thread, ucontext_t *context)
{
    greg_t *registers = context_registers(context);
    registers[REGISTER_PC] -= TRAP_LENGTH;
    if (thread->has_signal) {
        advance(thread, context, false);
    } else if (settle(thread, registers, false)) {
        signals_return_to_program(thread, context);
    }
}

void signals_handle(int number, siginfo_t *info, ucontext_t *context)
{
    struct thread *thread = thread_current();
    greg_t *registers = context_registers(context);
    bool is_own = SIGNAL_BIT(number) & OWN_SIGNALS;
    bool is_raised = is_own && info->si_code > 0, is_fault = is_raised && number != SIGTRAP;
    if (is_fault && registers[REGISTER_PC] == (greg_t)copy_checked_instruction) {
        registers[REGISTER_PC] = (greg_t)copy_checked_failure;
    } else if (number == SIGTRAP && info->si_code == SI_KERNEL &&
               cache_holds(thread->cache, registers[REGISTER_PC])) {
        leave_stale_code(thread, context);
    } else if (thread->has_signal &&
               (is_fault || is_own_trap(thread, info, registers[REGISTER_PC]))) {
        /* After the waiting signal's handler, a faulting instruction runs and faults again. */
        advance(thread, context, is_fault);
    } else if (number == SIGTRAP && info->si_code == TRAP_TRACE) {
        stop_program("it single-steps itself, which the exact engine can't follow");
    } else if (is_own && !is_raised &&
               (thread->has_signal || thread->blocked_own_signals & SIGNAL_BIT(number))) {
        thread->postponed_own_signals |= SIGNAL_BIT(number);
    } else {
        make_wait(thread, info, is_raised, *mask_of(context));
        advance(thread, context, is_fault);
    }
}
