/* Simulating a processor. Each thread logs the blocks that it runs and the addresses that they
 * access, and has its own simulated processor read that log: when it is full, and before anything
 * that may look at the counts. */
#include "translator/instruments/simulation/simulation.h"

#include "base/array.h"
#include "translator/core/access.h"
#include "translator/core/dispatch.h"
#include "translator/core/emit_log.h"
#include "translator/core/instrument.h"
#include "translator/instruments/call_graph.h"
#include "translator/instruments/functions.h"
#include "translator/instruments/simulation/blocks.h"
#include "translator/instruments/simulation/data_mappings.h"
#include "translator/instruments/simulation/kernel.h"
#include "translator/instruments/simulation/pages.h"
#include "translator/instruments/simulation/processor.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/own_memory.h"

#include <sched.h>
#include <sys/mman.h>

enum {
    LOG_WORDS = 1 << 15,
    FUNCTION_ALIGNMENT = 16,
};

#define MAX_STRING_BYTES (1ULL << 36) /* a longer one is going to fault */

struct simulator {
    uint64_t log[LOG_WORDS];
    uint8_t guard[PAGE_BYTES];
    const struct thread *owner; /* a vfork child uses its parent's */
    /* The string instruction that comes before all that is in the log, if it has a size. */
    struct watched_range string[2];
    enum version string_version;
    struct processor *processor;
    struct attribution attributions[2]; /* the owner's, and a vfork child's */
};

struct own_simulator {
    struct simulator *simulator;
    struct spare_ticks spare_ticks;
};

static uint32_t tls_simulator;
static struct model model; /* a copy, which no other process can change */
static unsigned parts;
static bool is_attributing;

static bool wants_any(enum engine_amount first, enum engine_amount last)
{
    return instruments.wanted_amounts >> first & ((2ULL << (last - first)) - 1);
}

static bool start(void)
{
    if (wants_any(AMOUNT_RETIRING_CYCLES, AMOUNT_KERNEL_CYCLES))
        parts = SIMULATES_CYCLES | SIMULATES_BRANCHES | SIMULATES_CACHES;
    if (wants_any(AMOUNT_CONDITIONAL_MISSES, AMOUNT_RETURN_MISSES))
        parts |= SIMULATES_BRANCHES;
    if (wants_any(AMOUNT_L1_FETCH_MISSES, AMOUNT_TLB_STORE_MISSES) || arena->access_period)
        parts |= SIMULATES_CACHES;
    if (!parts)
        return false;
    if (arena->clients.tool && parts & SIMULATES_BRANCHES)
        parts |= SIMULATES_TWO_LEVEL_PREDICTOR;
    model = arena->model;
    is_attributing = arena_wants_charges(arena) && !program_is_ignored;
    tls_simulator = tls_allocate(sizeof(struct own_simulator));
    pages_start();
    return true;
}

static struct own_simulator *own_of(const struct thread *thread)
{
    return tls_at(thread, tls_simulator);
}

static struct attribution *attribution_of(const struct thread *thread)
{
    struct simulator *simulator = own_of(thread)->simulator;
    return &simulator->attributions[simulator->owner != thread];
}

/* Empties the log. */
static struct processor *catch_up(struct thread *thread)
{
    struct own_simulator *own = own_of(thread);
    struct simulator *simulator = own->simulator;
    struct processor *processor = simulator->processor;
    processor->thread = thread;
    processor->spare_ticks = &own->spare_ticks;
    if (is_attributing) {
        attribution_resume(processor->attribution = attribution_of(thread), thread);
        processor->node = *call_graph_held_node(thread);
    }
    struct watched_range *string = simulator->string;
    if (string[0].size || string[1].size) {
        processor_run_string(processor,
                             *log_end_of(thread) > simulator->log ? simulator->log : NULL,
                             simulator->string_version, string);
        string[0].size = string[1].size = 0;
    }
    processor_run(processor, simulator->log, EXCHANGE(*log_end_of(thread), simulator->log));
    if (is_attributing)
        *call_graph_held_node(thread) = processor->node;
    return processor;
}

void simulation_restart(struct thread *thread)
{
    if (!parts)
        return;
    processor_restart(catch_up(thread));
    own_of(thread)->spare_ticks = (struct spare_ticks){0};
}

static bool fault(struct thread *thread, uint64_t address, ucontext_t *context)
{
    struct simulator *simulator = own_of(thread)->simulator;
    if (address - (uint64_t)simulator->guard >= sizeof simulator->guard)
        return false;
    const uint64_t *unfinished = *log_end_of(thread) = log_move_entry(context, simulator->log);
    catch_up(thread);
    memcpy(simulator->log, unfinished, simulator->guard - (const uint8_t *)unfinished);
    return true;
}

static bool fills_entry(const struct translation *translation)
{
    size_t accesses = 0;
    for (size_t i = 0; translation->count >= MAX_LOGGED_ACCESSES && i < translation->count; i++)
        accesses += operation_of(&translation->instructions[i])->is_logged;
    return accesses == MAX_LOGGED_ACCESSES;
}

/* Where code runs on into the next function, as some of glibc's does, padding comes between. */
static bool follows_padding(const struct translation *translation, const struct instruction *next)
{
    const struct operation *last = operation_of(translation_last(translation));
    return next->address % FUNCTION_ALIGNMENT == 0 && last->class == CLASS_NOP && !last->loads &&
           !last->stores;
}

/* A call graph ends a block at a switch of stacks and before a function, and must not change the
 * counts. A gather or scatter is a block of its own, so that its lanes fit the entry. */
static bool begins_block(const struct translation *translation, const struct instruction *next)
{
    return next->info.repeats || translation_last(translation)->info.repeats ||
           instruction_may_switch_stack(translation->instructions, translation->count) ||
           operation_of(next)->lanes || operation_of(translation_last(translation))->lanes ||
           follows_padding(translation, next) || fills_entry(translation) ||
           log_needs_new_block(translation, next);
}

/* It is simulated only after it has run. Doing so now could outlast every period of a timer, and it
 * would never run. If a signal waits, the thread comes here again after its handler. */
static const void *run_string(struct thread *thread, const struct exit *exit)
{
    struct simulator *simulator = own_of(thread)->simulator;
    struct watched_range ranges[2];
    catch_up(thread);
    string_ranges(thread, ranges);
    simulator->string_version = exit->version;
    if (!thread->has_signal && MAX(ranges[0].size, ranges[1].size) < MAX_STRING_BYTES)
        memcpy(simulator->string, ranges, sizeof ranges);
    return dispatch_after(thread, exit);
}

/* What is left of a string instruction comes again later, so only the rest is simulated now. */
static void abandoned(struct thread *thread, const struct block *block, size_t place)
{
    struct watched_range *string = own_of(thread)->simulator->string, left[2];
    if (!block_steps(thread->cache, block)[place].repeats)
        return;
    thread->registers[REGISTER_PC] = block_address_of(thread->cache, block, place);
    string_ranges(thread, left);
    for (int i = 0; i < 2; i++) {
        string[i].size -= MIN(string[i].size, left[i].size);
        if (string[i].start == left[i].start) /* it runs downwards */
            string[i].start += left[i].size;
    }
}

static void block(struct translation *translation)
{
    if (parts & SIMULATES_CACHES && translation->instructions->info.repeats)
        emit_exit(translation, run_string);
}

static void instruction(struct translation *translation, size_t place)
{
    int32_t word = 0;
    if (!place) {
        uint64_t tag = is_attributing ? function_at(translation->address).tag : 0;
        uint32_t number = simulated_block_number(translation, tag);
        size_t addresses = parts & SIMULATES_CACHES ? simulated_blocks[number].access_count : 0;
        word =
            processor_log_word(number, translation->source.version, 1 + is_attributing + addresses);
    }
    emit_log(translation, place, word, is_attributing ? call_graph_node_offset() : 0,
             parts & SIMULATES_CACHES);
}

static void update_amounts(struct thread *thread)
{
    catch_up(thread);
}

static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    struct processor *processor = catch_up(thread);
    processor_run_kernel(processor,
                         kernel_call_cost(&model, &processor->caches, number, arguments, result));
    if (number == SYS_brk && arena->access_period) {
        HOLD_IMAGE_LOCK;
        data_mappings_move_break(result);
    }
}

static void mapped(const struct mapping *mapping)
{
    pages_note_mapping(mapping->start, mapping->end, mapping->is_pristine || mapping->is_shared);
    if (arena->access_period)
        data_mappings_add(mapping);
}

static void open_simulator(struct thread *thread)
{
    struct simulator *simulator = reserve(sizeof *simulator);
    if (SYSTEM(mprotect, simulator->guard, sizeof simulator->guard, PROT_READ))
        stop_program("the simulator could not have a guard page");
    simulator->owner = thread;
    simulator->processor = processor_open(&model, parts);
    *own_of(thread) = (struct own_simulator){simulator};
    *log_end_of(thread) = simulator->log;
    uint64_t address = thread->registers[REGISTER_PC];
    if (is_attributing)
        simulator->processor->first_location = function_at(address).tag | address;
}

/* A forked child goes on with a copy of its parent's caches. */
static void thread_started(struct thread *thread, enum thread_origin origin)
{
    if (origin != ORIGIN_FORK && !(origin == ORIGIN_VFORK && thread->clone_flags & CLONE_VFORK))
        open_simulator(thread);
    if (origin == ORIGIN_FORK)
        pages_note_fork(true);
    if (origin == ORIGIN_EXEC && arena->access_period)
        data_mappings_add_stack(thread->registers[REGISTER_SP]);
    own_of(thread)->spare_ticks = (struct spare_ticks){0};
    if (is_attributing)
        attribution_open(attribution_of(thread), thread, &model);
    if (origin != ORIGIN_EXEC)
        return;
    pages_note_arguments(thread->registers[REGISTER_SP]);
    processor_run_kernel(catch_up(thread), model.process_call);
}

static void thread_ending(struct thread *thread)
{
    struct simulator *simulator = own_of(thread)->simulator;
    if (simulator->owner != thread)
        return;
    HOLD_IMAGE_LOCK;
    processor_close(simulator->processor);
    for (size_t i = 0; i < LENGTH_OF(simulator->attributions); i++)
        attribution_close(&simulator->attributions[i]);
    release(simulator, sizeof *simulator);
}

const struct instrument simulation = {
    start,
    .begins_block = begins_block,
    .block = block,
    .instruction = instruction,
    .abandoned = abandoned,
    .fault = fault,
    .catch_up = update_amounts,
    .system_call_made = system_call_made,
    .mapped = mapped,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
};
