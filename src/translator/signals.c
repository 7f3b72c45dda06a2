#include "translator/signals.h"

#include "translator/accounts.h"
#include "translator/interruption.h"
#include "translator/switch.h"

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

void signals_release_postponed(struct thread *thread)
{
    uint64_t due = thread->postponed_own_signals & ~thread->blocked_own_signals;
    thread->postponed_own_signals &= ~due;
    for (; due; due &= due - 1)
        SYSTEM(tgkill, thread->account->pid, thread->account->tid, __builtin_ctzl(due) + 1);
}

static bool is_within(greg_t address, const char *first, const char *last)
{
    return address >= (greg_t)first && address <= (greg_t)last;
}

static bool settle(struct thread *thread, const greg_t *registers, bool is_fault)
{
    HOLD_IMAGE_LOCK;
    memcpy(thread->registers, registers, sizeof thread->registers);
    thread->registers[REG_EFL] &= ~FLAG_TRAP;
    return interruption_settle(thread, is_fault);
}

/* Delivers the waiting signal, or sees to it that the thread soon gets to where that is possible.
 * In the cache, that is a few single steps away. The translator looks for itself. */
static void advance(struct thread *thread, ucontext_t *context, bool is_fault)
{
    greg_t *registers = context->uc_mcontext.gregs;
    greg_t place = registers[REG_RIP];
    thread->is_stepping = false;
    registers[REG_EFL] &= ~FLAG_TRAP;
    *mask_of(context) = ~OWN_SIGNALS;
    if (is_within(place, entering_cache, asked_for_delivery) ||
        (cache_holds(place) && settle(thread, registers, is_fault))) {
        signals_deliver(thread, context);
    } else if (is_fault) {
        stop_program("of a fault in the translator itself");
    } else if (cache_holds(place)) {
        thread->is_stepping = true;
        registers[REG_EFL] |= FLAG_TRAP;
    } else if (is_within(place, program_call_check, program_call_instruction)) {
        registers[REG_RAX] = registers[REG_RCX] ? CALL_TO_RESTART : CALL_NOT_BEGUN;
        registers[REG_RIP] = (greg_t)program_call_return;
    }
}

static bool is_own_trap(const struct thread *thread, const siginfo_t *info, greg_t place)
{
    return info->si_signo == SIGTRAP &&
           (place == (greg_t)asked_for_delivery || (thread->is_stepping && info->si_code > 0));
}

void signals_handle(int number, siginfo_t *info, ucontext_t *context)
{
    struct thread *thread = thread_current();
    greg_t *registers = context->uc_mcontext.gregs;
    bool is_own = SIGNAL_BIT(number) & OWN_SIGNALS;
    bool is_raised = is_own && info->si_code > 0, is_fault = is_raised && number != SIGTRAP;
    if (is_fault && registers[REG_RIP] == (greg_t)copy_checked_instruction) {
        registers[REG_RIP] = (greg_t)copy_checked_failure;
    } else if (thread->has_signal && (is_fault || is_own_trap(thread, info, registers[REG_RIP]))) {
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
