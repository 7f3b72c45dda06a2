#include "translator/linux/scheduler/spins.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/operation.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/scheduler.h"

/* A change to any of these numbers needs a new SCHEDULER_VERSION. */
enum {
    /* In instructions. */
    LONGEST_SPIN_TURN = 1 << 14,
    LONGEST_IDLE_LOOP = 16,
    LONGEST_STRETCH = 1 << 17, /* between two probes */
    LONGEST_COARSE_STRETCH = 1 << 19,
    /* In checkpoints. */
    FIRST_INTERVAL = 8,
    FIRST_COARSE_INTERVAL = 512,
    LONGEST_DOUBT = 2048,
    PROBE_TRIES = 16, /* in which a loop must come round */

    INTERVAL_GROWTH = 8, /* a share */
    STACK_WINDOW_WORDS = 48,
    PATIENT_ROUNDS = 64,
    SKIP_STEP_NS = 10,
    DOUBTFUL_NS_PER_INSTRUCTION = 4,
    LONGEST_BUSY_SKIP_NS = 10000,
    LONGEST_SKIP_NS = 1000000,
};

/* Probes are slow, so they are few until one has found a spin. */
static bool has_found_spin;
/* Turns in a row that ended in a spin, and those among the last that also changed nothing. */
static uint64_t spin_turns, stuck_turns;

void spins_note_progress(void)
{
    spin_turns = stuck_turns = 0;
}

static uint64_t quick_digest(const struct thread *thread)
{
    return digest_of_words(0, (const uint64_t *)thread->registers, REGISTER_PC + 1);
}

/* Unoptimised code keeps its variables on the stack. */
static uint64_t full_digest(const struct thread *thread)
{
    uint64_t words[STACK_WINDOW_WORDS] = {0};
    copy_checked(words, (char *)thread->registers[REGISTER_SP] - RED_ZONE_BYTES, sizeof words);
    return digest_of_words(quick_digest(thread) + vector_registers_digest(), words,
                           LENGTH_OF(words));
}

static bool is_as_last_left(struct thread *thread)
{
    uint64_t digest = full_digest(thread);
    return EXCHANGE(thread->turn.last_spin, digest) == digest;
}

/* If every thread that can run is spinning while another sleeps, running the loops would swamp the
 * count. So time passes, in growing steps. They stay small unless the threads are stuck, since
 * threads that hand work to each other look like this too. */
static void skip_time(bool is_stuck, uint64_t limit)
{
    uint64_t spinners = scheduler_ready_count() + 1, rounds = ++spin_turns / spinners;
    if (rounds < PATIENT_ROUNDS || !scheduler_expects_event())
        return;
    stuck_turns = is_stuck ? stuck_turns + 1 : 0;
    uint64_t stuck_rounds = MIN(stuck_turns / spinners, UINT16_MAX);
    uint64_t step = MIN(rounds * SKIP_STEP_NS, LONGEST_BUSY_SKIP_NS) +
                    MIN(stuck_rounds * stuck_rounds * SKIP_STEP_NS, LONGEST_SKIP_NS);
    program_clock_skip(MIN(step / spinners, limit));
}

static void give_way(struct thread *thread, bool is_stuck)
{
    if (turn_length(&thread->turn) > LONGEST_SPIN_TURN)
        spins_note_progress();
    skip_time(is_stuck, LONGEST_SKIP_NS);
    scheduler_yield(thread);
}

void spins_give_way(struct thread *thread)
{
    give_way(thread, spin_turns >= PATIENT_ROUNDS && is_as_last_left(thread));
}

static uint64_t register_bits(const uint8_t *numbers, size_t count)
{
    uint64_t bits = 0;
    while (count--)
        bits |= 1ULL << numbers[count];
    return bits & ~(1ULL << NEVER_READ | 1ULL << NEVER_WRITTEN);
}

#define REGISTER_BITS(list) register_bits(list, LENGTH_OF(list))

/* False unless that many simple instructions lead straight back to the first, and store nothing. */
static bool read_loop(struct operation *loop, uint64_t start, size_t length)
{
    HOLD_IMAGE_LOCK;
    struct instruction each = {0};
    bool is_simple = length <= LONGEST_IDLE_LOOP && !mappings_may_block;
    for (uint64_t at = start, i = 0; is_simple && i < length; at = next_address(&each), i++) {
        is_simple = instruction_read(&each, at, UINT64_MAX) && !each.info.stores &&
                    (each.info.kind == KIND_PLAIN || each.info.kind == KIND_CONDITIONAL ||
                     (each.info.kind == KIND_JUMP && i + 1 == length));
        loop[i] = is_simple ? *operation_of(&each) : (struct operation){0};
        is_simple &=
            !loop[i].stack_change && (loop[i].class == CLASS_MOVE || loop[i].class == CLASS_ALU ||
                                      loop[i].class == CLASS_BRANCH || loop[i].class == CLASS_NOP);
    }
    instruction_pause_reading();
    return is_simple && is_branch(each.info.kind) && branch_target(&each) == start;
}

/* Whether only another thread can end the loop, since no branch depends on what it changes. */
static bool is_idle_loop(uint64_t start, size_t length)
{
    struct operation loop[LONGEST_IDLE_LOOP];
    if (!read_loop(loop, start, length))
        return false;
    uint64_t changing = 0;
    for (size_t i = 0; i < length; i++)
        changing |= REGISTER_BITS(loop[i].targets);
    for (size_t i = 0; i < 2 * length; i++) {
        const struct operation *each = &loop[i % length];
        uint64_t targets = REGISTER_BITS(each->targets);
        bool changes =
            changing & (REGISTER_BITS(each->sources) | REGISTER_BITS(each->address_sources));
        if (changes && each->class == CLASS_BRANCH && i >= length)
            return false;
        changing = changes ? changing | targets : changing & ~targets;
    }
    return true;
}

/* The loop may be making progress in memory alone, and must not be slowed down without bound. So
 * each time that it is found as it was left, it gets longer before the next probe. */
static uint64_t end_doubtful_spin(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    if (is_as_last_left(thread)) {
        probe->doubt = MIN(2 * probe->doubt + FIRST_INTERVAL, LONGEST_DOUBT);
        skip_time(true, turn_length(&thread->turn) * DOUBTFUL_NS_PER_INSTRUCTION);
    } else {
        probe->doubt = 0;
        spins_note_progress();
    }
    has_found_spin = true;
    scheduler_yield(thread);
    return probe->interval + probe->doubt;
}

/* After a long turn, a thread probably goes on with its work. */
uint64_t spins_begin_turn(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    probe->tries = 0;
    if (turn_length(&thread->turn) < TURN_LENGTH || !probe->interval)
        probe->interval = has_found_spin ? FIRST_INTERVAL : FIRST_COARSE_INTERVAL;
    return probe->interval;
}

static uint64_t await_round(struct thread *thread, uint64_t digest, bool is_full)
{
    struct spin_probe *probe = &thread->turn.probe;
    probe->address = thread->registers[REGISTER_PC];
    probe->digest = digest;
    probe->is_digest_full = is_full;
    probe->taken_at = thread->turn.instructions;
    probe->tries = PROBE_TRIES;
    return 1;
}

/* Where checkpoints are far apart, fewer are to pass. */
static uint64_t next_interval(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    probe->tries = 0;
    probe->interval += has_found_spin ? probe->interval / INTERVAL_GROWTH : 3 * probe->interval;
    uint64_t stretch = has_found_spin ? LONGEST_STRETCH : LONGEST_COARSE_STRETCH;
    probe->interval = MIN(probe->interval, MIN(stretch / probe->spacing, LONGEST_INTERVAL));
    return probe->interval = MAX(probe->interval, FIRST_INTERVAL);
}

/* Apart from an idle loop, a spin is one that comes round in the state in which it set out. A long
 * loop may take several rounds for that, as when it picks a thread to steal from. */
uint64_t spins_probe(struct thread *thread)
{
    struct spin_probe *probe = &thread->turn.probe;
    uint64_t length = thread->turn.instructions - probe->taken_at;
    if (!probe->tries)
        return await_round(thread, quick_digest(thread), false);
    probe->spacing = length / (PROBE_TRIES - --probe->tries) + 1;
    if ((uint64_t)thread->registers[REGISTER_PC] != probe->address)
        return probe->tries ? 1 : next_interval(thread);
    if (probe->is_digest_full) {
        if (full_digest(thread) == probe->digest)
            return end_doubtful_spin(thread);
    } else if (is_idle_loop(probe->address, length)) {
        has_found_spin = true;
        give_way(thread, turn_length(&thread->turn) == (FIRST_INTERVAL + 1) * length);
        return probe->interval;
    } else if (quick_digest(thread) == probe->digest) {
        return await_round(thread, full_digest(thread), true);
    }
    return probe->tries && probe->spacing > LONGEST_IDLE_LOOP ? 1 : next_interval(thread);
}
