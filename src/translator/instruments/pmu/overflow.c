/* Overflows, with no skid. An instruction can add only so much to an event, so a thread can run a
 * known number of them before any of its counters overflows. It then looks again. When that number
 * ends inside a block, the thread runs only a prefix of the block. */
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/pmu/control.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/needs.h"
#include "translator/instruments/pmu/notify.h"
#include "translator/instruments/pmu/record.h"
#include "translator/instruments/pmu/task_state.h"

#define FAR_AWAY (1ULL << 50)
#define LARGE_COUNTS                                                                               \
    (AMOUNT_BITS(SINGLE_FLOPS, REP_BYTES) | AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES))

enum {
    LARGE_STEP = 64,
    SHORT_LOG = 2000, /* instructions that never fill the simulator's; see needs_add */
    FASTEST_GROWTH = 8,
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

static bool start(void)
{
    tls_prefix_end = process_needs.samples ? tls_allocate(sizeof(struct prefix_end)) : 0;
    return process_needs.samples;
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

static void overflow(const struct thread *thread, struct counter *counter, uint64_t address)
{
    struct event *event = event_at(counter->event);
    event_note_use(event);
    sample_write(thread, counter, address);
    if (event->attr.freq)
        adjust_period(counter, event->attr.sample_freq);
    counter->overflow_count += counter->period;
    bool is_last = event->overflows_left && !--event->overflows_left;
    if (is_last) {
        counter->is_enabled = false;
        control_apply(event);
        counter->overflow_count += MAX(1 - distance_to_overflow(counter), 0);
    }
    notify_overflow(event, is_last, address);
}

static struct allowance take_overflows(struct thread *thread)
{
    INSTRUMENTS_CALL(catch_up, thread);
    struct thread_slab *slab = thread->slab;
    const struct prefix_end *end = tls_at(thread, tls_prefix_end);
    uint64_t instructions = slab->totals[ENGINE_INSTRUCTIONS][0];
    uint64_t address =
        end->instructions == instructions ? end->address : (uint64_t)thread->registers[REGISTER_PC];
    struct allowance allowance = {FAR_AWAY, arena->has_tracer ? SHORT_LOG : FAR_AWAY};
    HOLD_PMU_LOCK;
    TASK_COUNTERS_EACH (counter, thread->task) {
        const struct event *event = event_at(counter->event);
        if (!event_is_sampling(event))
            continue;
        int64_t distance;
        while ((distance = distance_to_overflow(counter)) <= 0)
            overflow(thread, counter, address);
        uint64_t safe = (distance - 1) / most_per_instruction(event->code.added) + 1;
        uint64_t *bound =
            event_code_is_simulated(event->code) ? &allowance.about : &allowance.at_most;
        if (counter_is_counting(counter))
            *bound = MIN(*bound, safe);
    }
    slab->instruction_limit = instructions + MIN(allowance.at_most, allowance.about);
    return allowance;
}

static const void *look(struct thread *thread, const struct exit *exit)
{
    struct allowance allowance = take_overflows(thread);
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

static void thread_ending(struct thread *thread)
{
    take_overflows(thread);
}

const struct instrument pmu_overflows = {start, .forbids_traces = true, .block = block,
                                         .thread_ending = thread_ending};
