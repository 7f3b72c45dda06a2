/* A sample at every Nth instruction of each thread. Blocks then count down, and don't count their
 * runs. Each sampled instruction is counted as a block of its own. */
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/runtime/arena.h"

static uint32_t tls_until_sample; /* instructions, the sampled one included */

static bool start(struct thread *thread, const char *first_argument)
{
    (void)thread, (void)first_argument;
    tls_until_sample = tls_allocate(sizeof(uint64_t));
    return arena->sample_period;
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
    uint64_t *left = tls_word(thread, tls_until_sample);
    for (size_t step = 0; step < block->step_count; step++) {
        if (--*left)
            continue;
        thread_add_runs(thread, cache_part_of(thread->cache, block, step, 1), 1);
        *left = arena->sample_period;
    }
    *left += block->step_count;
    return code;
}

static void count(const struct translation *translation, struct insertion *at)
{
    if (translation->source.version == VERSION_COUNTED)
        emit_countdown(at, tls_until_sample, translation->count, take_samples);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    if (!was_counted || block->version != VERSION_COUNTED)
        return;
    uint64_t *left = tls_word(thread, tls_until_sample);
    for (size_t step = block->step_count; step-- > done;) {
        if ((*left)++ != arena->sample_period)
            continue;
        thread_add_runs(thread, cache_part_of(thread->cache, block, step, 1), -1);
        *left = 1;
    }
}

static void thread_started(struct thread *thread, bool is_thread)
{
    (void)is_thread;
    *tls_word(thread, tls_until_sample) = arena->sample_period;
}

const struct instrument sampling = {
    start,          .forbids_traces = true,     .needs_prologue = true,
    .count = count, .interrupted = interrupted, .thread_started = thread_started,
};
