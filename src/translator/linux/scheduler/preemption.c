#include "translator/linux/scheduler/preemption.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/linux/scheduler/calls.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/runtime/arena.h"

/* A change to any of these numbers changes the counts of threaded programs. */
enum {
    /* In instructions. */
    TURN_LENGTH = 1 << 22,
    LONGEST_SPIN_TURN = 1 << 14,
    LONGEST_IDLE_LOOP = 16,
    /* In checkpoints. */
    FIRST_INTERVAL = 8,
    LONGEST_INTERVAL = 1 << 15,
    INTERVAL_GROWTH = 8, /* by this share, after each probe */
};

enum {
    LANES = 16,
    PROBE_TRIES = 3, /* checkpoints at which a loop may come round */
    STACK_WINDOW_WORDS = 48,
    PATIENT_ROUNDS = 64,
    SKIP_STEP_NS = 10,
    LONGEST_BUSY_SKIP_NS = 10000,
    LONGEST_SKIP_NS = 1000000,
};

/* Blocks that all added to one word would each wait for the one before. */
struct progress {
    uint64_t instructions[LANES];
    uint64_t until_check; /* checkpoints */
};

bool preemption_is_on;
static uint32_t tls_progress;
/* Turns in a row that ended in a spin, and those among the last that also changed nothing. */
static uint64_t spin_turns, stuck_turns;

static struct progress *progress_of(const struct thread *thread)
{
    return tls_at(thread, tls_progress);
}

static void check_after(struct thread *thread, uint64_t checkpoints)
{
    progress_of(thread)->until_check = checkpoints;
}

static uint64_t length_of_turn(const struct thread *thread)
{
    return thread->turn.instructions - thread->turn.began_at;
}

void preemption_start(void)
{
    if (EXCHANGE(preemption_is_on, true))
        return;
    HOLD_IMAGE_LOCK;
    invalidate_all();
}

void preemption_begin_turn(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    thread->turn.began_at = thread->turn.instructions;
    probe->tries = 0;
    probe->interval = scheduler_thread_count() > 1 ? FIRST_INTERVAL : LONGEST_INTERVAL;
    check_after(thread, probe->interval);
}

void preemption_charge(struct thread *thread)
{
    const struct progress *progress = progress_of(thread);
    uint64_t sum = 0;
    for (size_t i = 0; i < LENGTH_OF(progress->instructions); i++)
        sum += progress->instructions[i];
    program_clock_add_work(sum - EXCHANGE(thread->turn.instructions, sum));
}

void preemption_note_progress(void)
{
    spin_turns = stuck_turns = 0;
}

/* Spinning */

/* Unoptimised code keeps its variables on the stack. */
static uint64_t digest_of(const struct thread *thread)
{
    uint64_t words[STACK_WINDOW_WORDS] = {0}, digest = registers_digest(thread);
    copy_checked(words, (char *)thread->registers[REGISTER_SP] - RED_ZONE_BYTES, sizeof words);
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        digest = digest_with(digest, words[i]);
    return digest;
}

/* If every thread that can run is spinning while another sleeps, running the loops would swamp the
 * count. So time passes, in growing steps. They stay small while any state changes, since threads
 * that hand work to each other look like this too. */
static void skip_time(struct thread *thread)
{
    uint64_t spinners = scheduler_ready_count() + 1, rounds = ++spin_turns / spinners;
    if (rounds < PATIENT_ROUNDS || !scheduler_expects_event())
        return;
    uint64_t digest = digest_of(thread);
    stuck_turns = EXCHANGE(thread->turn.last_spin, digest) == digest ? stuck_turns + 1 : 0;
    uint64_t stuck_rounds = stuck_turns / spinners;
    uint64_t step = MIN(rounds * SKIP_STEP_NS, LONGEST_BUSY_SKIP_NS) +
                    MIN(stuck_rounds * stuck_rounds * SKIP_STEP_NS, LONGEST_SKIP_NS);
    program_clock_skip(step / spinners);
}

void preemption_give_way(struct thread *thread)
{
    if (length_of_turn(thread) > LONGEST_SPIN_TURN)
        preemption_note_progress();
    skip_time(thread);
    scheduler_yield(thread);
}

void preemption_pause(struct thread *thread)
{
    if (!thread->turn.state || threads_count() == 1)
        return;
    scheduler_enter(thread);
    preemption_give_way(thread);
    scheduler_leave(thread);
}

/* Whether that many instructions lead straight back to the first, and store nothing. */
static bool is_idle_loop(uint64_t start, uint64_t length)
{
    HOLD_IMAGE_LOCK;
    struct instruction each = {0};
    bool is_idle = length <= LONGEST_IDLE_LOOP && !mappings_may_block;
    for (uint64_t at = start; is_idle && length--; at = next_address(&each))
        is_idle = instruction_read(&each, at, UINT64_MAX) && !each.info.stores &&
                  (each.info.kind == KIND_PLAIN || each.info.kind == KIND_CONDITIONAL ||
                   (each.info.kind == KIND_JUMP && !length));
    instruction_pause_reading();
    return is_idle && is_branch(each.info.kind) && branch_target(&each) == start;
}

/* A loop that stores may be making progress in memory alone. Each time that it is found as it was
 * left, it therefore gets longer before the next probe. */
static void end_spin(struct thread *thread, uint64_t loop_length)
{
    struct spin_probe *probe = &thread->turn.probe;
    if (is_idle_loop(probe->address, loop_length)) {
        preemption_give_way(thread);
        return;
    }
    bool is_unchanged = EXCHANGE(thread->turn.last_spin, probe->digest) == probe->digest;
    probe->doubt = is_unchanged ? MIN(2 * probe->doubt + FIRST_INTERVAL, LONGEST_INTERVAL) : 0;
    scheduler_yield(thread);
    check_after(thread, probe->interval + probe->doubt);
}

static void end_long_turn(struct thread *thread)
{
    preemption_note_progress();
    scheduler_yield(thread);
}

/* A thread spins if it comes round to a checkpoint in the state in which it last passed it. */
static void pass_checkpoint(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    uint64_t address = thread->registers[REGISTER_PC];
    check_after(thread, 1);
    if (length_of_turn(thread) >= TURN_LENGTH || scheduler_thread_count() == 1) {
        end_long_turn(thread);
    } else if (!probe->tries) {
        probe->address = address;
        probe->digest = digest_of(thread);
        probe->taken_at = thread->turn.instructions;
        probe->tries = PROBE_TRIES;
    } else if (address == probe->address && digest_of(thread) == probe->digest) {
        end_spin(thread, thread->turn.instructions - probe->taken_at);
    } else if (address == probe->address || !--probe->tries) {
        probe->tries = 0;
        probe->interval = MIN(probe->interval + probe->interval / INTERVAL_GROWTH, LONGEST_INTERVAL);
        check_after(thread, probe->interval);
    }
}

void preemption_after_call(struct thread *thread, uint64_t instructions)
{
    *progress_of(thread)->instructions += instructions;
    preemption_charge(thread);
    if (length_of_turn(thread) >= TURN_LENGTH)
        end_long_turn(thread);
}

/* The instrument */

static const void *on_checkpoint(struct thread *thread, const struct exit *exit)
{
    if (thread->turn.state) {
        scheduler_enter(thread);
        pass_checkpoint(thread);
        scheduler_leave(thread);
    } else {
        check_after(thread, LONGEST_INTERVAL);
    }
    return exit->is_indirect ? dispatch_indirect(thread, exit) : dispatch_address(thread);
}

static bool start(void)
{
    tls_progress = tls_allocate(sizeof(struct progress));
    return threads_take_turns();
}

static bool watches_edge(const struct translation *translation, uint64_t target)
{
    const struct instruction *last = translation_last(translation);
    return preemption_is_on && target <= last->address &&
           (last->info.kind == KIND_CONDITIONAL || last->info.kind == KIND_JUMP);
}

static void branch(struct translation *translation, const struct instruction *instruction,
                   uint64_t target)
{
    if (instruction->info.kind == KIND_INDIRECT_JUMP
            ? preemption_is_on && !branch_pointer(instruction)
            : watches_edge(translation, target))
        emit_branch_countdown(translation, tls_progress + offsetof(struct progress, until_check), target, on_checkpoint);
}

/* In a trace, it includes the blocks before. */
static unsigned weight_of(const struct cache *cache, const struct block *block)
{
    return cache->image->weights[block_number(cache, block)].of[ENGINE_INSTRUCTIONS];
}

static void count(const struct translation *translation, struct insertion *at)
{
    const struct cache *cache = translation->source.cache;
    uint32_t lane = block_number(cache, translation->block) % LANES;
    if (preemption_is_on)
        emit_add(at, tls_progress + lane * sizeof(uint64_t), weight_of(cache, translation->block));
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    int64_t whole = weight_of(thread->cache, block), ran = whole - block->step_count + done;
    if (preemption_is_on)
        *progress_of(thread)->instructions += ran - (was_counted ? whole : 0);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    *progress_of(thread) = (struct progress){.until_check = FIRST_INTERVAL};
    thread->turn.instructions = thread->turn.began_at = 0;
    if (origin == ORIGIN_FORK)
        program_clock_after_fork();
    if (origin == ORIGIN_EXEC || origin == ORIGIN_FORK)
        scheduler_restart(thread);
}

const struct instrument preemption = {
    start,
    .watches_edge = watches_edge,
    .count = count,
    .branch = branch,
    .interrupted = interrupted,
    .signal = calls_note_signal,
    .thread_started = thread_started,
};
