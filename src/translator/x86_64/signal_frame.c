#include "translator/core/arch.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/signals.h"
#include "translator/x86_64/emulate.h"

enum {
    VECTOR_STATE_ALIGNMENT = 64,
    FXSAVE_BYTES = 512,
    SENT_BY_SECCOMP = 1 /* SYS_SECCOMP, which libc lacks */
};

/* The kernel's ucontext, which ends sooner than libc's. */
struct kernel_context {
    uint64_t flags, link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
};

/* What a handler finds at its stack pointer. */
struct signal_frame {
    uint64_t return_address;
    struct kernel_context context;
    siginfo_t info;
};

/* Sets the context to enter the cache at the thread's registers. */
static void aim_at_program(struct thread *thread, struct kernel_context *context, uint64_t mask)
{
    thread->blocked_own_signals = mask & OWN_SIGNALS;
    context->mask = mask & ~OWN_SIGNALS;
    context->stack = thread_handler_stack(thread);
    context->machine.gregs[REG_RIP] = (greg_t)resume_thread;
    context->machine.gregs[REG_RSP] = (greg_t)thread;
    context->machine.gregs[REG_EFL] = 0;
    registers_begin_step(thread);
    signals_release_postponed(thread);
}

static size_t vector_state_size(const void *state)
{
    const struct _fpx_sw_bytes *software =
        (const struct _fpx_sw_bytes *)((const char *)state + FXSAVE_BYTES) - 1;
    return software->magic1 == FP_XSTATE_MAGIC1 ? software->extended_size : FXSAVE_BYTES;
}

/* Where the frame may lie. */
struct room {
    uint64_t top, bottom;
};

static struct room take_room(struct thread *thread, const struct signal_action *action)
{
    stack_t stack = signals_describe_stack(thread);
    if (stack.ss_flags & STACK_DISARMS)
        thread->signal_stack = (stack_t){0};
    uint64_t bottom = (uint64_t)stack.ss_sp;
    if (action->flags & SA_ONSTACK && !(stack.ss_flags & (SS_ONSTACK | SS_DISABLE)))
        return (struct room){bottom + stack.ss_size, bottom};
    return (struct room){thread->registers[REG_RSP] - RED_ZONE_BYTES,
                         stack.ss_flags & SS_ONSTACK ? bottom : 0};
}

/* With AVX-512 or AMX, a frame can outgrow an alternate stack of the traditional size. The fault
 * comes with SIGSEGV blocked, and so is fatal. */
static _Noreturn void die_of_overflow(void)
{
    for (;;)
        __asm__ volatile("hlt");
}

/* If the stack has no room, this faults with SIGSEGV blocked, which is fatal here as natively. */
static struct signal_frame *push_frame(struct thread *thread, const struct signal_action *action,
                                       const struct kernel_context *interrupted)
{
    stack_t stack =
        thread->signal_stack.ss_size ? thread->signal_stack : signals_describe_stack(thread);
    size_t state_size = vector_state_size(interrupted->machine.fpregs);
    struct room room = take_room(thread, action);
    uint64_t state = round_down(room.top - state_size, VECTOR_STATE_ALIGNMENT);
    struct signal_frame *frame = (void *)(round_down(state - sizeof *frame, 16) - 8);
    if ((uint64_t)frame <= room.bottom)
        die_of_overflow();
    write_protection_forbid((uint64_t)frame, room.top - (uint64_t)frame);
    memcpy((void *)state, interrupted->machine.fpregs, state_size);
    *frame = (struct signal_frame){action->restorer, *interrupted, thread->signal.info};
    memcpy(frame->context.machine.gregs, thread->registers, sizeof thread->registers);
    frame->context.machine.gregs[REG_TRAPNO] = thread->last_trap.number;
    frame->context.machine.gregs[REG_ERR] = thread->last_trap.error;
    frame->context.machine.gregs[REG_CR2] = thread->last_trap.address;
    frame->context.machine.fpregs = (void *)state;
    correct_x87_pointer(thread, state + FXSAVE_POINTER_OFFSET, sizeof(uint64_t));
    frame->context.stack = stack;
    frame->context.mask = thread->signal.mask | thread->blocked_own_signals;
    int number = frame->info.si_signo;
    if (thread->signal.is_fault && (number == SIGILL || number == SIGFPE))
        frame->info.si_addr = (void *)thread->registers[REG_RIP];
    if (number == SIGSYS && frame->info.si_code == SENT_BY_SECCOMP)
        frame->info.si_call_addr = (void *)thread->registers[REG_RIP];
    return frame;
}

static void start_handler(struct thread *thread, const struct signal_action *action,
                          struct kernel_context *context)
{
    struct signal_frame *frame = push_frame(thread, action, context);
    int number = frame->info.si_signo;
    greg_t *registers = thread->registers;
    registers[REG_RIP] = action->handler;
    registers[REG_RSP] = (greg_t)frame;
    registers[REG_RDI] = number;
    registers[REG_RSI] = (greg_t)&frame->info;
    registers[REG_RDX] = (greg_t)&frame->context;
    registers[REG_RAX] = 0;
    registers[REG_EFL] &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
    thread_note_signal(thread, true);
    uint64_t mask =
        thread->signal.has_temporary_mask ? thread->signal.temporary_mask : frame->context.mask;
    context->machine.fpregs = NULL;
    aim_at_program(thread, context,
                   mask | action->mask | (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(number)));
}

/* Has the kernel take the default action. Faults and our own signals are all fatal, and the context
 * is made the program's, for the core file. */
static void act_by_default(struct thread *thread, struct kernel_context *context)
{
    int number = thread->signal.info.si_signo;
    if (SIGNAL_BIT(number) & OWN_SIGNALS || thread->signal.is_fault) {
        SYSTEM(rt_sigaction, number, &(struct signal_action){0}, NULL, sizeof context->mask);
        memcpy(context->machine.gregs, thread->registers, sizeof thread->registers);
        context->mask = ~SIGNAL_BIT(number);
    }
    SYSTEM(rt_tgsigqueueinfo, thread->task->pid, thread->task->tid, number, &thread->signal.info);
}

static struct signal_action take_action(struct thread *thread, int number)
{
    HOLD_IMAGE_LOCK;
    struct signal_action action = thread->actions->of[number - 1], reset = action;
    reset.handler = (uint64_t)SIG_DFL;
    if (action.flags & SA_RESETHAND && action.handler != (uint64_t)SIG_IGN)
        signals_set_action(thread, number, &reset);
    return action;
}

void signals_deliver(struct thread *thread, ucontext_t *context)
{
    struct kernel_context *kernel_context = (struct kernel_context *)context;
    int number = thread->signal.info.si_signo;
    struct signal_action action = take_action(thread, number);
    bool is_ignored = action.handler == (uint64_t)SIG_IGN;
    uint64_t mask = thread->signal.mask | thread->blocked_own_signals;
    bool is_forced = thread->signal.is_fault && (is_ignored || mask & SIGNAL_BIT(number));
    thread->has_signal = false;
    if (action.handler != (uint64_t)SIG_DFL && !is_ignored && !is_forced) {
        start_handler(thread, &action, kernel_context);
        return;
    }
    aim_at_program(thread, kernel_context, mask);
    if (!is_ignored || is_forced)
        act_by_default(thread, kernel_context);
}

void signals_return_to_program(struct thread *thread, ucontext_t *context)
{
    struct kernel_context *interrupted = (struct kernel_context *)context;
    aim_at_program(thread, interrupted, interrupted->mask | thread->blocked_own_signals);
}

void signals_resume(struct thread *thread, uint64_t mask, void *vector_state)
{
    uint64_t code_segment, stack_segment;
    __asm__("mov %%cs, %0; mov %%ss, %1" : "=r"(code_segment), "=r"(stack_segment));
    struct kernel_context context = {.machine.fpregs = vector_state};
    context.machine.gregs[REG_CSGSFS] = code_segment | stack_segment << 48;
    aim_at_program(thread, &context, mask);
    restore_context((ucontext_t *)&context);
}

long signals_sigreturn(struct thread *thread)
{
    struct kernel_context saved;
    uint64_t mask;
    if (copy_checked(&saved, (void *)thread->registers[REG_RSP], sizeof saved))
        signals_raise(thread, SIGSEGV, SI_KERNEL, 0, thread->last_trap);
    if (!signals_block_all(thread, &mask))
        return CALL_NOT_BEGUN;
    check_code_selector(saved.machine.gregs[REG_CSGSFS]);
    memcpy(thread->registers, saved.machine.gregs, sizeof thread->registers);
    thread_note_signal(thread, false);
    signals_change_stack(thread, saved.stack);
    signals_resume(thread, saved.mask, saved.machine.fpregs);
}
