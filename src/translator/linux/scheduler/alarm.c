#include "translator/linux/scheduler/alarm.h"

#include "base/array.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/runtime/arena.h"

enum {
    MARGIN_NS = 100000000,
    SHORTEST_NS = 1000, /* since 0 means that it is not set */
};

static uint64_t deadline = NO_DEADLINE, period;
static bool is_lent;

uint64_t alarm_deadline(void)
{
    return deadline;
}

bool alarm_is_due(void)
{
    return deadline != NO_DEADLINE && !program_clock_until(deadline);
}

void alarm_expire(void)
{
    program_clock_note_expiry();
    deadline =
        period ? deadline + ((program_clock_now() - deadline) / period + 1) * period : NO_DEADLINE;
}

void alarm_after_fork(void)
{
    deadline = NO_DEADLINE;
    period = is_lent = 0;
}

static uint64_t time_left(void)
{
    return deadline == NO_DEADLINE ? 0 : MAX(program_clock_until(deadline), SHORTEST_NS);
}

static struct itimerval exchange_kernel_timer(uint64_t length, uint64_t interval)
{
    struct itimerval times = {timeval_of(interval), timeval_of(length)}, former = {0};
    SYSTEM(setitimer, ITIMER_REAL, &times, &former);
    return former;
}

static void lend(uint64_t margin, uint64_t interval)
{
    is_lent = deadline != NO_DEADLINE;
    if (is_lent)
        exchange_kernel_timer(time_left() + margin, interval);
}

/* With no period, so that the kernel's timer shows whether it has expired. */
void alarm_lend(bool may_block)
{
    lend(may_block ? 0 : MARGIN_NS, 0);
}

void alarm_before_exec(void)
{
    lend(MARGIN_NS, period);
}

void alarm_take_back(void)
{
    if (!EXCHANGE(is_lent, false) || nanoseconds_of_timeval(exchange_kernel_timer(0, 0).it_value))
        return;
    program_clock_advance_to(deadline);
    alarm_expire();
}

static void set(struct itimerval times)
{
    uint64_t length = nanoseconds_of_timeval(times.it_value);
    deadline = length ? program_clock_after(length) : NO_DEADLINE;
    period = length ? MIN(nanoseconds_of_timeval(times.it_interval), (uint64_t)INT64_MAX) : 0;
    if (length)
        preemption_start();
}

static bool is_valid(struct timeval time)
{
    return time.tv_sec >= 0 && (uint64_t)time.tv_usec < NS_PER_SECOND / 1000;
}

long alarm_call(struct thread *thread, long number, long arguments[6])
{
    if (!(arena->pins.mask & PIN_CLOCK))
        return scheduler_call_kernel(thread, number, arguments, false);
    if (deadline == NO_DEADLINE)
        set(exchange_kernel_timer(0, 0)); /* it may have been set before an exec */
    uint64_t left = time_left();
    struct itimerval former = {timeval_of(period), timeval_of(left)}, times = {0};
    if (number == SYS_alarm) {
        set((struct itimerval){.it_value.tv_sec = (unsigned)arguments[0]});
        return MAX((left + NS_PER_SECOND / 2) / NS_PER_SECOND, left != 0);
    }
    if (number == SYS_getitimer)
        return copy_checked((void *)arguments[1], &former, sizeof former);
    if (arguments[1])
        TRY(copy_checked(&times, (void *)arguments[1], sizeof times));
    if (!is_valid(times.it_value) || !is_valid(times.it_interval))
        return -EINVAL;
    set(times);
    return arguments[2] ? copy_checked((void *)arguments[2], &former, sizeof former) : 0;
}
