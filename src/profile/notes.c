#include "profile/notes.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"

#include <string.h>

enum {
    MOST_NAMED = 3 /* of the objects that have one kind of problem */
};

PRINTF_LIKE(3) static void say(note_writer *write, void *context, const char *format, ...)
{
    char sentence[512];
    FORMAT_INTO(sentence, format);
    write(context, sentence);
}

static void visit_stats(const struct profile_event *event, note_writer *write, void *context)
{
    const struct profile_stats *stats = &event->stats;
    ARRAY_EACH (part, &event->core_types)
        say(write, context, "%s is summed over the core types: %.1f%% of it is %s.", event->name,
            100.0 * part->weight.period / MAX(event->total.period, 1), part->event);
    if (stats->lost)
        say(write, context, "Samples of %s that were lost: %s%s.", event->name,
            stats->lost_is_lower_bound ? "at least " : "", text_grouped(stats->lost).text);
    if (stats->throttles)
        say(write, context, "Times that the kernel paused the sampling of %s as too costly: %s.",
            event->name, text_grouped(stats->throttles).text);
    if (stats->cut)
        say(write, context, "Stacks of %s that are cut short of their root: %s (%.1f%%).",
            event->name, text_grouped(stats->cut).text,
            100.0 * stats->cut / MAX(event->total.samples, stats->cut));
    if (stats->filtered)
        say(write, context, "Samples of %s that the filters left out: %s.", event->name,
            text_grouped(stats->filtered).text);
}

/* A recording from another machine has hundreds, so only those with most samples are named. */
static void visit_nameless(const struct profile *profile, note_writer *write, void *context)
{
    AUTO_FREE uint64_t *ranks = calloc(profile->objects.count + 1, sizeof *ranks);
    if (!ranks)
        return;
    size_t count = 0;
    for (size_t i = 0; i < profile->objects.count; i++)
        count += ranks[i] = profile->objects.items[i].problem != NULL;
    ARRAY_EACH (event, &profile->events) {
        ARRAY_EACH (hit, &event->hits) {
            uint32_t function = profile->instructions.items[hit->instruction].function;
            uint64_t *rank = &ranks[profile->functions.items[function].object];
            *rank += *rank ? hit->weight.samples : 0;
        }
    }
    for (size_t named = 0; named < MIN(count, MOST_NAMED); named++) {
        size_t first = 0;
        for (size_t i = 0; i < profile->objects.count; i++)
            first = ranks[i] > ranks[first] ? i : first;
        ranks[first] = 0;
        const struct profile_object *object = &profile->objects.items[first];
        say(write, context, "No names for %s: %s.", object->name, object->problem);
    }
    if (count > MOST_NAMED)
        say(write, context, "Other objects with no names: %zu. 'report --sort object' says why.",
            count - MOST_NAMED);
}

/* Stripped code is named OBJECT+0xADDRESS. */
static bool is_stripped(const struct profile *profile, struct profile_function function)
{
    const char *object = basename(profile->objects.items[function.object].path);
    return object[0] != '[' && text_starts_with(function.name, object) &&
           text_starts_with(function.name + strlen(object), "+0x");
}

static void visit_stripped(const struct profile *profile, note_writer *write, void *context)
{
    enum {
        LEAST_PERCENT = 10
    };
    AUTO_FREE uint64_t *samples = calloc(profile->objects.count + 1, sizeof *samples);
    if (!samples)
        return;
    uint64_t all = 0;
    ARRAY_EACH (event, &profile->events) {
        all += event->total.samples;
        ARRAY_EACH (hit, &event->hits) {
            struct profile_function function =
                profile->functions.items[profile->instructions.items[hit->instruction].function];
            samples[function.object] += is_stripped(profile, function) ? hit->weight.samples : 0;
        }
    }
    for (size_t i = 0; i < profile->objects.count; i++)
        if (100.0 * samples[i] > (double)all * LEAST_PERCENT)
            say(write, context,
                "%s is stripped: for its names, install its debug package or use "
                "--debuginfod.",
                profile->objects.items[i].name);
}

static void visit_unread(const struct profile *profile, note_writer *write, void *context)
{
    size_t count = 0;
    ARRAY_EACH (object, &profile->objects) {
        const char *problem = object->object ? object_debug_problem(object->object) : NULL;
        if (problem && count++ < MOST_NAMED)
            say(write, context,
                "The debug information of %s could not be read, so inlined functions and lines "
                "may be missing: %s.",
                object->name, problem);
    }
    if (count > MOST_NAMED)
        say(write, context, "Other objects whose debug information could not be read: %zu.",
            count - MOST_NAMED);
}

void notes_visit(const struct profile *profile, const struct profile_event *event,
                 note_writer *write, void *context)
{
    for (size_t i = 0; profile && i < profile->notes.count; i++)
        write(context, profile->notes.items[i]);
    if (profile) {
        visit_nameless(profile, write, context);
        visit_stripped(profile, write, context);
        visit_unread(profile, write, context);
    }
    if (event)
        visit_stats(event, write, context);
}

void note_print(void *context, const char *sentence)
{
    text_print(context, "%s\n", sentence);
}
