#include "translator/linux/scheduler/program_clock.h"

#include "base/array.h"
#include "translator/core/mappings.h"
#include "translator/linux/scheduler/alarm.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/syscalls.h"
#include "translator/runtime/arena.h"

#include <sys/resource.h>
#include <sys/times.h>

#define FIRST_MOMENT (1000ULL * NS_PER_SECOND)

enum {
    READING_NS = 20, /* so that no two readings are equal */
    TICKS_PER_NS = 2,
    NS_PER_CLOCK_TICK = 10000000,
    SHORTEST_SLEEP_NS = 1000000,
    /* Shorter waits for what is outside the process leave the clock, and so the counts, alone. */
    LONGEST_UNSEEN_NS = NS_PER_SECOND,
};

uint64_t program_clock_linker;
static uint64_t instructions, other_time; /* the time is made of these two */
static uint64_t instructions_at_fork, unseen_wait;
static struct {
    uint64_t moment, real_time;
} last_timer, last_skip;

static bool is_pinned(void)
{
    return arena->pins.mask & PIN_CLOCK;
}

static uint64_t time_for(uint64_t work)
{
    return arena->has_fast_clock ? work : work / INSTRUCTIONS_PER_NS;
}

void program_clock_start(const struct arena_task *caller)
{
    other_time = caller->clock ?: FIRST_MOMENT;
}

void program_clock_after_fork(void)
{
    instructions_at_fork = instructions;
}

uint64_t program_clock_now(void)
{
    return is_pinned() ? other_time + time_for(instructions) : real_time();
}

uint64_t program_clock_after(uint64_t length)
{
    return length == UINT64_MAX ? length : program_clock_now() + length;
}

uint64_t program_clock_until(uint64_t moment)
{
    uint64_t now = program_clock_now();
    return moment == UINT64_MAX ? moment : moment - MIN(moment, now);
}

static bool tells_date(clockid_t clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI ||
           clock == CLOCK_REALTIME_ALARM;
}

bool program_clock_elapses(clockid_t clock)
{
    return tells_date(clock) || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
           clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME ||
           clock == CLOCK_BOOTTIME_ALARM;
}

static uint64_t time_on(clockid_t clock)
{
    if (!is_pinned())
        return kernel_time(clock);
    return program_clock_now() +
           (tells_date(clock) ? arena->first_date * NS_PER_SECOND - FIRST_MOMENT : 0);
}

/* The pinned clock is slower than the one that stamps files, and make must not find a new file in
 * the future. A step of whole seconds leaves the fractions, and so most counts, as they were. */
void program_clock_note_file(struct timespec modified)
{
    uint64_t stamp = nanoseconds_of(modified), first = arena->first_date;
    if (!is_pinned() || arena->pins.mask & PIN_DATE || stamp <= time_on(CLOCK_REALTIME) ||
        stamp > kernel_time(CLOCK_REALTIME))
        return;
    uint64_t needed = (stamp - (program_clock_now() - FIRST_MOMENT)) / NS_PER_SECOND + 1;
    while (first < needed && !atomic_compare_exchange_weak(&arena->first_date, &first, needed))
        continue;
}

uint64_t program_clock_moment(clockid_t clock, struct timespec time)
{
    uint64_t then = nanoseconds_of(time), now = time_on(clock);
    return program_clock_after(then == UINT64_MAX ? then : then - MIN(then, now));
}

clockid_t program_clock_nearest(struct timespec time)
{
    uint64_t date = time_on(CLOCK_REALTIME), moment = time_on(CLOCK_MONOTONIC);
    return (nanoseconds_of(time) > date / 2 + moment / 2) == (date > moment) ? CLOCK_REALTIME
                                                                             : CLOCK_MONOTONIC;
}

struct timespec program_clock_for_kernel(clockid_t clock, uint64_t moment)
{
    uint64_t left = program_clock_until(moment);
    return timespec_of(moment == UINT64_MAX ? moment : kernel_time(clock) + left);
}

void program_clock_add_work(uint64_t added)
{
    instructions += added;
}

void program_clock_advance_to(uint64_t moment)
{
    uint64_t length = is_pinned() && moment != NO_DEADLINE ? program_clock_until(moment) : 0;
    other_time += length;
    unseen_wait -= MIN(unseen_wait, length);
}

/* Many skips share one real sleep. */
void program_clock_skip(uint64_t length)
{
    other_time += length;
    last_skip.moment += length;
    if (last_skip.moment < SHORTEST_SLEEP_NS)
        return;
    struct timespec end = timespec_of(last_skip.real_time + EXCHANGE(last_skip.moment, 0));
    SYSTEM(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end);
    last_skip.real_time = real_time();
}

void program_clock_publish(struct thread *thread)
{
    if (!is_pinned())
        return;
    uint64_t now = thread->task->clock = program_clock_now(), latest = arena->latest_clock;
    while (latest < now && !atomic_compare_exchange_weak(&arena->latest_clock, &latest, now))
        continue;
}

void program_clock_follow_others(void)
{
    program_clock_advance_to(arena->latest_clock);
}

/* The deadline of another thread, or of the alarm, would otherwise come far too late. */
void program_clock_add_wait(uint64_t length)
{
    unseen_wait += length;
    program_clock_follow_others();
    if (unseen_wait >= LONGEST_UNSEEN_NS || alarm_deadline() != NO_DEADLINE ||
        (scheduler_thread_count() > 1 && scheduler_expects_event()))
        other_time += EXCHANGE(unseen_wait, 0);
    program_clock_follow_timers();
}

void program_clock_note_expiry(void)
{
    if (is_pinned() && preemption_counts_work)
        arena->has_read_clock = true;
}

void program_clock_note_timer(void)
{
    program_clock_follow_timers();
    last_timer.moment = program_clock_now();
    last_timer.real_time = real_time();
}

void program_clock_follow_timers(void)
{
    if (!last_timer.moment)
        return;
    program_clock_advance_to(last_timer.moment + real_time() - last_timer.real_time);
    unseen_wait = 0;
}

/* Readings */

static void begin_reading(void)
{
    preemption_count_work();
    arena->has_read_clock = true;
    other_time += READING_NS;
}

static uint64_t process_cpu_time(void)
{
    return time_for(instructions - instructions_at_fork);
}

static uint64_t thread_cpu_time(const struct thread *thread)
{
    return time_for(thread->turn.instructions);
}

/* False for a clock of another process or of a device. */
static bool read_clock(struct thread *thread, clockid_t clock, uint64_t *time)
{
    int owner = clock < 0 && (clock & 3) != 3 ? ~(clock >> 3) : -1;
    bool is_of_thread = clock < 0 && clock & 4;
    const struct thread *other =
        is_of_thread && owner > 0 && thread->turn.state ? scheduler_find(thread, owner) : NULL;
    begin_reading();
    if (tells_date(clock) && !(arena->variation_sources & VARIES_BY_DATE))
        arena->variation_sources |= VARIES_BY_DATE;
    if (program_clock_elapses(clock))
        *time = time_on(clock);
    else if (other || clock == CLOCK_THREAD_CPUTIME_ID || (is_of_thread && !owner))
        *time = thread_cpu_time(other ?: thread);
    else if (clock == CLOCK_PROCESS_CPUTIME_ID || !owner || owner == thread->task->pid)
        *time = process_cpu_time();
    else
        return false;
    return true;
}

/* The kernel checks the arguments, and fills in the rest. */
static long correct_reading(struct thread *thread, long number, long arguments[6])
{
    long result = syscalls_forward(thread, number, arguments);
    void *place = (void *)arguments[number == SYS_getrusage];
    if (is_failure(result))
        return result;
    begin_reading();
    if (number == SYS_times) {
        clock_t used[2] = {process_cpu_time() / NS_PER_CLOCK_TICK};
        if (place)
            copy_checked(place, used, sizeof used);
        return program_clock_now() / NS_PER_CLOCK_TICK;
    }
    struct timeval used[2] = {timeval_of(
        (int)arguments[0] == RUSAGE_THREAD ? thread_cpu_time(thread) : process_cpu_time())};
    return (int)arguments[0] == RUSAGE_CHILDREN ? 0 : copy_checked(place, used, sizeof used);
}

static long give(long place, const void *value, size_t size)
{
    return place ? copy_checked((void *)place, value, size) : 0;
}

bool program_clock_answer(struct thread *thread, long number, long arguments[6], long *result)
{
    uint64_t time;
    if (!is_pinned())
        return false;
    if (number == SYS_clock_gettime && arguments[1] && read_clock(thread, arguments[0], &time)) {
        struct timespec value = timespec_of(time);
        *result = give(arguments[1], &value, sizeof value);
    } else if (number == SYS_gettimeofday && read_clock(thread, CLOCK_REALTIME, &time)) {
        struct timeval value = timeval_of(time);
        *result = give(arguments[0], &value, sizeof value)
                      ?: give(arguments[1], &(struct timezone){0}, sizeof(struct timezone));
    } else if (number == SYS_time && read_clock(thread, CLOCK_REALTIME, &time)) {
        time /= NS_PER_SECOND;
        *result = give(arguments[0], &time, sizeof time) ?: (long)time;
    } else if (number == SYS_getrusage || number == SYS_times) {
        *result = correct_reading(thread, number, arguments);
    } else {
        return false;
    }
    return true;
}

static bool is_in_linker(const struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    return mapping_at(thread->registers[REGISTER_PC]) == mapping_at(program_clock_linker);
}

uint64_t program_clock_ticks(struct thread *thread)
{
    if (thread->turn.state)
        scheduler_enter(thread);
    if (preemption_counts_work || !is_in_linker(thread))
        begin_reading();
    uint64_t ticks = program_clock_now() * TICKS_PER_NS;
    if (thread->turn.state)
        scheduler_leave(thread);
    return ticks;
}
