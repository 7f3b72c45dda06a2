#include "translator/linux/scheduler/futexes.h"

#include "translator/core/mappings.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/scheduler/waits.h"

#include <linux/futex.h>

enum {
    LOCK_PI_2 = 13 /* newer than the oldest headers that we build with */
};

static bool are_left_to_kernel;

static bool is_ours(uint64_t address, bool is_private)
{
    if (are_left_to_kernel || !address || address % sizeof(uint32_t))
        return false;
    if (is_private)
        return true;
    HOLD_IMAGE_LOCK;
    const struct mapping *mapping = mapping_at(address);
    return !mapping || !mapping->is_shared;
}

static long compare(uint64_t address, uint32_t expected)
{
    uint32_t value;
    TRY(copy_checked(&value, (void *)address, sizeof value));
    return value == expected ? 0 : -EAGAIN;
}

static struct futex_wait *futex_of(const struct thread *waiter)
{
    struct wait *wait = waiter->turn.wait;
    return wait && wait->futex.address ? &wait->futex : NULL;
}

/* Wakes that many waiters or, given a target, moves them there. */
static long wake(struct futex_wait woken, long limit, uint64_t target)
{
    long count = 0;
    WAITING_EACH (waiter) {
        struct futex_wait *futex = futex_of(waiter);
        if (count >= limit)
            break;
        if (!futex || futex->address != woken.address || futex->is_private != woken.is_private ||
            !(futex->bits & woken.bits))
            continue;
        count++;
        if (target)
            futex->address = target;
        else
            scheduler_wake(waiter, WAIT_WOKEN);
    }
    return count;
}

static clockid_t clock_of(int operation)
{
    if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT)
        return RELATIVE;
    return operation & FUTEX_CLOCK_REALTIME || (operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI
               ? CLOCK_REALTIME
               : CLOCK_MONOTONIC;
}

/* A program must allow for a wake-up that has no cause. */
static long wait_here(struct thread *thread, struct futex_wait futex, const long arguments[6])
{
    struct wait wait = {.futex = futex};
    TRY(waits_read_deadline(arguments[3], clock_of(arguments[1]), &wait.deadline));
    TRY(compare(futex.address, futex.expected));
    enum wait_end end = scheduler_wait(thread, &wait);
    if (end == WAIT_DISTURBED && thread->has_signal)
        return waits_interrupted(thread, !arguments[3]);
    return end == WAIT_TIMED_OUT ? -ETIMEDOUT : 0;
}

static long wait_in_kernel(struct thread *thread, long arguments[6])
{
    return waits_call_until(thread, SYS_futex, arguments, 3, clock_of(arguments[1]));
}

static long requeue(struct futex_wait futex, const long arguments[6])
{
    if ((int)arguments[2] < 0 || (int)arguments[3] < 0)
        return -EINVAL;
    if ((arguments[1] & FUTEX_CMD_MASK) == FUTEX_CMP_REQUEUE)
        TRY(compare(futex.address, arguments[5]));
    long woken = wake(futex, (int)arguments[2], 0);
    return woken + wake(futex, (int)arguments[3],
                        is_ours(arguments[4], futex.is_private) ? arguments[4] : 0);
}

static bool meets_condition(int32_t value, uint32_t encoded)
{
    int32_t operand = (int32_t)(encoded << 20) >> 20;
    const bool outcomes[16] = {
        [FUTEX_OP_CMP_EQ] = value == operand,  [FUTEX_OP_CMP_NE] = value != operand,
        [FUTEX_OP_CMP_LT] = (value < operand), [FUTEX_OP_CMP_LE] = value <= operand,
        [FUTEX_OP_CMP_GT] = (value > operand), [FUTEX_OP_CMP_GE] = value >= operand,
    };
    return outcomes[encoded >> 24 & 15];
}

/* The kernel changes the second word, and wakes its own waiters. */
static long wake_with_operation(struct thread *thread, struct futex_wait futex, long arguments[6])
{
    int32_t former;
    TRY(copy_checked(&former, (void *)arguments[4], sizeof former));
    long count = scheduler_call_kernel(thread, SYS_futex, arguments, false);
    TRY(count);
    count += wake(futex, (int)arguments[2] ?: 1, 0);
    futex.address = arguments[4];
    return count +
           (meets_condition(former, arguments[5]) ? wake(futex, (int)arguments[3] ?: 1, 0) : 0);
}

long futexes_call(struct thread *thread, long arguments[6])
{
    int command = arguments[1] & FUTEX_CMD_MASK;
    bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    struct futex_wait futex = {arguments[0], arguments[2],
                               has_bits ? arguments[5] : FUTEX_BITSET_MATCH_ANY,
                               arguments[1] & FUTEX_PRIVATE_FLAG};
    bool is_emulated = futex.bits && is_ours(futex.address, futex.is_private);
    switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return is_emulated ? wait_here(thread, futex, arguments)
                           : wait_in_kernel(thread, arguments);
    case FUTEX_LOCK_PI:
    case LOCK_PI_2:
    case FUTEX_WAIT_REQUEUE_PI:
        return wait_in_kernel(thread, arguments);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        if (is_emulated)
            return wake(futex, (int)arguments[2] > 0 ? (int)arguments[2] : 1, 0);
        break;
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        if (is_emulated)
            return requeue(futex, arguments);
        if (is_ours(arguments[4], futex.is_private))
            futexes_leave_to_kernel();
        break;
    case FUTEX_WAKE_OP:
        return wake_with_operation(thread, futex, arguments);
    default:
        break;
    }
    return scheduler_call_kernel(thread, SYS_futex, arguments, false);
}

void futexes_clear_at_exit(uint64_t address)
{
    /* Signals are blocked, and the word may be gone, so the kernel must be the one to store. */
    if (address && SYSTEM(futex, address, FUTEX_WAKE_OP, 1, 0, address,
                          FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_LT, 0)) == 0)
        wake((struct futex_wait){address, .bits = FUTEX_BITSET_MATCH_ANY}, 1, 0);
}

/* This only compares, and needs no signal if the word is gone. */
static bool has_changed(const struct futex_wait *futex)
{
    return SYSTEM(futex, futex->address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, futex->address,
                  futex->expected) < 0;
}

void futexes_wake_changed(void)
{
    WAITING_EACH (waiter) {
        const struct futex_wait *futex = futex_of(waiter);
        if (futex && (are_left_to_kernel || (!futex->is_private && has_changed(futex))))
            scheduler_wake(waiter, WAIT_WOKEN);
    }
}

void futexes_leave_to_kernel(void)
{
    if (!EXCHANGE(are_left_to_kernel, true))
        futexes_wake_changed();
}
