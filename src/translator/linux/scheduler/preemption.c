#include "translator/linux/scheduler/preemption.h"

#include "base/array.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/linux/scheduler/alarm.h"
#include "translator/linux/scheduler/calls.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/scheduler/spins.h"

enum {
    LANES = 16,
    /* They count only so that an interpreter's loop can't run for ever. If they led to a check
     * often, the processor would predict them far worse. */
    MOST_INDIRECT_JUMPS = 1 << 20,
    /* These count so that no loop at all can run for ever. Which of them do depends on the traces,
     * so they lead to a check only as a last resort, until a process has needed one. */
    MOST_OTHER_BRANCHES = 1 << 25,
    FEWEST_OTHER_BRANCHES = 1 << 14,
    TURNS_BEFORE_BENCHMARK = 4, /* that each other thread gets, if it does not wait sooner */
};

/* Blocks that all added to one word would each wait for the one before. */
struct progress {
    uint64_t instructions[LANES];
    uint64_t until_check; /* checkpoints */
    uint64_t indirect_jumps_left, other_branches_left;
};

bool preemption_counts_work;
static bool has_checkpoints;
static uint32_t tls_progress;
static uint64_t other_branches = MOST_OTHER_BRANCHES;

static struct progress *progress_of(const struct thread *thread)
{
    return tls_at(thread, tls_progress);
}

static void check_after(struct thread *thread, uint64_t checkpoints)
{
    progress_of(thread)->until_check = checkpoints;
    progress_of(thread)->indirect_jumps_left = MOST_INDIRECT_JUMPS;
    progress_of(thread)->other_branches_left = other_branches;
}

static void turn_on(bool *part)
{
    if (EXCHANGE(*part, true))
        return;
    preemption_counts_work = true;
    HOLD_IMAGE_LOCK;
    invalidate_all();
}

void preemption_count_work(void)
{
    turn_on(&preemption_counts_work);
}

void preemption_start(void)
{
    turn_on(&has_checkpoints);
}

void preemption_begin_turn(struct thread *thread)
{
    check_after(thread, spins_begin_turn(thread));
    thread->turn.began_at = thread->turn.instructions;
}

void preemption_charge(struct thread *thread)
{
    const struct progress *progress = progress_of(thread);
    uint64_t sum = 0;
    for (size_t i = 0; i < LENGTH_OF(progress->instructions); i++)
        sum += progress->instructions[i];
    program_clock_add_work(sum - EXCHANGE(thread->turn.instructions, sum));
}

void preemption_pause(struct thread *thread)
{
    if (!thread->turn.state || threads_count() == 1)
        return;
    scheduler_enter(thread);
    spins_give_way(thread);
    scheduler_leave(thread);
}

static bool end_long_turn(struct thread *thread)
{
    if (turn_length(&thread->turn) < TURN_LENGTH && !alarm_is_due())
        return false;
    spins_note_progress();
    scheduler_yield(thread);
    return true;
}

void preemption_after_jump(struct thread *thread)
{
    if (!has_checkpoints || !thread->turn.state)
        return;
    scheduler_enter(thread);
    end_long_turn(thread);
    scheduler_leave(thread);
}

void preemption_after_call(struct thread *thread, uint64_t instructions)
{
    *progress_of(thread)->instructions += instructions;
    preemption_charge(thread);
    end_long_turn(thread);
}

/* The instrument */

static const void *on_checkpoint(struct thread *thread, const struct exit *exit)
{
    check_after(thread, LONGEST_INTERVAL);
    if (thread->turn.state) {
        scheduler_enter(thread);
        if (!end_long_turn(thread) && scheduler_thread_count() > 1)
            check_after(thread, spins_probe(thread));
        scheduler_leave(thread);
    }
    return dispatch_after(thread, exit);
}

static const void *on_last_resort(struct thread *thread, const struct exit *exit)
{
    other_branches = FEWEST_OTHER_BRANCHES;
    return on_checkpoint(thread, exit);
}

static bool start(void)
{
    tls_progress = threads_take_turns() ? tls_allocate(sizeof(struct progress)) : 0;
    return threads_take_turns();
}

static bool watches_edge(const struct translation *translation, uint64_t target)
{
    const struct instruction *last = translation_last(translation);
    return has_checkpoints && target <= last->address &&
           (last->info.kind == KIND_CONDITIONAL || last->info.kind == KIND_COUNTED_LOOP ||
            last->info.kind == KIND_JUMP);
}

static void branch(struct translation *translation, const struct instruction *instruction,
                   uint64_t target)
{
    if (watches_edge(translation, target))
        emit_branch_countdown(translation, tls_progress + offsetof(struct progress, until_check),
                              target, on_checkpoint);
    else if (has_checkpoints && instruction->info.kind == KIND_INDIRECT_JUMP &&
             !branch_pointer(instruction))
        emit_branch_countdown(translation,
                              tls_progress + offsetof(struct progress, indirect_jumps_left), 0,
                              on_checkpoint);
    else if (has_checkpoints && !translation->continues_trace &&
             (is_indirect(instruction->info.kind) || instruction->info.kind == KIND_CALL))
        emit_branch_countdown(translation,
                              tls_progress + offsetof(struct progress, other_branches_left), target,
                              on_last_resort);
}

/* It comes first, since another instrument's code may leave the cache and not come back. */
const struct instrument checkpoints = {threads_take_turns, .watches_edge = watches_edge,
                                       .branch = branch};

/* In a trace, it includes the blocks before. */
static unsigned weight_of(const struct cache *cache, const struct block *block)
{
    return cache->image->weights[block_number(cache, block)].of[ENGINE_INSTRUCTIONS];
}

static void count(const struct translation *translation, struct insertion *at)
{
    const struct cache *cache = translation->source.cache;
    uint32_t lane = block_number(cache, translation->block) % LANES;
    if (preemption_counts_work)
        emit_add(at, tls_progress + lane * sizeof(uint64_t), weight_of(cache, translation->block));
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    int64_t whole = weight_of(thread->cache, block), ran = whole - block->step_count + done;
    if (preemption_counts_work)
        *progress_of(thread)->instructions += ran - (was_counted ? whole : 0);
}

/* What other threads have left to do for earlier work, and how much of a turn that work took, must
 * not change the benchmark's counts. */
static void before_benchmark(struct thread *thread)
{
    if (!thread->turn.state)
        return;
    scheduler_enter(thread);
    for (int turns = 0; turns < TURNS_BEFORE_BENCHMARK && scheduler_ready_count(); turns++)
        scheduler_yield(thread);
    spins_note_progress();
    preemption_begin_turn(thread);
    scheduler_leave(thread);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    *progress_of(thread) = (struct progress){0};
    check_after(thread, 1);
    thread->turn.instructions = thread->turn.began_at = 0;
    if (origin == ORIGIN_FORK) {
        program_clock_after_fork();
        alarm_after_fork();
    }
    if (origin == ORIGIN_EXEC || origin == ORIGIN_FORK)
        scheduler_restart(thread);
}

const struct instrument preemption = {
    start,
    .count = count,
    .interrupted = interrupted,
    .signal = calls_note_signal,
    .before_benchmark = before_benchmark,
    .thread_started = thread_started,
};
