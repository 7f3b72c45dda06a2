#include "translator/instruments/triggers.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/request.h"
#include "translator/instruments/start_stop.h"
#include "translator/instruments/variables.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>

/* The low half of an address's actions is its own. The high half is for the function that an IFUNC
 * resolver at that address chooses. */
enum {
    CHOICE_SHIFT = 16,
    ACTION_CHOICE_IS_MADE = 1 << 3 /* a resolver returns here */
};

/* The resolver that a thread is running. */
struct choice {
    uint64_t return_address, actions;
};

bool program_has_go;
static struct map actions_by_address;
static uint32_t tls_choice;

static bool start(void)
{
    tls_choice = tls_allocate(sizeof(struct choice));
    return arena->triggers.has_names && !program_is_ignored;
}

unsigned triggers_at(uint64_t address)
{
    const uint64_t *actions = map_find(&actions_by_address, address);
    return actions ? *actions : 0;
}

static void add_actions(uint64_t address, uint64_t added)
{
    uint64_t *actions = checked_memory(map_upsert(&actions_by_address, address));
    if ((*actions | added) == *actions)
        return;
    *actions |= added;
    uint64_t page = round_down(address, PAGE_BYTES);
    invalidate_range(page, page + PAGE_BYTES);
}

static void add_points(const struct mapping *mapping)
{
    const struct request *request = request_about_mapping(mapping, REQUEST_MAPPING);
    program_has_go |= request->is_go;
    if (request->is_loader)
        variables_ignore_code(mapping->start, mapping->end);
    for (uint32_t i = 0; i < request->point_count; i++) {
        const struct trigger_point *point = &request->points[i];
        if (point->access)
            variables_add(point, mapping->start);
        else
            add_actions(point->address,
                        (uint64_t)point->actions << (point->is_resolver ? CHOICE_SHIFT : 0));
    }
}

static void mapped(const struct mapping *mapping)
{
    static const char *program; /* it is mapped first */
    if (!mapping->path || *mapping->path != '/')
        return;
    program = program ?: mapping->path;
    if (!(mapping->protection & PROT_EXEC))
        return;
    thread_current()->slab->request.is_program = mapping->path == program;
    struct request *request = &thread_current()->slab->request;
    request->first_point = 0;
    do {
        add_points(mapping);
        request->first_point += request->point_count;
    } while (request->has_more_points && request->point_count);
}

static void unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    (void)is_for_good;
    MAP_EACH (actions, &actions_by_address)
        if (actions->key >= start && actions->key < end)
            actions->value = 0;
}

static bool begins_block(const struct translation *translation,
                         const struct instruction *instruction)
{
    (void)translation;
    return triggers_at(instruction->address);
}

/* Returns the actions of the thread's place. */
static unsigned follow_resolver(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    struct choice *choice = tls_at(thread, tls_choice);
    uint64_t address = thread->registers[REGISTER_PC];
    unsigned actions = triggers_at(address);
    if (choice->actions && address == choice->return_address)
        add_actions(thread->registers[REGISTER_RESULT], EXCHANGE(choice->actions, 0));
    if (actions >> CHOICE_SHIFT) {
        *choice = (struct choice){registers_return_address(thread), actions >> CHOICE_SHIFT};
        add_actions(choice->return_address, ACTION_CHOICE_IS_MADE);
    }
    return actions;
}

static const void *arrive(struct thread *thread, const struct exit *exit)
{
    return start_stop_pass(thread, exit, follow_resolver(thread));
}

static void block(struct translation *translation)
{
    unsigned actions = triggers_at(translation->address);
    if (actions & ACTION_CHOICE_IS_MADE || actions >> CHOICE_SHIFT)
        emit_exit(translation, arrive);
    else
        start_stop_emit(translation, actions, arrive);
}

static unsigned counted_calls_at(const struct block *block)
{
    return block->version == VERSION_COUNTED
               ? triggers_at(block->address) / ACTION_FIRST_CALLS % (1 << MAX_CALL_COUNTS)
               : 0;
}

static void count(const struct translation *translation, struct insertion *at)
{
    for (unsigned left = counted_calls_at(translation->block); left; left &= left - 1)
        emit_add(at, offsetof(struct thread_slab, amounts) + __builtin_ctz(left) * sizeof(uint64_t),
                 1);
}

/* A call has happened once the function's first instruction has run. */
static void interrupted(struct thread *thread, const struct block *block, size_t done,
                        bool was_counted)
{
    for (unsigned left = counted_calls_at(block); left; left &= left - 1)
        thread->slab->amounts[VERSION_COUNTED][__builtin_ctz(left)] += (done > 0) - was_counted;
}

const struct instrument triggers = {
    start,
    .forbids_traces = true,
    .needs_paths = true,
    .begins_block = begins_block,
    .block = block,
    .count = count,
    .interrupted = interrupted,
    .mapped = mapped,
    .unmapped = unmapped,
};
