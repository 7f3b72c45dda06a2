#include "translator/core/switch.h"
#include "translator/linux/signals.h"

enum {
    FLAG_RESTORER = 0x04000000,
    MINIMUM_STACK_BYTES = 2048
};

static bool is_handler(uint64_t handler)
{
    return handler != (uint64_t)SIG_DFL && handler != (uint64_t)SIG_IGN;
}

static long kernel_action(int number, const struct signal_action *action, struct signal_action *old)
{
    return SYSTEM(rt_sigaction, number, action, old, sizeof action->mask);
}

long signals_set_action(struct thread *thread, int number, const struct signal_action *action)
{
    struct signal_action given = *action;
    if (is_handler(action->handler) || SIGNAL_BIT(number) & OWN_SIGNALS) {
        uint64_t kept = is_handler(action->handler)
                            ? action->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)
                            : SA_RESTART;
        given = (struct signal_action){(uint64_t)enter_handler,
                                       kept | SA_SIGINFO | SA_ONSTACK | FLAG_RESTORER,
                                       (uint64_t)return_from_handler, UINT64_MAX};
    }
    TRY(kernel_action(number, &given, NULL));
    thread->actions->of[number - 1] = *action;
    uint64_t own = SIGNAL_BIT(number) & OWN_SIGNALS;
    uint64_t ignored = action->handler == (uint64_t)SIG_IGN ? own : 0;
    thread->actions->ignored_own_signals = (signals_ignored(thread) & ~own) | ignored;
    thread->postponed_own_signals &= ~ignored;
    return 0;
}

void signals_install(struct thread *thread, uint64_t ignored)
{
    for (uint64_t left = OWN_SIGNALS; left; left &= left - 1) {
        int number = __builtin_ctzl(left) + 1;
        struct signal_action action = {0};
        kernel_action(number, NULL, &action);
        if (ignored & SIGNAL_BIT(number))
            action.handler = (uint64_t)SIG_IGN;
        signals_set_action(thread, number, &action);
    }
}

uint64_t signals_ignored(const struct thread *thread)
{
    return thread->actions->ignored_own_signals;
}

/* The next program inherits what is ignored. */
static long exec_call(struct thread *thread, long number, const long arguments[6])
{
    for (uint64_t left = signals_ignored(thread); left; left &= left - 1)
        kernel_action(__builtin_ctzl(left) + 1, &(struct signal_action){(uint64_t)SIG_IGN}, NULL);
    long result = interruptible_call(number, arguments);
    HOLD_IMAGE_LOCK;
    for (uint64_t left = signals_ignored(thread); left; left &= left - 1)
        signals_set_action(thread, __builtin_ctzl(left) + 1,
                           &thread->actions->of[__builtin_ctzl(left)]);
    return result;
}

void signals_begin_wait(struct thread *thread, uint64_t blocked)
{
    if (!blocked)
        return;
    SYSTEM(rt_sigprocmask, SIG_BLOCK, &blocked, NULL, sizeof blocked);
    signals_release_postponed(thread);
}

void signals_end_wait(uint64_t blocked)
{
    if (blocked)
        SYSTEM(rt_sigprocmask, SIG_UNBLOCK, &blocked, NULL, sizeof blocked);
}

/* An ignored signal is blocked too, so that it does not interrupt the call. */
long program_call(long number, const long arguments[6])
{
    struct thread *thread = thread_current();
    uint64_t blocked = thread->blocked_own_signals | signals_ignored(thread);
    if (!blocked)
        return interruptible_call(number, arguments);
    bool is_exec = number == SYS_execve || number == SYS_execveat;
    if (is_exec)
        blocked = thread->blocked_own_signals;
    signals_begin_wait(thread, blocked);
    long result =
        is_exec ? exec_call(thread, number, arguments) : interruptible_call(number, arguments);
    signals_end_wait(blocked);
    return result;
}

static long exchange_action(struct thread *thread, int number, const struct signal_action *action,
                            struct signal_action *old)
{
    HOLD_IMAGE_LOCK;
    TRY(kernel_action(number, NULL, old));
    if (old->handler == (uint64_t)enter_handler)
        *old = thread->actions->of[number - 1];
    return action ? signals_set_action(thread, number, action) : 0;
}

long signals_sigaction(struct thread *thread, const long arguments[6])
{
    struct signal_action action, old = {0};
    if (arguments[3] != sizeof action.mask)
        return -EINVAL;
    if (arguments[1])
        TRY(copy_checked(&action, (void *)arguments[1], sizeof action));
    TRY(exchange_action(thread, arguments[0], arguments[1] ? &action : NULL, &old));
    return arguments[2] ? copy_checked((void *)arguments[2], &old, sizeof old) : 0;
}

long signals_sigprocmask(struct thread *thread, const long arguments[6])
{
    int how = arguments[0];
    uint64_t set = 0, old = 0;
    if (arguments[1])
        TRY(copy_checked(&set, (void *)arguments[1], sizeof set));
    uint64_t given = how == SIG_UNBLOCK ? set : set & ~OWN_SIGNALS, own = set & OWN_SIGNALS;
    uint64_t former_own = thread->blocked_own_signals;
    /* This comes first, since the call may let one of them through. */
    if (arguments[1])
        thread->blocked_own_signals = how == SIG_BLOCK     ? former_own | own
                                      : how == SIG_UNBLOCK ? former_own & ~own
                                                           : own;
    long result =
        interruptible_call(SYS_rt_sigprocmask, (const long[6]){how, arguments[1] ? (long)&given : 0,
                                                               (long)&old, arguments[3]});
    if (result)
        thread->blocked_own_signals = former_own;
    signals_release_postponed(thread);
    TRY(result);
    old |= former_own;
    return arguments[2] ? copy_checked((void *)arguments[2], &old, sizeof old) : 0;
}

stack_t signals_describe_stack(const struct thread *thread)
{
    stack_t stack = thread->signal_stack;
    uint64_t height = thread->registers[REGISTER_SP] - (uint64_t)stack.ss_sp;
    if (!stack.ss_size)
        stack.ss_flags |= SS_DISABLE;
    else if (height - 1 < stack.ss_size && !(stack.ss_flags & STACK_DISARMS))
        stack.ss_flags |= SS_ONSTACK;
    return stack;
}

long signals_change_stack(struct thread *thread, stack_t stack)
{
    unsigned mode = stack.ss_flags & ~STACK_DISARMS;
    if (signals_describe_stack(thread).ss_flags & SS_ONSTACK)
        return -EPERM;
    if (mode > SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && stack.ss_size < MINIMUM_STACK_BYTES)
        return -ENOMEM;
    stack.ss_flags &= STACK_DISARMS;
    thread->signal_stack = mode == SS_DISABLE ? (stack_t){0} : stack;
    return 0;
}

long signals_sigaltstack(struct thread *thread, const long arguments[6])
{
    stack_t old = signals_describe_stack(thread), stack;
    if (arguments[0]) {
        TRY(copy_checked(&stack, (void *)arguments[0], sizeof stack));
        TRY(signals_change_stack(thread, stack));
    }
    return arguments[1] ? copy_checked((void *)arguments[1], &old, sizeof old) : 0;
}

long signals_wait(struct thread *thread, long number, const long arguments[6], const void *mask)
{
    long result = program_call(number, arguments);
    if (result == -EINTR && thread->has_signal && mask)
        thread->signal.has_temporary_mask =
            !copy_checked(&thread->signal.temporary_mask, mask, sizeof(uint64_t));
    return result;
}
