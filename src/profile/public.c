/* A profile as the structs of <tallyho/tools.h>. */
#include "base/scope.h"
#include "base/sized.h"
#include "profile/core_types.h"
#include "profile/labels.h"
#include "profile/load.h"
#include "profile/notes.h"
#include "profile/table.h"

#include <tallyho/tools.h>

struct public_event {
    tly_profile_event summary;
    ARRAY(tly_profile_function) functions;
    struct map ranks; /* by the function's number in the profile */
};

struct tly_profile {
    struct profile profile;
    ARRAY(struct public_event) events;
    ARRAY(const char *) notes;
    bool is_out_of_memory;
};

static int load(struct profile *profile, const char *path, const tly_profile_options *given,
                tly_error *error)
{
    tly_profile_options asked;
    TRY(sized_copy(&asked, sizeof asked, given, "tly_profile_options", error));
    if (!path)
        return FAIL(error, EINVAL, "no recording was named");
    struct profile_options options = {.filter = {.threads = asked.threads,
                                                 .function = asked.function,
                                                 .from = asked.from_ns,
                                                 .until = asked.until_ns},
                                      .inlining =
                                          asked.hides_inlined ? INLINE_NEVER : INLINE_IN_STACKS,
                                      .splits_core_types = core_type_is_named(asked.event ?: ""),
                                      .debuginfod = asked.uses_debuginfod,
                                      .root = asked.root};
    TRY(profile_load(profile, path, &options, error));
    for (const char *const *more = asked.more_paths; more && *more; more++)
        TRY(profile_load(profile, *more, &options, error));
    return profile_choose_events(profile, asked.event, error);
}

static int list_functions(struct public_event *shown, const struct profile *profile,
                          const struct profile_event *event)
{
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, profile, event, BY_FUNCTION));
    ARRAY_EACH (row, &table) {
        tly_profile_function function = {profile->functions.items[row->subject].name,
                                         object_name_of(profile, row->subject),
                                         row->self.samples,
                                         row->self.period,
                                         row->total.samples,
                                         row->total.period,
                                         row->calls};
        if (!map_put(&shown->ranks, row->subject, shown->functions.count) ||
            !ARRAY_PUSH(&shown->functions, function))
            return -ENOMEM;
    }
    return 0;
}

static void keep_note(void *context, const char *sentence)
{
    tly_profile *opened = context;
    const char *note = intern_string(&opened->profile.strings, sentence);
    opened->is_out_of_memory |= !note || !ARRAY_PUSH(&opened->notes, note);
}

static int publish(tly_profile *opened)
{
    TRY(profile_label(&opened->profile, NULL));
    notes_visit(&opened->profile, NULL, keep_note, opened);
    ARRAY_EACH (event, &opened->profile.events) {
        notes_visit(NULL, event, keep_note, opened);
        tly_profile_event summary = {event->name,
                                     event->unit,
                                     event->total.samples,
                                     event->total.period,
                                     event->stats.lost,
                                     event->stats.cut,
                                     event->stats.lost_is_lower_bound,
                                     event->has_stacks,
                                     event->has_calls};
        if (!ARRAY_PUSH(&opened->events, (struct public_event){summary}))
            return -ENOMEM;
        TRY(list_functions(ARRAY_LAST(&opened->events), &opened->profile, event));
    }
    return opened->is_out_of_memory ? -ENOMEM : 0;
}

DEFINE_GUARD(guard_profile, tly_profile *, tly_profile_close)

tly_profile *tly_profile_open(const char *path, const tly_profile_options *options,
                              tly_error *error)
{
    error = error ?: &(tly_error){0};
    AUTO(guard_profile) tly_profile *opened = calloc(1, sizeof *opened);
    if (opened && load(&opened->profile, path, options, error) < 0)
        return NULL;
    if (opened && publish(opened) >= 0)
        return TAKE(opened);
    FAIL_MEMORY(error);
    return NULL;
}

void tly_profile_close(tly_profile *profile)
{
    if (!profile)
        return;
    ARRAY_EACH (event, &profile->events) {
        array_free(&event->functions);
        map_free(&event->ranks);
    }
    array_free(&profile->events);
    array_free(&profile->notes);
    profile_free(&profile->profile);
    free(profile);
}

static const struct public_event *event_at(const tly_profile *profile, size_t index)
{
    return profile && index < profile->events.count ? &profile->events.items[index] : NULL;
}

const tly_profile_event *tly_profile_event_at(const tly_profile *profile, size_t index)
{
    const struct public_event *event = event_at(profile, index);
    return event ? &event->summary : NULL;
}

const tly_profile_function *tly_profile_function_at(const tly_profile *profile, size_t event,
                                                    size_t index)
{
    const struct public_event *shown = event_at(profile, event);
    return shown && index < shown->functions.count ? &shown->functions.items[index] : NULL;
}

const char *tly_profile_note_at(const tly_profile *profile, size_t index)
{
    return profile && index < profile->notes.count ? profile->notes.items[index] : NULL;
}

int tly_profile_visit_stacks(const tly_profile *profile, size_t event, tly_stack_visitor *visit,
                             void *context)
{
    const struct public_event *shown = event_at(profile, event);
    if (!shown || !visit)
        return -EINVAL;
    AUTO(array_free) ARRAY(const tly_profile_function *) functions = {0};
    ARRAY_EACH (entry, &profile->profile.events.items[event].entries) {
        struct profile_stack stack = profile_stack(&profile->profile, entry->stack);
        functions.count = 0;
        for (size_t i = 0; i < stack.depth; i++) {
            const uint64_t *rank = map_find(&shown->ranks, stack.functions[i]);
            if (rank && !ARRAY_PUSH(&functions, &shown->functions.items[*rank]))
                return -ENOMEM;
        }
        const struct profile_thread *thread = &profile->profile.threads.items[entry->thread];
        tly_profile_stack visited = {functions.items,      functions.count, thread->pid,
                                     thread->tid,          thread->name,    entry->weight.samples,
                                     entry->weight.period, entry->calls};
        int result = visit(&visited, context);
        if (result)
            return result;
    }
    return 0;
}
