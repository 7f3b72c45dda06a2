/* Counting: each block adds 1 to a counter of its own, in the running thread's slab. Its weights go
 * into the image once, and the runner multiplies the two.
 *
 * A program can also ask for its own counts. Summing every block at every call would be slow. So
 * from the first call on, blocks also mark their group when they run, and only the marked groups
 * are summed again. */
#include "translator/instruments/counting.h"

#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/runtime/arena.h"

enum {
    MARKS_AT_ONCE = 32
};

/* Of one thread, whichever version of the code it ran. */
struct own_counts {
    uint64_t totals[ENGINE_COUNTS];
    uint64_t *runs_seen; /* by block: how many are in the totals. NULL before the first call. */
    uint64_t *earlier_amounts; /* of the thread's replaced tasks. NULL until it asks for amounts. */
};

static uint32_t tls_own_counts;
static bool marks_groups;

static bool start(void)
{
    tls_own_counts = tls_allocate(sizeof(struct own_counts));
    return true;
}

struct weights counting_weights(const struct cache *cache, const struct block *block, size_t first,
                                size_t count)
{
    static const struct weights by_kind[16] = {
        [KIND_CONDITIONAL] = {{[ENGINE_BRANCHES] = 1, [ENGINE_CONDITIONAL_BRANCHES] = 1}},
        [KIND_COUNTED_LOOP] = {{[ENGINE_BRANCHES] = 1, [ENGINE_CONDITIONAL_BRANCHES] = 1}},
        [KIND_JUMP] = {{[ENGINE_BRANCHES] = 1}},
        [KIND_INDIRECT_JUMP] = {{[ENGINE_BRANCHES] = 1}},
        [KIND_CALL] = {{[ENGINE_BRANCHES] = 1, [ENGINE_CALLS] = 1}},
        [KIND_INDIRECT_CALL] = {{[ENGINE_BRANCHES] = 1, [ENGINE_CALLS] = 1}},
        [KIND_RETURN] = {{[ENGINE_BRANCHES] = 1, [ENGINE_RETURNS] = 1}},
        [KIND_SYSCALL] = {{[ENGINE_SYSTEM_CALLS] = 1}},
    };
    const struct step *steps = block_steps(cache, block) + first;
    /* Only a block's last instruction can be of those kinds. */
    enum instruction_kind kind = count ? steps[count - 1].kind : KIND_PLAIN;
    struct weights weights = by_kind[kind];
    if (arena->clients.tool)
        weights.of[CLIENTS_INDIRECT_BRANCHES] = is_indirect(kind) && kind != KIND_RETURN;
    weights.of[ENGINE_INSTRUCTIONS] = count;
    for (size_t i = 0; i < count; i++) {
        weights.of[ENGINE_LOADS] += steps[i].loads;
        weights.of[ENGINE_STORES] += steps[i].stores;
    }
    return weights;
}

struct weights recorded_weights(struct weights all)
{
    struct weights recorded = {0};
    for (uint32_t left = arena->recorded_events % (1 << ENGINE_COUNTS), i = 0; left;
         left &= left - 1)
        recorded.of[i++] = all.of[__builtin_ctz(left)];
    return recorded;
}

static void numbered(struct cache *cache, const struct block *block)
{
    struct weights weights = counting_weights(cache, block, 0, block->step_count);
    weights.is_uncounted = block->version == VERSION_UNCOUNTED;
    struct weights *kept = &cache->image->weights[block_number(cache, block)];
    for (int i = 0; block->role == BLOCK_TRACE_REST && i < ENGINE_COUNTS; i++)
        weights.of[i] += kept[-1].of[i];
    *kept = weights;
}

static void count(const struct translation *translation, struct insertion *at)
{
    uint32_t number = block_number(translation->source.cache, translation->block);
    /* Only original blocks' counters are needed to find hot code. */
    if (arena->has_no_meter && !marks_groups && translation->role != BLOCK_ORIGINAL)
        return;
    if (marks_groups)
        emit_set_byte(at, offsetof(struct thread_slab, has_run) + number / BLOCKS_IN_GROUP, true);
    emit_add(at, offsetof(struct thread_slab, runs) + number * sizeof(uint64_t), 1);
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    uint32_t number = block_number(thread->cache, block);
    if (was_counted)
        thread_add_runs(thread, number, -1);
    if (block->role == BLOCK_TRACE_REST)
        thread_add_runs(thread, number - 1, 1);
    if (done)
        thread_add_runs(thread, cache_part_of(thread->cache, block, 0, done), 1);
}

static void add_group(struct thread *thread, struct own_counts *own, size_t group)
{
    const struct image_slab *image = arena_slab(arena, thread->task->image_slab);
    thread->slab->has_run[group] = false;
    for (size_t block = group * BLOCKS_IN_GROUP; block < (group + 1) * BLOCKS_IN_GROUP; block++) {
        uint64_t runs = thread->slab->runs[block] - (own->runs_seen ? own->runs_seen[block] : 0);
        if (!runs)
            continue;
        if (own->runs_seen)
            own->runs_seen[block] += runs;
        for (int i = 0; i < ENGINE_COUNTS; i++)
            own->totals[i] += runs * image->weights[block].of[i];
    }
}

static size_t group_count(const struct thread *thread)
{
    const struct image_slab *image = arena_slab(arena, thread->task->image_slab);
    return round_up(image->block_count, BLOCKS_IN_GROUP) / BLOCKS_IN_GROUP;
}

static bool is_any_marked(const uint8_t *marks)
{
    uint64_t words[MARKS_AT_ONCE / 8];
    memcpy(words, marks, sizeof words);
    return words[0] | words[1] | words[2] | words[3];
}

static const uint64_t *update_own_counts(struct thread *thread)
{
    struct own_counts *own = tls_at(thread, tls_own_counts);
    uint8_t *marks = thread->slab->has_run;
    size_t groups = group_count(thread);
    if (!own->runs_seen) {
        HOLD_IMAGE_LOCK;
        instruments.are_plain = false; /* a snapshot's blocks mark nothing */
        if (!EXCHANGE(marks_groups, true))
            invalidate_all();
        own->runs_seen = reserve(sizeof thread->slab->runs);
        memset(marks, true, groups);
    }
    for (size_t first = 0; first < groups; first += MARKS_AT_ONCE)
        if (is_any_marked(marks + first))
            for (size_t group = first; group < first + MARKS_AT_ONCE; group++)
                if (marks[group])
                    add_group(thread, own, group);
    return own->totals;
}

static uint64_t amount_of(const struct thread *thread, enum engine_amount amount)
{
    return thread->slab->amounts[VERSION_COUNTED][amount] +
           thread->slab->amounts[VERSION_UNCOUNTED][amount];
}

void counting_read_own(struct thread *thread, uint64_t counts[TASK_COUNTS])
{
    struct own_counts *own = tls_at(thread, tls_own_counts);
    own->earlier_amounts = own->earlier_amounts ?: reserve(sizeof *thread->slab->amounts);
    memcpy(counts, update_own_counts(thread), ENGINE_COUNTS * sizeof *counts);
    for (int i = 0; i < AMOUNT_COUNT; i++)
        counts[ENGINE_COUNTS + i] = own->earlier_amounts[i] + amount_of(thread, i);
}

static long copy_all_counts(struct thread *thread, void *to)
{
    uint64_t counts[TASK_COUNTS];
    counting_read_own(thread, counts);
    return copy_checked(to, counts, sizeof counts);
}

static bool answer_system_call(struct thread *thread, long number, const long arguments[6],
                               long *result)
{
    if (number == ENGINE_CALL_REGIONS ||
        (number == SYS_shmctl && arguments[1] == ENGINE_CALL_REGIONS))
        *result = arena->regions ?: -ENOSYS;
    else if (number == ENGINE_CALL_READ)
        *result = copy_checked((void *)arguments[0], update_own_counts(thread),
                               ENGINE_COUNTS * sizeof(uint64_t));
    else if (number == ENGINE_CALL_READ_ALL)
        *result = copy_all_counts(thread, (void *)arguments[0]);
    else
        return false;
    return true;
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)origin;
    *(struct own_counts *)tls_at(thread, tls_own_counts) = (struct own_counts){0};
}

static void forget_runs(struct thread *thread)
{
    struct own_counts *own = tls_at(thread, tls_own_counts);
    if (own->runs_seen)
        release(TAKE(own->runs_seen), sizeof thread->slab->runs);
}

static void thread_ending(struct thread *thread)
{
    struct own_counts *own = tls_at(thread, tls_own_counts);
    forget_runs(thread);
    if (own->earlier_amounts)
        release(TAKE(own->earlier_amounts), sizeof *thread->slab->amounts);
}

static void task_replaced(struct thread *thread, struct arena_task *next)
{
    (void)next;
    struct own_counts *own = tls_at(thread, tls_own_counts);
    for (size_t group = group_count(thread); group--;)
        add_group(thread, own, group);
    for (int i = 0; own->earlier_amounts && i < AMOUNT_COUNT; i++)
        own->earlier_amounts[i] += amount_of(thread, i);
    forget_runs(thread);
}

const struct instrument counting = {
    start,
    .is_plain = true,
    .numbered = numbered,
    .count = count,
    .interrupted = interrupted,
    .system_call = answer_system_call,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
    .task_replaced = task_replaced,
};
