#include "profile/notes.h"

#include "base/scope.h"
#include "base/text.h"
#include "object/object.h"
#include "os/clock.h"

#include <string.h>

enum {
    MOST_NAMED = 3, /* of the objects that have one kind of problem */
    LEAST_STRIPPED_PERCENT = 10
};

static void visit_stats(const struct profile_event *event, note_writer *write, void *context)
{
    const struct profile_stats *stats = &event->stats;
    ARRAY_EACH (part, &event->core_types)
        write(context,
              FORMATTED("%s is summed over the core types: %.1f%% of it is %s.", event->name,
                        100.0 * part->weight.period / MAX(event->total.period, 1), part->event));
    if (event->lacks_some_stacks)
        write(context,
              FORMATTED(
                  "Some of the recordings have no stacks of %s, so they add only to self costs.",
                  event->name));
    if (stats->lost)
        write(context, FORMATTED("Samples of %s that were lost: %s%s.", event->name,
                                 stats->lost_is_lower_bound ? "at least " : "",
                                 text_grouped(stats->lost).text));
    if (stats->throttles)
        write(context, FORMATTED("Times that the kernel throttled the sampling of %s: %s.",
                                 event->name, text_grouped(stats->throttles).text));
    if (stats->cut)
        write(context, FORMATTED("Stacks of %s that are cut short of their root: %s (%.1f%%).",
                                 event->name, text_grouped(stats->cut).text,
                                 100.0 * stats->cut / MAX(event->total.samples, stats->cut)));
    if (stats->estimated_ns * 100.0 >= (double)event->total.period && stats->estimated_ns)
        write(context,
              FORMATTED("Share of %s time whose stacks were estimated from similar waits: %.1f%%.",
                        event->name, 100.0 * stats->estimated_ns / MAX(event->total.period, 1)));
    if (stats->filtered)
        write(context, FORMATTED("Samples of %s that the filters left out: %s.", event->name,
                                 text_grouped(stats->filtered).text));
}

static void visit_omissions(const struct profile_omissions *sum, note_writer *write, void *context)
{
    if (sum->lost_records)
        write(context, FORMATTED("Records of mappings and threads that were lost: %s.",
                                 text_grouped(sum->lost_records).text));
    if (sum->corruptions)
        write(context, FORMATTED("Batches of samples that were dropped as damaged: %s.",
                                 text_grouped(sum->corruptions).text));
    double unseen = sum->cpu_ns ? 100.0 * sum->unseen_ns / sum->cpu_ns : 0;
    /* Every recording misses the time after each thread's last sample. */
    if (unseen >= 1 && sum->unseen_ns >= NS_PER_MS)
        write(context, FORMATTED("CPU time not seen: %s ms of %s ms (%.0f%%).",
                                 text_grouped(sum->unseen_ns / NS_PER_MS).text,
                                 text_grouped(sum->cpu_ns / NS_PER_MS).text, unseen));
}

/* Stripped code is named OBJECT+0xADDRESS. */
static bool is_stripped(const struct profile *profile, struct profile_function function)
{
    const char *object = basename(profile->objects.items[function.object].path);
    return object[0] != '[' && text_starts_with(function.name, object) &&
           text_starts_with(function.name + strlen(object), "+0x");
}

struct object_samples {
    uint64_t all, stripped;
    bool is_noted;
};

/* A recording from another machine has hundreds, so only those with most samples are named. */
static void visit_nameless(const struct profile *profile, struct object_samples *samples,
                           note_writer *write, void *context)
{
    const struct profile_object *objects = profile->objects.items;
    size_t count = 0;
    ARRAY_EACH (object, &profile->objects)
        count += object->problem != NULL;
    for (size_t named = 0; named < MIN(count, MOST_NAMED); named++) {
        ssize_t first = -1;
        for (size_t i = 0; i < profile->objects.count; i++)
            if (objects[i].problem && !samples[i].is_noted &&
                (first < 0 || samples[i].all > samples[first].all))
                first = (ssize_t)i;
        samples[first].is_noted = true;
        write(context,
              FORMATTED("No names for %s: %s.", objects[first].name, objects[first].problem));
    }
    if (count > MOST_NAMED)
        write(context,
              FORMATTED("Other objects with no names: %zu. 'report --sort object' says why.",
                        count - MOST_NAMED));
}

static void visit_missing_names(const struct profile *profile, note_writer *write, void *context)
{
    AUTO_FREE struct object_samples *samples = calloc(profile->objects.count + 1, sizeof *samples);
    if (!samples)
        return;
    uint64_t all = 0;
    ARRAY_EACH (event, &profile->events) {
        all += event->total.samples;
        ARRAY_EACH (hit, &event->hits) {
            struct profile_function function =
                profile->functions.items[profile->instructions.items[hit->instruction].function];
            samples[function.object].all += hit->weight.samples;
            samples[function.object].stripped +=
                is_stripped(profile, function) ? hit->weight.samples : 0;
        }
    }
    visit_nameless(profile, samples, write, context);
    for (size_t i = 0; i < profile->objects.count; i++)
        if (100.0 * samples[i].stripped > (double)all * LEAST_STRIPPED_PERCENT)
            write(
                context,
                FORMATTED("%s is stripped. To get its function names, install its debug package%s.",
                          profile->objects.items[i].name,
                          profile->suggests_debuginfod ? " or use --debuginfod" : ""));
}

static void visit_unread(const struct profile *profile, note_writer *write, void *context)
{
    size_t count = 0;
    ARRAY_EACH (object, &profile->objects) {
        const char *problem = object->object ? object_debug_problem(object->object) : NULL;
        if (problem && count++ < MOST_NAMED)
            write(
                context,
                FORMATTED(
                    "The debug information of %s could not be read, so inlined functions and lines "
                    "may be missing: %s.",
                    object->name, problem));
    }
    if (count > MOST_NAMED)
        write(context, FORMATTED("Other objects whose debug information could not be read: %zu.",
                                 count - MOST_NAMED));
}

void notes_visit(const struct profile *profile, const struct profile_event *event,
                 note_writer *write, void *context)
{
    for (size_t i = 0; profile && i < profile->notes.count; i++)
        write(context, profile->notes.items[i]);
    if (profile) {
        visit_omissions(&profile->omissions, write, context);
        visit_missing_names(profile, write, context);
        visit_unread(profile, write, context);
    }
    if (event)
        visit_stats(event, write, context);
}

void note_print(void *context, const char *sentence)
{
    text_print(context, "%s\n", sentence);
}
