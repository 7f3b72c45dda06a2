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

/* In instructions. A change here changes the counts of threaded programs. */
enum {
    TURN_LENGTH = 1 << 22,
    FIRST_PROBE = 64,
    PROBE_SHARE = 8, /* of the turn so far, after which the next probe comes */
    LONGEST_DOUBT = 1 << 17,
    LONGEST_SPIN_TURN = 1 << 14,
    LONGEST_IDLE_LOOP = 16,
};

enum {
    PROBE_TRIES = 3, /* checkpoints at which a loop may come round */
    STACK_WINDOW_WORDS = 48,
    PATIENT_ROUNDS = 64,
    SKIP_STEP_NS = 10,
    LONGEST_BUSY_SKIP_NS = 10000,
    LONGEST_SKIP_NS = 1000000,
};

bool preemption_is_on;
static uint32_t tls_countdown;
/* Turns in a row that ended in a spin, and those among the last that also changed nothing. */
static uint64_t spin_turns, stuck_turns;

static int64_t *countdown_of(const struct thread *thread)
{
    return tls_at(thread, tls_countdown);
}

static uint64_t instructions_of(const struct thread *thread)
{
    return thread->turn.check_at - *countdown_of(thread);
}

static void check_after(struct thread *thread, uint64_t instructions)
{
    thread->turn.check_at = instructions_of(thread) + instructions;
    *countdown_of(thread) = instructions;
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
    thread->turn.began_at = instructions_of(thread);
    thread->turn.probe.tries = 0;
    check_after(thread, scheduler_thread_count() > 1 ? FIRST_PROBE : TURN_LENGTH);
}

void preemption_charge(struct thread *thread)
{
    uint64_t now = instructions_of(thread);
    program_clock_add_work(now - EXCHANGE(thread->turn.charged_until, now));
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
    if (instructions_of(thread) - thread->turn.began_at > LONGEST_SPIN_TURN)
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
    probe->interval = is_unchanged ? MIN(2 * probe->interval + FIRST_PROBE, LONGEST_DOUBT) : 0;
    scheduler_yield(thread);
    check_after(thread, FIRST_PROBE + probe->interval);
}

/* A thread spins if it comes round to a checkpoint in the state in which it last passed it. */
static void pass_checkpoint(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    uint64_t now = instructions_of(thread), used = now - thread->turn.began_at;
    uint64_t address = thread->registers[REGISTER_PC];
    if (used >= TURN_LENGTH || scheduler_thread_count() == 1) {
        preemption_note_progress();
        scheduler_yield(thread);
    } else if (!probe->tries) {
        *probe = (struct spin_probe){address, digest_of(thread), now, probe->interval, PROBE_TRIES};
        check_after(thread, 0);
    } else if (address != probe->address && --probe->tries) {
        check_after(thread, 0);
    } else if (address == probe->address && digest_of(thread) == probe->digest) {
        end_spin(thread, now - probe->taken_at);
    } else {
        probe->tries = 0;
        check_after(thread, MIN(FIRST_PROBE + used / PROBE_SHARE, TURN_LENGTH - used));
    }
}

void preemption_after_call(struct thread *thread, uint64_t instructions)
{
    *countdown_of(thread) -= instructions;
    preemption_charge(thread);
    if (instructions_of(thread) - thread->turn.began_at >= TURN_LENGTH)
        pass_checkpoint(thread);
}

/* The instrument */

static const void *on_checkpoint(struct thread *thread, const struct exit *exit)
{
    if (thread->turn.state) {
        scheduler_enter(thread);
        pass_checkpoint(thread);
        scheduler_leave(thread);
    } else {
        check_after(thread, TURN_LENGTH);
    }
    return exit->is_indirect ? dispatch_indirect(thread, exit) : dispatch_address(thread);
}

static bool start(void)
{
    tls_countdown = tls_allocate(sizeof(int64_t));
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
        emit_exit_if_negative(translation, tls_countdown, target, on_checkpoint);
}

/* In a trace, it includes the blocks before. */
static unsigned weight_of(const struct cache *cache, const struct block *block)
{
    return cache->image->weights[block_number(cache, block)].of[ENGINE_INSTRUCTIONS];
}

static void count(const struct translation *translation, struct insertion *at)
{
    if (preemption_is_on)
        emit_add(at, tls_countdown, -(int)weight_of(translation->source.cache, translation->block));
}

static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    int64_t whole = weight_of(thread->cache, block), ran = whole - block->step_count + done;
    if (preemption_is_on)
        *countdown_of(thread) += (was_counted ? whole : 0) - ran;
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    *countdown_of(thread) = 0;
    thread->turn.check_at = thread->turn.charged_until = thread->turn.began_at = 0;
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
