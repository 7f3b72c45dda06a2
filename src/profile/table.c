#include "profile/table.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "object/python_code.h"
#include "profile/labels.h"

#include <string.h>

/* A table while it is being summed. A subject gets its row when it is first met. */
struct sums {
    profile_table *table;
    struct subject_state {
        uint32_t row, last_entry; /* each plus one; the entry is the last that added to its total */
    } * subjects;
};

static struct table_row *row_of(struct sums *sums, uint32_t subject)
{
    struct subject_state *state = &sums->subjects[subject];
    if (!state->row) {
        state->row = ++sums->table->count;
        *ARRAY_LAST(sums->table) = (struct table_row){subject};
    }
    return &sums->table->items[state->row - 1];
}

static struct table_row *add_total_once(struct sums *sums, uint32_t subject,
                                        const struct profile_event *event,
                                        const struct profile_entry *entry)
{
    struct subject_state *state = &sums->subjects[subject];
    struct table_row *row = row_of(sums, subject);
    uint32_t mark = entry - event->entries.items + 1;
    if (EXCHANGE(state->last_entry, mark) != mark)
        weight_add(&row->total, entry->weight);
    return row;
}

static int by_total(const void *left, const void *right)
{
    const struct table_row *a = left, *b = right;
    return ORDER_OF(b->total.period, a->total.period)
               ?: ORDER_OF(b->self.period, a->self.period) ?: ORDER_OF(a->subject, b->subject);
}

static int by_self(const void *left, const void *right)
{
    const struct table_row *a = left, *b = right;
    return ORDER_OF(b->self.period, a->self.period) ?: by_total(a, b);
}

static void sum_stacks(struct sums *sums, const struct profile *profile,
                       const struct profile_event *event, bool by_object)
{
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t function = stack.functions[i];
            uint32_t subject = by_object ? profile->functions.items[function].object : function;
            struct table_row *row = add_total_once(sums, subject, event, entry);
            if (!i) {
                weight_add(&row->self, entry->weight);
                row->calls += by_object ? 0 : entry->calls;
            }
        }
    }
}

static void weight_take(struct weight *sum, struct weight part)
{
    sum->samples -= MIN(sum->samples, part.samples);
    sum->period -= MIN(sum->period, part.period);
}

/* Gives the cost of merged paths back to the functions that were on them. An object's total can't
 * be known, and is only raised to its self cost. */
static void sum_merged(struct sums *sums, const struct profile *profile,
                       const struct profile_event *event, bool by_object)
{
    const struct profile_function *functions = profile->functions.items;
    struct table_row *rest = row_of(sums, by_object ? functions[profile->merged_function].object
                                                    : profile->merged_function);
    ARRAY_EACH (merged, &event->merged) {
        struct table_row *row =
            row_of(sums, by_object ? functions[merged->callee].object : merged->callee);
        weight_take(&rest->self, merged->self);
        weight_take(&rest->total, merged->self);
        weight_add(&row->self, merged->self);
        if (!by_object) {
            weight_add(&row->total, merged->total);
            row->calls += merged->calls;
        } else if (row->total.period < row->self.period) {
            row->total = row->self;
        }
    }
    if (!rest->total.samples)
        *rest = sums->table->items[--sums->table->count];
}

int table_find_leaders(struct map *leaders, const struct profile *profile)
{
    ARRAY_EACH (thread, &profile->threads)
        if ((thread->tid == thread->pid || !map_find(leaders, thread->pid)) &&
            !map_put(leaders, thread->pid, thread - profile->threads.items))
            return -ENOMEM;
    return 0;
}

static int sum_threads(struct sums *sums, const struct profile *profile,
                       const struct profile_event *event, bool by_process)
{
    AUTO(map_free) struct map leaders = {0};
    TRY(table_find_leaders(&leaders, profile));
    ARRAY_EACH (entry, &event->entries) {
        const uint64_t *leader = map_find(&leaders, profile->threads.items[entry->thread].pid);
        uint32_t subject = by_process && leader ? *leader : entry->thread;
        weight_add(&add_total_once(sums, subject, event, entry)->self, entry->weight);
    }
    return 0;
}

/* `python -X perf` names its trampolines so, and an exact profile has only those. */
static bool is_python(const struct profile *profile, const struct profile_function *function)
{
    return strcmp(profile->objects.items[function->object].path, PYTHON_PATH)
               ? text_starts_with(function->identity.name, "py::")
               : strcmp(function->identity.name, PYTHON_UNCERTAIN_NAME) != 0;
}

int table_of_python(profile_table *table, const struct profile *profile,
                    const struct profile_event *event)
{
    size_t count = profile->functions.count, wanted = 0;
    AUTO_FREE struct subject_state *subjects = calloc(count + 1, sizeof *subjects);
    AUTO_FREE bool *is_wanted = calloc(count + 1, sizeof *is_wanted);
    if (!subjects || !is_wanted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        wanted += is_wanted[i] = is_python(profile, &profile->functions.items[i]);
    if (!wanted || !ARRAY_RESERVE(table, wanted))
        return wanted ? -ENOMEM : 0;
    struct sums sums = {table, subjects};
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        struct weight self = entry->weight;
        for (size_t i = 0; i < stack.depth; i++)
            if (is_wanted[stack.functions[i]])
                weight_add(&add_total_once(&sums, stack.functions[i], event, entry)->self,
                           EXCHANGE(self, (struct weight){0}));
    }
    table_sort_by_self(table);
    return 0;
}

bool table_covers_half(const profile_table *table, struct weight whole)
{
    uint64_t covered = 0;
    ARRAY_EACH (row, table)
        covered += row->self.period;
    return covered && covered >= whole.period / 2;
}

int table_build(profile_table *table, const struct profile *profile,
                const struct profile_event *event, enum table_subject subject)
{
    size_t count = subject == BY_FUNCTION ? profile->functions.count
                   : subject == BY_OBJECT ? profile->objects.count
                                          : profile->threads.count;
    AUTO_FREE struct subject_state *subjects = calloc(count + 1, sizeof *subjects);
    if (!subjects || !ARRAY_RESERVE(table, count + 1))
        return -ENOMEM;
    struct sums sums = {table, subjects};
    if (subject <= BY_OBJECT)
        sum_stacks(&sums, profile, event, subject == BY_OBJECT);
    else
        TRY(sum_threads(&sums, profile, event, subject == BY_PROCESS));
    if (subject <= BY_OBJECT && event->merged.count)
        sum_merged(&sums, profile, event, subject == BY_OBJECT);
    table_sort_by_self(table);
    return 0;
}

/* `edges` holds the same for each pair of functions as `subjects` does for a subject. */
static int add_edge(neighbour_tables *tables, struct map *edges, uint32_t function,
                    struct table_row edge, uint64_t mark)
{
    profile_table *neighbours = &tables->items[function].table;
    if (!tables->items[function].is_wanted)
        return 0;
    uint64_t *state = map_upsert(edges, (uint64_t)function << 32 | edge.subject);
    if (!state || (!*state && !ARRAY_PUSH(neighbours, (struct table_row){edge.subject})))
        return -ENOMEM;
    uint32_t row = *state ? (uint32_t)*state : neighbours->count;
    if (EXCHANGE(*state, mark << 32 | row) >> 32 != mark)
        weight_add(&neighbours->items[row - 1].total, edge.total);
    neighbours->items[row - 1].calls += edge.calls;
    return 0;
}

int neighbours_find(neighbour_tables *tables, const struct profile *profile,
                    const struct profile_event *event, const char *pattern, bool callers)
{
    ARRAY_EACH (function, &profile->functions)
        if (!ARRAY_PUSH(tables, (struct neighbours){function_matches(pattern, function)}))
            return -ENOMEM;
    if (!tables->count)
        return 0;
    AUTO(map_free) struct map edges = {0};
    uint64_t mark = 0;
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        bool is_merged = event->merged.count && stack.functions[0] == profile->merged_function;
        mark++;
        for (size_t i = 1 + is_merged; i < stack.depth; i++)
            TRY(add_edge(tables, &edges, stack.functions[i - callers],
                         (struct table_row){stack.functions[i - !callers], .total = entry->weight,
                                            .calls = i == 1 ? entry->calls : 0},
                         mark));
    }
    ARRAY_EACH (merged, &event->merged)
        if (merged->caller != NO_FUNCTION)
            TRY(add_edge(tables, &edges, callers ? merged->callee : merged->caller,
                         (struct table_row){callers ? merged->caller : merged->callee,
                                            .total = merged->total, .calls = merged->calls},
                         ++mark));
    ARRAY_EACH (neighbours, tables)
        table_sort_by_total(&neighbours->table);
    return 0;
}

void neighbours_free(neighbour_tables *tables)
{
    ARRAY_EACH (neighbours, tables)
        array_free(&neighbours->table);
    array_free(tables);
}

static int by_lines_weight(const void *left, const void *right)
{
    const struct line_row *a = left, *b = right;
    return ORDER_OF(b->self.period, a->self.period)
               ?: ORDER_OF(a->function, b->function) ?: ORDER_OF(a->line, b->line);
}

int table_of_lines(line_table *table, const struct profile *profile,
                   const struct profile_event *event)
{
    AUTO(intern_free) struct intern files = {0}, keys = {0};
    ARRAY_EACH (hit, &event->hits) {
        struct profile_instruction instruction = profile->instructions.items[hit->instruction];
        struct object *object = object_of(profile, instruction.function)->object;
        struct source_frame source;
        if (!object || instruction.address == NO_ADDRESS ||
            !object_source_line(object, instruction.address, &source))
            source = (struct source_frame){0};
        /* Each recording numbers its Python functions, and the object is only the first's. */
        const char *script = profile->functions.items[instruction.function].identity.file;
        if (python_code_holds(instruction.address))
            source = (struct source_frame){.file = *script ? script : NULL,
                                           python_code_line(instruction.address)};
        const char *file = intern_string(&files, source.file ?: "");
        uint64_t key[] = {(uintptr_t)file, source.line, instruction.function};
        struct line_row first = {source.file, source.line, instruction.function};
        ssize_t number = file ? INTERN_ITEM(&keys, key, sizeof key, table, first) : -ENOMEM;
        TRY(number);
        weight_add(&table->items[number].self, hit->weight);
    }
    ARRAY_SORT(table, by_lines_weight);
    return 0;
}

void table_sort_by_self(profile_table *table)
{
    ARRAY_SORT(table, by_self);
}

void table_sort_by_total(profile_table *table)
{
    ARRAY_SORT(table, by_total);
}
