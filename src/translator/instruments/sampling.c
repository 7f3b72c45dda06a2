/* A sample at every Nth occurrence of each recorded event, in each thread. Blocks count down by
 * their weights, and the samples go into the thread's calling-context tree. */
#include "exact/call_tree.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/call_graph.h"
#include "translator/instruments/counting.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

static uint32_t tls_countdowns; /* each includes the occurrence that is to be sampled */
static size_t event_count;

static bool start(void)
{
    event_count = arena->sample_period ? recorded_count(arena->recorded_events) : 0;
    tls_countdowns = tls_allocate(event_count * sizeof(uint64_t));
    return arena->sample_period && !program_is_ignored;
}

static struct weights weights_of_step(const struct thread *thread, const struct block *block,
                                      size_t step)
{
    return recorded_weights(counting_weights(thread->cache, block, step, 1));
}

/* The thread then starts the block again, and this time counts down. */
static const void *take_samples(struct thread *thread, const struct exit *exit)
{
    (void)exit;
    const uint8_t *code = dispatch_past_hooks(thread);
    HOLD_IMAGE_LOCK;
    if (!code || thread->has_signal)
        return code;
    const struct block *block = cache_block_before(thread->cache, (uint64_t)code);
    int64_t *countdowns = tls_at(thread, tls_countdowns);
    for (size_t event = 0; event < event_count; event++) {
        int64_t passed = 0;
        for (size_t step = 0; step < block->step_count; step++)
            for (passed += weights_of_step(thread, block, step).of[event];
                 passed >= countdowns[event]; countdowns[event] += arena->sample_period)
                call_graph_add_samples(thread, block_address_of(thread->cache, block, step), event,
                                       1);
    }
    return code;
}

static void count(const struct translation *translation, struct insertion *at)
{
    if (translation->source.version != VERSION_COUNTED)
        return;
    struct weights weights = recorded_weights(
        counting_weights(translation->source.cache, translation->block, 0, translation->count));
    for (size_t event = 0; event < event_count; event++)
        if (weights.of[event])
            emit_exit_at_most(at, tls_countdowns + event * sizeof(uint64_t), weights.of[event],
                              take_samples);
    for (size_t event = 0; event < event_count; event++)
        if (weights.of[event])
            emit_add(at, tls_countdowns + event * sizeof(uint64_t), -weights.of[event]);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    if (!was_counted || block->version != VERSION_COUNTED)
        return;
    int64_t *countdowns = tls_at(thread, tls_countdowns), period = arena->sample_period;
    for (size_t event = 0; event < event_count; event++)
        for (size_t step = block->step_count; step-- > done;)
            for (countdowns[event] += weights_of_step(thread, block, step).of[event];
                 countdowns[event] > period; countdowns[event] -= period)
                call_graph_add_samples(thread, block_address_of(thread->cache, block, step), event,
                                       -1);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)origin;
    for (size_t event = 0; event < event_count; event++)
        tls_word(thread, tls_countdowns)[event] = arena->sample_period;
}

const struct instrument sampling = {
    start,          .forbids_traces = true,     .needs_prologue = true,
    .count = count, .interrupted = interrupted, .thread_started = thread_started,
};
