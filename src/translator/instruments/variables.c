#include "translator/instruments/variables.h"

#include "base/array.h"
#include "translator/core/access.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/instruments/start_stop.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

enum {
    MAX_VARIABLES = 64 /* so that their checks fit in a block */
};

static size_t variable_count;
static struct watched_range ranges[MAX_VARIABLES];
static struct {
    uint64_t owner;
    unsigned actions;
} details[MAX_VARIABLES];

static uint64_t ignored_start, ignored_end;
static ARRAY(struct operands) checked;
static struct map checked_by_address; /* 1 + a place in `checked` */

static bool start(void)
{
    return arena->triggers.has_names && !program_is_ignored;
}

void variables_add(const struct trigger_point *point, uint64_t owner)
{
    if (variable_count == MAX_VARIABLES)
        stop_program("its triggers name more than 64 variables");
    ranges[variable_count] = (struct watched_range){point->address, point->size, point->access};
    details[variable_count].owner = owner;
    details[variable_count++].actions = point->actions;
    invalidate_all();
}

static void unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    (void)is_for_good;
    for (size_t i = variable_count; i--;)
        if (details[i].owner >= start && details[i].owner < end) {
            ranges[i] = ranges[--variable_count];
            details[i] = details[variable_count];
        }
}

void variables_ignore_code(uint64_t start, uint64_t end)
{
    ignored_start = start;
    ignored_end = end;
}

static unsigned possible_actions(const struct instruction *instruction, struct operands *operands)
{
    if (!variable_count ||
        (instruction->address >= ignored_start && instruction->address < ignored_end))
        return 0;
    *operands = operands_of(instruction);
    unsigned actions = 0;
    for (size_t i = 0; i < variable_count; i++)
        actions |= operands_may_touch(operands, &ranges[i]) ? details[i].actions : 0;
    return actions;
}

static bool begins_block(const struct translation *translation,
                         const struct instruction *instruction)
{
    (void)translation;
    struct operands operands;
    return possible_actions(instruction, &operands);
}

static struct operands *operands_at(uint64_t address)
{
    uint64_t *place = checked_memory(map_upsert(&checked_by_address, address));
    if (!*place) {
        CHECKED_PUSH(&checked, (struct operands){0});
        *place = checked.count;
    }
    return &checked.items[*place - 1];
}

static unsigned actions_of_touched(const struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    const struct operands *operands = operands_at(thread->registers[REGISTER_PC]);
    unsigned actions = 0;
    for (size_t i = 0; i < variable_count; i++)
        actions |= operands_touch(operands, thread, &ranges[i]) ? details[i].actions : 0;
    return actions;
}

static const void *arrive(struct thread *thread, const struct exit *exit)
{
    return start_stop_pass(thread, exit, actions_of_touched(thread));
}

static void access_made(struct translation *translation, const struct instruction *instruction)
{
    struct operands operands;
    unsigned actions =
        instruction == translation->instructions ? possible_actions(instruction, &operands) : 0;
    if (!actions)
        return;
    *operands_at(instruction->address) = operands;
    emit_exit_on_touch(translation, &operands, ranges, variable_count,
                       (void *)&arena->triggers.start_stop.awaited_action,
                       start_stop_idle_value(actions), arrive);
}

const struct instrument variables = {start, .begins_block = begins_block, .access = access_made,
                                     .unmapped = unmapped};
