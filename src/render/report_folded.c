/* "root;...;leaf COUNT", as flame graph tools read it. */
#include "base/scope.h"
#include "render/printable.h"
#include "render/report_parts.h"

#include <inttypes.h>
#include <string.h>

struct counts {
    uint64_t of[2]; /* the baseline, and the profile */
};

/* Functions of one name in different objects are one here, and so are their stacks. */
struct folder {
    struct intern names, stacks;
    ARRAY(struct counts) counts; /* by stack */
    ARRAY(uint32_t) scratch;
};

static void folder_free(struct folder *folder)
{
    intern_free(&folder->names);
    intern_free(&folder->stacks);
    array_free(&folder->counts);
    array_free(&folder->scratch);
}

/* Code with no names goes by its object, in brackets. */
static ssize_t add_name(struct folder *folder, const struct profile *profile, uint32_t function)
{
    const char *name = profile->functions.items[function].name;
    const char *object = object_name_of(profile, function);
    char bracketed[512];
    if (!strcmp(name, UNKNOWN_NAME)) {
        snprintf(bracketed, sizeof bracketed, "[%s]", object);
        name = object[0] == '[' ? object : bracketed;
    }
    AUTO_FREE char *safe = printable_copy(name);
    if (!safe)
        return -ENOMEM;
    for (char *separator = safe; (separator = strchr(separator, ';'));)
        *separator = ':';
    return intern_bytes(&folder->names, safe, strlen(safe));
}

static int add_event(struct folder *folder, const struct report *report,
                     const struct profile *profile, const struct profile_event *event)
{
    AUTO(array_free) ARRAY(uint32_t) names = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        ssize_t name = add_name(folder, profile, i);
        if (name < 0 || !ARRAY_PUSH(&names, name))
            return -ENOMEM;
    }
    /* Two recordings at different rates have only their periods in common. */
    bool by_period = report->folds_periods || event->is_derived || report->baseline;
    for (size_t i = 0; names.count && i < event->entries.count; i++) {
        const struct profile_entry *entry = &event->entries.items[i];
        struct profile_stack stack = profile_stack(profile, entry->stack);
        if (!ARRAY_RESERVE(&folder->scratch, stack.depth))
            return -ENOMEM;
        for (size_t depth = 0; depth < stack.depth; depth++)
            folder->scratch.items[depth] = names.items[stack.functions[depth]];
        ssize_t number =
            intern_bytes(&folder->stacks, folder->scratch.items, stack.depth * sizeof(uint32_t));
        TRY(number);
        if ((size_t)number == folder->counts.count &&
            !ARRAY_PUSH(&folder->counts, (struct counts){0}))
            return -ENOMEM;
        folder->counts.items[number].of[profile == report->profile] +=
            by_period ? entry->weight.period : entry->weight.samples;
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
    for (size_t i = 0; i < folder.counts.count; i++) {
        const struct interned *stack = &folder.stacks.by_number.items[i];
        for (size_t depth = stack->size / sizeof(uint32_t); depth--;) {
            const struct interned *name =
                &folder.names.by_number.items[((const uint32_t *)stack->bytes)[depth]];
            fwrite_unlocked(name->bytes, name->size, 1, report->out);
            putc_unlocked(depth ? ';' : ' ', report->out);
        }
        if (report->baseline)
            fprintf(report->out, "%" PRIu64 " ", folder.counts.items[i].of[0]);
        fprintf(report->out, "%" PRIu64 "\n", folder.counts.items[i].of[1]);
    }
    return 0;
}
