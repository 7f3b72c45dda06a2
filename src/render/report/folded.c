/* "root;...;leaf COUNT", as flame graph tools read it. */
#include "base/scope.h"
#include "profile/labels.h"
#include "render/report/parts.h"

#include <inttypes.h>
#include <string.h>

struct counts {
    uint64_t of[2]; /* the baseline, and the profile */
};

/* A line has no place for objects, so a function's is added only where it would be taken for
 * another object's function of that name. The heaviest of them keeps the bare name. */
struct frame_text {
    uint32_t name; /* in `names` */
    uint64_t weight;
    bool is_ambiguous;
};

struct folder {
    struct call_tree joined;
    struct intern names, stacks;
    ARRAY(struct counts) counts;     /* by stack */
    ARRAY(struct frame_text) frames; /* by joined function */
    number_list scratch;
};

static void folder_free(struct folder *folder)
{
    call_tree_free(&folder->joined);
    intern_free(&folder->names);
    intern_free(&folder->stacks);
    array_free(&folder->counts);
    array_free(&folder->frames);
    array_free(&folder->scratch);
}

static struct profile_stack stack_at(const struct folder *folder, size_t number)
{
    const struct interned *stack = &folder->stacks.by_number.items[number];
    return (struct profile_stack){stack->bytes, stack->size / sizeof(uint32_t)};
}

/* Code with no names goes by its object, in brackets. */
static ssize_t add_name(struct folder *folder, uint32_t number, bool with_object)
{
    const struct profile_function *function = &folder->joined.functions.items[number];
    const char *name = function->name,
               *object = folder->joined.objects.items[function->object]->name;
    AUTO(intern_free) struct intern texts = {0};
    if (!strcmp(name, UNKNOWN_NAME))
        name = label_with_object(&texts, "", object);
    else if (with_object)
        name = label_with_object(&texts, name, object);
    AUTO_FREE char *safe = name ? text_printable_copy(name) : NULL;
    if (!safe)
        return -ENOMEM;
    for (char *separator = safe; (separator = strchr(separator, ';'));)
        *separator = ':';
    return intern_bytes(&folder->names, safe, strlen(safe));
}

static int add_event(struct folder *folder, const struct report *report,
                     const struct profile *profile, const struct profile_event *event)
{
    AUTO(array_free) number_list functions = {0};
    TRY(call_tree_join_functions(&folder->joined, profile, &functions));
    while (folder->frames.count < folder->joined.functions.count) {
        ssize_t name = add_name(folder, folder->frames.count, false);
        if (name < 0 || !ARRAY_PUSH(&folder->frames, (struct frame_text){name}))
            return -ENOMEM;
    }
    /* Two recordings at different rates have only their periods in common. */
    bool by_period = report->folds_periods || event->is_derived || report->baseline;
    for (size_t i = 0; functions.count && i < event->entries.count; i++) {
        const struct profile_entry *entry = &event->entries.items[i];
        if (!entry->weight.samples)
            continue;
        struct profile_stack stack = profile_stack(profile, entry->stack);
        if (!ARRAY_RESERVE(&folder->scratch, stack.depth))
            return -ENOMEM;
        for (size_t depth = 0; depth < stack.depth; depth++) {
            folder->scratch.items[depth] = functions.items[stack.functions[depth]];
            folder->frames.items[folder->scratch.items[depth]].weight += entry->weight.period;
        }
        size_t size = stack.depth * sizeof(uint32_t);
        ssize_t number = INTERN_ITEM(&folder->stacks, folder->scratch.items, size, &folder->counts,
                                     (struct counts){0});
        TRY(number);
        folder->counts.items[number].of[profile == report->profile] +=
            by_period ? entry->weight.period : entry->weight.samples;
    }
    return 0;
}

/* Compares the stacks' first `most` frames, from the leaf. */
static int mark_ambiguous(struct folder *folder, size_t most)
{
    AUTO(intern_free) struct intern lines = {0};
    AUTO(array_free) number_list firsts = {0};
    struct frame_text *frames = folder->frames.items;
    for (size_t i = 0; i < folder->counts.count; i++) {
        struct profile_stack stack = stack_at(folder, i);
        size_t depth = MIN(stack.depth, most);
        for (size_t j = 0; j < depth; j++)
            folder->scratch.items[j] = frames[stack.functions[j]].name;
        ssize_t line = intern_bytes(&lines, folder->scratch.items, depth * sizeof(uint32_t));
        if (line < 0 || ((size_t)line == firsts.count && !ARRAY_PUSH(&firsts, i)) || !firsts.items)
            return -ENOMEM;
        const uint32_t *first = stack_at(folder, firsts.items[line]).functions;
        for (size_t j = 0; j < depth; j++)
            if (first[j] != stack.functions[j])
                frames[first[j]].is_ambiguous = frames[stack.functions[j]].is_ambiguous = true;
    }
    return 0;
}

static int add_objects(struct folder *folder)
{
    if (folder->names.by_number.count == folder->frames.count)
        return 0;
    TRY(mark_ambiguous(folder, 1));
    TRY(mark_ambiguous(folder, SIZE_MAX));
    AUTO(map_free) struct map heaviest = {0}; /* by name, to the function plus one */
    struct frame_text *frames = folder->frames.items;
    for (size_t i = 0; i < folder->frames.count; i++) {
        uint64_t *holder = map_upsert(&heaviest, frames[i].name);
        if (!holder)
            return -ENOMEM;
        size_t lighter = i + 1;
        if (frames[i].is_ambiguous && (!*holder || frames[i].weight > frames[*holder - 1].weight))
            lighter = EXCHANGE(*holder, i + 1);
        if (!frames[i].is_ambiguous || !lighter)
            continue;
        ssize_t name = add_name(folder, lighter - 1, true);
        TRY(name);
        frames[lighter - 1].name = name;
    }
    return 0;
}

int report_as_folded(const struct report *report)
{
    AUTO(folder_free) struct folder folder = {0};
    const struct profile_event *event = report->profile->events.items;
    TRY(add_event(&folder, report, report->profile, event));
    if (baseline_event(report, event))
        TRY(add_event(&folder, report, report->baseline, baseline_event(report, event)));
    TRY(add_objects(&folder));
    for (size_t i = 0; i < folder.counts.count; i++) {
        struct profile_stack stack = stack_at(&folder, i);
        for (size_t depth = stack.depth; depth--;) {
            const struct interned *name =
                &folder.names.by_number.items[folder.frames.items[stack.functions[depth]].name];
            fwrite_unlocked(name->bytes, name->size, 1, report->out);
            putc_unlocked(depth ? ';' : ' ', report->out);
        }
        if (report->baseline)
            fprintf(report->out, "%" PRIu64 " ", folder.counts.items[i].of[0]);
        fprintf(report->out, "%" PRIu64 "\n", folder.counts.items[i].of[1]);
    }
    return 0;
}
