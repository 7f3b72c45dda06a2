#include "render/export/line_costs.h"

#include "base/scope.h"
#include "object/object.h"

#include <string.h>

static struct source_place place_of(const struct line_costs *costs,
                                    struct profile_instruction instruction)
{
    struct object *object = object_of(costs->profile, instruction.function)->object;
    struct source_frame frame;
    if (instruction.address == NO_ADDRESS)
        return (struct source_place){costs->entries[instruction.function].file};
    if (!object || !object_source_line(object, instruction.address, &frame))
        frame = (struct source_frame){0};
    return (struct source_place){frame.file, costs->has_lines ? frame.line : 0,
                                 costs->has_addresses ? instruction.address : 0};
}

/* A function's cold part may have been met first. */
static int find_entries(struct line_costs *costs)
{
    const struct profile *profile = costs->profile;
    AUTO_FREE bool *is_known = calloc(profile->functions.count + 1, sizeof *is_known);
    costs->entries = calloc(profile->functions.count + 1, sizeof *costs->entries);
    if (!is_known || !costs->entries)
        return -ENOMEM;
    ARRAY_EACH (instruction, &profile->instructions) {
        uint32_t function = instruction->function;
        struct object *object = is_known[function] ? NULL : object_of(profile, function)->object;
        ssize_t number = object ? object_find_function(object, instruction->address) : -1;
        if (number < 0)
            continue;
        struct object_function symbol = object_function(object, number);
        costs->entries[function] =
            place_of(costs, (struct profile_instruction){symbol.address, function});
        is_known[function] = !symbol.symbol || !symbol_cold_suffix(symbol.symbol);
    }
    return 0;
}

static int add_cost(struct line_costs *costs, struct line_cost row, size_t event, uint64_t cost)
{
    uint64_t calls = EXCHANGE(row.calls, 0);
    row.first_cost = costs->rows.count * costs->event_count;
    ssize_t number =
        INTERN_ITEM(&costs->keys, &row, offsetof(struct line_cost, calls), &costs->rows, row);
    if (number < 0 || !ARRAY_GROW_TO(&costs->costs, costs->rows.count * costs->event_count - 1))
        return -ENOMEM;
    costs->rows.items[number].calls += calls;
    costs->costs.items[costs->rows.items[number].first_cost + event] += cost;
    return 0;
}

static struct line_cost row_at(const struct line_costs *costs, uint32_t number, uint32_t callee)
{
    struct profile_instruction instruction = costs->profile->instructions.items[number];
    return (struct line_cost){instruction.function, callee, place_of(costs, instruction)};
}

static int add_call_sites(struct line_costs *costs, size_t event, bool counts_calls)
{
    ARRAY_EACH (site, &costs->events[event]->call_sites.rows) {
        struct line_cost row = row_at(costs, site->key[0], site->key[1]);
        row.calls = counts_calls ? site->amount : 0;
        TRY(add_cost(costs, row, event, site->weight.period));
    }
    return 0;
}

static int add_stacks(struct line_costs *costs, size_t event, bool counts_calls)
{
    const struct profile *profile = costs->profile;
    const struct profile_function *functions = profile->functions.items;
    AUTO_FREE const struct profile_entry **last_seen_in =
        calloc(profile->functions.count + 1, sizeof(void *));
    if (!last_seen_in)
        return -ENOMEM;
    ARRAY_EACH (entry, &costs->events[event]->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        for (size_t i = stack.depth - 1; i; i--) {
            const struct profile_function *caller = &functions[stack.functions[i]];
            uint32_t callee = functions[stack.functions[i - 1]].whole;
            last_seen_in[caller->whole] = entry;
            struct line_cost row = {caller->whole,
                                    callee,
                                    {caller->file ?: costs->entries[caller->whole].file,
                                     costs->has_lines ? caller->line : 0},
                                    counts_calls ? entry->weight.samples : 0};
            bool is_recursive = last_seen_in[callee] == entry;
            TRY(add_cost(costs, row, event, is_recursive ? 0 : entry->weight.period));
            /* callgrind_annotate shows the calls only of a line that has a cost of its own. */
            TRY(add_cost(costs, (struct line_cost){row.function, NO_FUNCTION, row.place}, event,
                         0));
        }
    }
    return 0;
}

/* Readers take the inclusive cost of a function that is ever called from its calls alone. So the
 * stacks that begin with such a function get a caller. */
static int add_calls_of_roots(struct line_costs *costs, size_t event, bool counts_calls)
{
    const struct profile *profile = costs->profile;
    AUTO_FREE bool *is_called = calloc(profile->functions.count + 1, sizeof *is_called);
    if (!is_called)
        return -ENOMEM;
    ARRAY_EACH (row, &costs->rows)
        if (row->callee != NO_FUNCTION)
            is_called[row->callee] = true;
    ARRAY_EACH (entry, &costs->events[event]->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        struct line_cost row = {UNKNOWN_FUNCTION,
                                profile->functions.items[stack.functions[stack.depth - 1]].whole};
        if (counts_calls && (stack.depth == 1 || !costs->events[event]->has_calls))
            row.calls = costs->events[event]->has_calls ? entry->calls : entry->weight.samples;
        TRY(is_called[row.callee] ? add_cost(costs, row, event, entry->weight.period) : 0);
    }
    return 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return ORDER_OF(a->function, b->function) ?: strcmp(a->place.file ?: "", b->place.file ?: "")
           ?: ORDER_OF(a->place.line, b->place.line) ?: ORDER_OF(a->place.address, b->place.address)
           ?: ORDER_OF(a->callee != NO_FUNCTION, b->callee != NO_FUNCTION) ?: ORDER_OF(a->callee, b->callee);
}

int line_costs_build(struct line_costs *costs)
{
    TRY(find_entries(costs));
    bool counts_calls = true; /* the first event gives them */
    for (size_t i = 0; i < costs->event_count; i++) {
        const struct profile_event *event = costs->events[i];
        if (!event)
            continue;
        ARRAY_EACH (hit, &event->hits)
            TRY(add_cost(costs, row_at(costs, hit->instruction, NO_FUNCTION), i,
                         hit->weight.period));
        if (costs->has_calls)
            TRY((event->has_calls ? add_call_sites : add_stacks)(costs, i,
                                                                 EXCHANGE(counts_calls, false)));
    }
    counts_calls = true;
    for (size_t i = 0; costs->has_calls && i < costs->event_count; i++)
        TRY(costs->events[i] ? add_calls_of_roots(costs, i, EXCHANGE(counts_calls, false)) : 0);
    ARRAY_SORT(&costs->rows, compare_rows);
    return 0;
}

void line_costs_free(struct line_costs *costs)
{
    array_free(&costs->rows);
    array_free(&costs->costs);
    free(costs->entries);
    intern_free(&costs->keys);
}
