#include "translator/linux/user_dispatch.h"

#include "translator/linux/signals.h"

#include <linux/audit.h>

enum {
    MODE_ON = 1,
    SELECTOR_ALLOWS = 0,
    SENT_BY_DISPATCH = 2, /* SYS_USER_DISPATCH, which libc lacks */
};

long user_dispatch_set(struct thread *thread, const long arguments[6])
{
    uint64_t start = arguments[2], size = arguments[3];
    bool is_on = arguments[1] == MODE_ON;
    if (is_on ? start && start + size <= start : arguments[1] || start || size || arguments[4])
        return -EINVAL;
    TRY(SYSTEM(prctl, arguments[0])); /* turning it off shows whether this kernel has it */
    thread->user_dispatch =
        (struct user_dispatch){is_on ? thread->task->tid : 0, start, size, (void *)arguments[4]};
    return 0;
}

bool user_dispatch_takes(struct thread *thread, long number, long *result)
{
    const struct user_dispatch *dispatch = &thread->user_dispatch;
    uint64_t address = thread->registers[REGISTER_PC];
    if (!dispatch->owner || dispatch->owner != thread->task->tid ||
        address - dispatch->start < dispatch->size)
        return false;
    char selector;
    if (dispatch->selector && !copy_checked(&selector, dispatch->selector, sizeof selector) &&
        selector == SELECTOR_ALLOWS)
        return false;
    *result = CALL_NOT_BEGUN;
    if (signals_raise(thread, SIGSYS, SENT_BY_DISPATCH, address, thread->last_trap)) {
        thread->signal.info.si_syscall = *result = number;
        thread->signal.info.si_arch = MACHINE_AUDIT_NUMBER;
    }
    return true;
}
