/* Overflows, with no skid. An instruction can add only so much to an event, so a thread can run a
 * known number of them before any of its counters overflows. It then looks again. When that number
 * ends inside a block, the thread runs only a prefix of the block. A clock has no such bound, so
 * the thread looks at it every few thousand instructions. */
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/pmu/control.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/notify.h"
#include "translator/instruments/pmu/record.h"
#include "translator/instruments/pmu/task_state.h"
#include "translator/instruments/pmu/totals.h"

#define FAR_AWAY (1ULL << 50)
#define LARGE_COUNTS                                                                               \
    (AMOUNT_BITS(SINGLE_FLOPS, REP_BYTES) | AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES))

enum {
    LARGE_STEP = 64,
    SHORT_LOG = 2000, /* instructions that never fill the simulator's; see needs_add */
    FASTEST_GROWTH = 8,
    CLOCK_STEP = 2048,                /* instructions */
    SHORTEST_CLOCK_PERIOD_NS = 10000, /* as in the kernel */
};

/* The last instruction of the prefix that the thread was last sent to, and the total after it. */
struct prefix_end {
    uint64_t address, instructions;
};

/* How many instructions may run before the thread looks again. */
struct allowance {
    uint64_t at_most;
    uint64_t about; /* the simulator knows only whole blocks */
};

static uint32_t tls_prefix_end;
static uint32_t tls_call_start; /* the thread's CPU time before its system call, or 0 */
static _Atomic bool has_clock;

static bool start(void)
{
    if (!process_needs.samples)
        return false;
    tls_prefix_end = tls_allocate(sizeof(struct prefix_end));
    tls_call_start = tls_allocate(sizeof(uint64_t));
    return true;
}

/* Only a long wait or a string instruction adds more. */
static uint64_t most_per_instruction(uint64_t counts)
{
    return counts & LARGE_COUNTS ? LARGE_STEP : __builtin_popcountll(counts);
}

/* Steers the period towards the frequency, in the task's CPU time. */
static void adjust_period(struct counter *counter, uint64_t frequency)
{
    uint64_t now = task_cpu_ns(&arena->tasks[counter->task]), wanted = 1000000000 / frequency;
    int64_t taken = (int64_t)(now - EXCHANGE(counter->overflow_ns, now));
    uint64_t period = MIN(counter->period, UINT32_MAX);
    uint64_t right = period * wanted / MAX(taken, 1);
    counter->period = MIN((period + right + 1) / 2, period * FASTEST_GROWTH);
}

static int64_t distance_to_overflow(struct counter *counter)
{
    return (int64_t)(counter->overflow_count - counter_count(counter));
}

static void overflow(const struct thread *thread, struct counter *counter,
                     struct sample_place place)
{
    struct event *event = event_at(counter->event);
    event_note_use(event);
    sample_write(thread, counter, place);
    if (event->attr.freq)
        adjust_period(counter, event->attr.sample_freq);
    counter->overflow_count += counter->period;
    bool is_last = event->overflows_left && !--event->overflows_left;
    if (is_last) {
        counter->is_enabled = false;
        control_apply(event);
        counter->overflow_count += MAX(1 - distance_to_overflow(counter), 0);
    }
    notify_overflow(event, is_last, place.address);
}

/* Samples that fall due while others are being taken are skipped, or the thread might do nothing
 * else. The step varies, so that it keeps time with no loop. */
static uint64_t take_clock_overflows(const struct thread *thread, struct counter *counter,
                                     struct sample_place place)
{
    has_clock = true;
    counter->period = MAX(counter->period, SHORTEST_CLOCK_PERIOD_NS);
    uint64_t now = counter_count(counter);
    if ((int64_t)(counter->overflow_count - now) <= 0) {
        while ((int64_t)(counter->overflow_count - now) <= 0)
            overflow(thread, counter, place);
        while (distance_to_overflow(counter) <= 0)
            counter->overflow_count += counter->period;
    }
    return CLOCK_STEP / 2 + (now * 0x9e3779b97f4a7c15 >> 32) % CLOCK_STEP;
}

/* Returns how many instructions can't make it overflow again. */
static uint64_t take_count_overflows(const struct thread *thread, struct counter *counter,
                                     struct sample_place place)
{
    int64_t distance;
    while ((distance = distance_to_overflow(counter)) <= 0)
        overflow(thread, counter, place);
    return (distance - 1) / most_per_instruction(event_at(counter->event)->code.added) + 1;
}

static struct allowance take_overflows(struct thread *thread, bool is_exiting)
{
    INSTRUMENTS_CALL(catch_up, thread);
    struct thread_slab *slab = thread->slab;
    const struct prefix_end *end = tls_at(thread, tls_prefix_end);
    uint64_t instructions = slab->totals[ENGINE_INSTRUCTIONS][0];
    struct sample_place place = {thread->registers[REGISTER_PC], is_exiting};
    if (end->address && end->instructions == instructions)
        place.address = end->address;
    struct allowance allowance = {FAR_AWAY, arena->has_tracer ? SHORT_LOG : FAR_AWAY};
    HOLD_PMU_LOCK;
    TASK_COUNTERS_EACH (counter, thread->task) {
        const struct event *event = event_at(counter->event);
        if (!event_is_sampling(event))
            continue;
        uint64_t safe = event->code.is_clock ? take_clock_overflows(thread, counter, place)
                                             : take_count_overflows(thread, counter, place);
        uint64_t *bound = event->code.is_clock || event_code_is_simulated(event->code)
                              ? &allowance.about
                              : &allowance.at_most;
        if (counter_is_counting(counter))
            *bound = MIN(*bound, safe);
    }
    slab->instruction_limit = instructions + MIN(allowance.at_most, allowance.about);
    return allowance;
}

static const void *look(struct thread *thread, const struct exit *exit)
{
    struct allowance allowance = take_overflows(thread, false);
    if (MIN(allowance.at_most, allowance.about) > MAX_BLOCK_INSTRUCTIONS || thread->has_signal)
        return dispatch_after(thread, exit);
    size_t count = allowance.at_most;
    uint64_t address = 0;
    const void *code = dispatch_prefix(thread, &count, &address);
    *(struct prefix_end *)tls_at(thread, tls_prefix_end) =
        (struct prefix_end){address, thread->slab->totals[ENGINE_INSTRUCTIONS][0] + count};
    return code;
}

/* This comes before all other instruments' code, which must not run twice. */
static void block(struct translation *translation)
{
    if (!translation->is_prefix)
        emit_exit_at_limit(
            translation, offsetof(struct thread_slab, totals[ENGINE_INSTRUCTIONS][0]),
            (int32_t)translation->count, offsetof(struct thread_slab, instruction_limit), look);
}

static void note_call_start(struct thread *thread)
{
    if (has_clock)
        *tls_word(thread, tls_call_start) = task_cpu_ns(thread->task);
}

/* A clock's overflow inside the call is sampled where the call returns to. For one that excludes
 * the kernel, the call's time does not count towards the period. */
static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    (void)number, (void)arguments, (void)result;
    uint64_t before = *tls_word(thread, tls_call_start);
    note_call_start(thread);
    int64_t taken = (int64_t)(*tls_word(thread, tls_call_start) - before);
    if (!before || taken <= 0)
        return;
    HOLD_PMU_LOCK;
    TASK_COUNTERS_EACH (counter, thread->task) {
        const struct event *event = event_at(counter->event);
        if (!event->code.is_clock || !counter_is_counting(counter))
            continue;
        int64_t overdue = -distance_to_overflow(counter);
        if (event->attr.exclude_kernel)
            counter->overflow_count += taken;
        else if (overdue >= 0 && overdue % counter->period < (uint64_t)taken)
            totals_ask_for_check(thread->task);
    }
}

static void thread_ending(struct thread *thread)
{
    take_overflows(thread, true);
}

const struct instrument pmu_overflows = {
    start,
    .forbids_traces = true,
    .block = block,
    .catch_up = note_call_start,
    .system_call_made = system_call_made,
    .thread_ending = thread_ending,
};
