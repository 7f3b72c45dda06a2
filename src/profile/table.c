#include "profile/table.h"

#include "base/scope.h"
#include "object/object.h"

/* A table with a row for every possible subject, while it is being summed. */
struct sums {
    profile_table *table;
    uint32_t *last_entry; /* by subject: the entry, plus one, that last added to its total */
};

static void sums_free(struct sums *sums)
{
    free(sums->last_entry);
}

static int sums_open(struct sums *sums, profile_table *table, size_t subjects)
{
    sums->table = table;
    sums->last_entry = calloc(subjects + 1, sizeof *sums->last_entry);
    if (!sums->last_entry || !ARRAY_RESERVE(table, subjects + 1))
        return -ENOMEM;
    for (table->count = 0; table->count < subjects; table->count++)
        table->items[table->count] = (struct table_row){.subject = table->count};
    return 0;
}

static void add_total_once(struct sums *sums, uint32_t subject, const struct profile_event *event,
                           const struct profile_entry *entry)
{
    uint32_t mark = entry - event->entries.items + 1;
    if (EXCHANGE(sums->last_entry[subject], mark) != mark)
        weight_add(&sums->table->items[subject].total, entry->weight);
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

static void drop_empty_rows(profile_table *table)
{
    size_t kept = 0;
    ARRAY_EACH (row, table)
        if (row->total.samples)
            table->items[kept++] = *row;
    table->count = kept;
}

static void sum_stacks(struct sums *sums, const struct profile *profile,
                       const struct profile_event *event, bool by_object)
{
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t function = stack.functions[i];
            uint32_t subject = by_object ? profile->functions.items[function].object : function;
            if (!i)
                weight_add(&sums->table->items[subject].self, entry->weight);
            add_total_once(sums, subject, event, entry);
        }
    }
}

static int sum_threads(profile_table *table, const struct profile *profile,
                       const struct profile_event *event, bool by_process)
{
    AUTO(map_free) struct map leaders = {0};
    ARRAY_EACH (thread, &profile->threads)
        if ((thread->tid == thread->pid || !map_find(&leaders, thread->pid)) &&
            !map_put(&leaders, thread->pid, thread - profile->threads.items))
            return -ENOMEM;
    ARRAY_EACH (entry, &event->entries) {
        const uint64_t *leader = map_find(&leaders, profile->threads.items[entry->thread].pid);
        struct table_row *row = &table->items[by_process && leader ? *leader : entry->thread];
        weight_add(&row->self, entry->weight);
        row->total = row->self;
    }
    return 0;
}

int table_build(profile_table *table, const struct profile *profile,
                const struct profile_event *event, enum table_subject subject)
{
    AUTO(sums_free) struct sums sums = {0};
    if (subject == BY_THREAD || subject == BY_PROCESS) {
        TRY(sums_open(&sums, table, profile->threads.count));
        TRY(sum_threads(table, profile, event, subject == BY_PROCESS));
    } else {
        bool by_object = subject == BY_OBJECT;
        TRY(sums_open(&sums, table, by_object ? profile->objects.count : profile->functions.count));
        sum_stacks(&sums, profile, event, by_object);
    }
    drop_empty_rows(table);
    ARRAY_SORT(table, by_self);
    return 0;
}

int table_of_neighbours(profile_table *table, const struct profile *profile,
                        const struct profile_event *event, uint32_t function, bool callers)
{
    AUTO(sums_free) struct sums sums = {0};
    TRY(sums_open(&sums, table, profile->functions.count));
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        for (size_t i = 1; i < stack.depth; i++) {
            uint32_t callee = stack.functions[i - 1], caller = stack.functions[i];
            if ((callers ? callee : caller) == function)
                add_total_once(&sums, callers ? caller : callee, event, entry);
        }
    }
    drop_empty_rows(table);
    table_sort_by_total(table);
    return 0;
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
    ARRAY_EACH (spot, &event->spots) {
        struct profile_place place = profile->places.items[spot->place];
        uint32_t home = profile->functions.items[place.function].object;
        struct object *object = profile->objects.items[home].object;
        struct source_frame source;
        if (!object || !object_source_line(object, place.address, &source))
            source = (struct source_frame){0};
        const char *file = intern_string(&files, source.file ?: "");
        uint64_t key[] = {(uintptr_t)file, source.line, place.function};
        ssize_t number = file ? intern_bytes(&keys, key, sizeof key) : -ENOMEM;
        TRY(number);
        if ((size_t)number == table->count &&
            !ARRAY_PUSH(table, (struct line_row){source.file, source.line, place.function}))
            return -ENOMEM;
        weight_add(&table->items[number].self, spot->weight);
    }
    ARRAY_SORT(table, by_lines_weight);
    return 0;
}

void table_sort_by_total(profile_table *table)
{
    ARRAY_SORT(table, by_total);
}
