#include "translator/linux/signals.h"

#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/interruption.h"
#include "translator/core/signal_code.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/runtime/arena.h"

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
    thread->signal = (struct waiting_signal){*info, is_fault, mask & ~OWN_SIGNALS};
    thread->has_signal = true;
}

bool signals_raise(struct thread *thread, int number, int code, uint64_t address, struct trap trap)
{
    uint64_t mask = 0;
    if (!signals_block_all(thread, &mask))
        return false;
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_addr = (void *)address;
    make_wait(thread, &info, true, mask);
    thread->last_trap = trap;
    signals_set_mask(~OWN_SIGNALS);
    return true;
}

static bool is_for_process(const siginfo_t *info)
{
    return info->si_code <= 0 && info->si_code != SI_TKILL;
}

/* The kernel keeps the sender's details only if a thread names itself, even to mean its process. */
static void send_again(const struct thread *thread, const siginfo_t *info)
{
    if (is_for_process(info))
        SYSTEM(rt_sigqueueinfo, thread->task->tid, info->si_signo, info);
    else
        SYSTEM(rt_tgsigqueueinfo, thread->task->pid, thread->task->tid, info->si_signo, info);
}

void signals_release_postponed(struct thread *thread)
{
    for (uint64_t left = thread->postponed_own_signals; left; left &= left - 1) {
        siginfo_t info = thread->postponed[__builtin_ctzl(left)];
        thread->postponed_own_signals &= ~SIGNAL_BIT(info.si_signo);
        send_again(thread, &info);
    }
}

/* Another thread may be waiting for a signal to the process. The kernel finds that one, once this
 * one really blocks the signal. But translated code can't do without SIGTRAP. */
static void postpone(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(info->si_signo);
    if (is_for_process(info) && threads_count() > 1 && info->si_signo != SIGTRAP &&
        !thread->has_signal) {
        *mask_of(context) |= bit;
        send_again(thread, info);
    } else if (!(thread->postponed_own_signals & bit)) {
        thread->postponed[info->si_signo - 1] = *info;
        thread->postponed_own_signals |= bit;
    }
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
    if (EXCHANGE(thread->is_stepping, false))
        context_set_stepping(context, false);
    *mask_of(context) = ~OWN_SIGNALS;
    if (is_within(place, entering_cache, asked_for_delivery) ||
        (cache_holds(thread->cache, place) && settle(thread, registers, is_fault))) {
        signals_deliver(thread, context);
    } else if (is_fault) {
        stop_program("of a fault in the translator itself");
    } else if (cache_holds(thread->cache, place)) {
        thread->is_stepping = !context_set_stepping(context, true);
    } else if (is_within(place, program_call_check, program_call_instruction)) {
        context_cancel_call(context);
    }
}

static bool is_own_trap(const siginfo_t *info, greg_t place)
{
    return info->si_signo == SIGTRAP &&
           (place == (greg_t)asked_for_delivery || info->si_code == TRAP_TRACE);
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

static uint64_t address_between(const struct thread *thread, greg_t place)
{
    if (!cache_holds(thread->cache, place))
        return 0;
    HOLD_IMAGE_LOCK;
    return interruption_address(thread->cache, place);
}

/* The program single-steps itself. It is told only of the steps that end its own instructions. */
static void follow_step(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
    uint64_t address = address_between(thread, context_registers(context)[REGISTER_PC]);
    if (!address || !registers_end_step(thread, address))
        return;
    info->si_addr = (void *)address;
    thread->last_trap = context_trap(context);
    make_wait(thread, info, true, *mask_of(context));
    advance(thread, context, false);
}

/* A program can send itself a fault's siginfo, as crash handlers do. It arrives where none can be.
 */
static bool was_raised(const siginfo_t *info, greg_t place)
{
    return info->si_code > 0 && place != (greg_t)program_call_return &&
           place != (greg_t)system_call_return && place != (greg_t)resume_thread;
}

static bool is_instruments_fault(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    INSTRUMENTS_WITH (fault)
        if (cache_holds(thread->cache, context_registers(context)[REGISTER_PC]) &&
            instrument->fault(thread, (uint64_t)info->si_addr, context))
            return true;
    return false;
}

static bool is_write_protection_fault(const struct thread *thread, const siginfo_t *info,
                                      ucontext_t *context)
{
    return info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR &&
           cache_holds(thread->cache, context_registers(context)[REGISTER_PC]) &&
           write_protection_take_fault((uint64_t)info->si_addr);
}

/* A call that it has interrupted is made again. */
static void take_prompt(struct thread *thread, greg_t *registers)
{
    if (cache_holds(thread->cache, registers[REGISTER_PC]))
        INSTRUMENTS_CALL(prompted, thread);
    else if (registers[REGISTER_PC] == (greg_t)program_call_return &&
             registers[REGISTER_RESULT] == -EINTR && !thread->has_signal)
        registers[REGISTER_RESULT] = CALL_NOT_BEGUN;
}

void signals_handle(int number, siginfo_t *info, ucontext_t *context)
{
    struct thread *thread = thread_current();
    greg_t *registers = context_registers(context);
    signal_code_restore(info);
    bool is_own = SIGNAL_BIT(number) & OWN_SIGNALS;
    bool is_raised = is_own && was_raised(info, registers[REGISTER_PC]);
    bool is_fault = is_raised && number != SIGTRAP;
    /* If the context's mask has the signal, a call such as sigsuspend has let it through. */
    bool is_blocked = thread->blocked_own_signals & ~*mask_of(context) & SIGNAL_BIT(number);
    if (signal_is_prompt(info)) {
        take_prompt(thread, registers);
    } else if (is_fault && is_checked_access(registers[REGISTER_PC])) {
        registers[REGISTER_PC] = (greg_t)copy_checked_failure;
    } else if (is_fault && (is_instruments_fault(thread, info, context) ||
                            is_write_protection_fault(thread, info, context) ||
                            returns_take_fault(thread->cache, registers))) {
        return;
    } else if (number == SIGTRAP && info->si_code == SI_KERNEL &&
               cache_holds(thread->cache, registers[REGISTER_PC])) {
        leave_stale_code(thread, context);
    } else if (thread->has_signal && (is_fault || is_own_trap(info, registers[REGISTER_PC]))) {
        /* After the waiting signal's handler, a faulting instruction runs and faults again. */
        advance(thread, context, is_fault);
    } else if (number == SIGTRAP && info->si_code == TRAP_TRACE) {
        follow_step(thread, info, context);
    } else if (is_own && !is_raised && (thread->has_signal || is_blocked)) {
        postpone(thread, info, context);
    } else {
        if (is_raised)
            thread->last_trap = context_trap(context);
        make_wait(thread, info, is_raised, *mask_of(context));
        advance(thread, context, is_fault);
    }
}
