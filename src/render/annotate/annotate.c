#include "render/annotate/annotate.h"

#include "base/scope.h"
#include "profile/labels.h"
#include "profile/notes.h"
#include "render/annotate/listing.h"

/* A sampled instruction, and the body of code that it is in. Static functions of one object may
 * share a name, so the name alone doesn't tell. */
struct match {
    uint32_t function;
    ssize_t body; /* the object's number for the function, or -1 */
    struct listed_hit hit;
};

typedef ARRAY(struct match) match_list;

static int by_body_and_address(const void *first, const void *second)
{
    const struct match *a = first, *b = second;
    return ORDER_OF(a->function, b->function)
               ?: ORDER_OF(a->body, b->body) ?: ORDER_OF(a->hit.address, b->hit.address);
}

static bool is_inlined_at(struct object *object, uint64_t address, const char *name)
{
    struct source_frame frames[DEEPEST_INLINING];
    size_t depth = object ? object_source_frames(object, address, frames, LENGTH_OF(frames)) : 0;
    for (size_t i = 0; i + 1 < depth; i++)
        if (frames[i].identity &&
            function_matches(name, &(struct profile_function){.name = frames[i].function,
                                                              .identity = *frames[i].identity}))
            return true;
    return false;
}

static int find_hits(match_list *matches, const struct profile *profile,
                     const struct profile_event *event, const char *name)
{
    ARRAY_EACH (hit, &event->hits) {
        struct profile_instruction instruction = profile->instructions.items[hit->instruction];
        struct object *object = object_of(profile, instruction.function)->object;
        if (instruction.address == NO_ADDRESS)
            continue;
        if (!function_matches(name, &profile->functions.items[instruction.function]) &&
            !is_inlined_at(object, instruction.address, name))
            continue;
        ssize_t body = object ? object_find_function(object, instruction.address) : -1;
        if (!ARRAY_PUSH(
                matches,
                (struct match){instruction.function, body, {instruction.address, hit->weight}}))
            return -ENOMEM;
    }
    ARRAY_SORT(matches, by_body_and_address);
    return 0;
}

static int find_calls(call_list *calls, const struct profile *profile,
                      const struct listing *listing, uint32_t function)
{
    ARRAY_EACH (site, &listing->event->call_sites.rows) {
        struct profile_instruction from = profile->instructions.items[site->key[0]];
        if (from.function != function ||
            (listing->extent.size &&
             from.address - listing->extent.address >= listing->extent.size) ||
            (listing->inlined &&
             !is_inlined_at(listing->object->object, from.address, listing->inlined)))
            continue;
        if (!ARRAY_PUSH(calls, (struct listed_call){from.address,
                                                    profile->functions.items[site->key[1]].name,
                                                    site->amount, site->weight}))
            return -ENOMEM;
    }
    return 0;
}

/* Lists the body that the first of the hits is in, and returns how many of them it has. */
static ssize_t write_body(const struct report *report, const struct profile_event *event,
                          const char *name, const struct match *matches, size_t count)
{
    const struct profile *profile = report->profile;
    AUTO(array_free) hit_list hits = {0};
    AUTO(array_free) call_list calls = {0};
    struct listing listing = {
        .name = profile->functions.items[matches->function].name,
        .object = object_of(profile, matches->function),
        .event = event,
        .hits = &hits,
        .calls = &calls,
        .is_whole = report->rows == SIZE_MAX,
    };
    listing.inlined =
        function_matches(name, &profile->functions.items[matches->function]) ? NULL : name;
    if (matches->body >= 0)
        listing.extent = object_function(listing.object->object, matches->body);
    for (size_t i = 0; i < count; i++) {
        if (matches[i].function != matches->function || matches[i].body != matches->body)
            break;
        if (!ARRAY_PUSH(&hits, matches[i].hit))
            return -ENOMEM;
    }
    TRY(find_calls(&calls, profile, &listing, matches->function));
    TRY(listing_write(report->out, &listing));
    return (ssize_t)hits.count;
}

static int explain_absence(const struct profile *profile, const char *name, tly_error *error)
{
    TRY(report_check_function(profile, name, error));
    ARRAY_EACH (instruction, &profile->instructions)
        if (instruction->address == NO_ADDRESS &&
            function_matches(name, &profile->functions.items[instruction->function]))
            return FAIL(error, ENODATA,
                        "the filters keep only some of the paths to %s, and an exact profile has "
                        "its instructions only for all of them together",
                        name);
    int code = FAIL(error, ENOENT, "%s has no sampled instructions of its own", name);
    error_hint(
        error,
        "its samples are in the functions that it calls; 'tallyho report --callees' lists them");
    return code;
}

int render_annotation(const struct report *report, const char *name, tly_error *error)
{
    const struct profile *profile = report->profile;
    FILE *out = report->out;
    size_t bodies = 0;
    ARRAY_EACH (event, &profile->events) {
        AUTO(array_free) match_list matches = {0};
        if (find_hits(&matches, profile, event, name) < 0)
            return FAIL_MEMORY(error);
        for (size_t done = 0; done < matches.count; bodies++) {
            if (bodies)
                putc('\n', out);
            notes_visit(bodies ? NULL : profile, done ? NULL : event, note_print, out);
            ssize_t taken =
                write_body(report, event, name, matches.items + done, matches.count - done);
            if (taken < 0)
                return FAIL_MEMORY(error);
            done += taken;
        }
    }
    return bodies ? 0 : explain_absence(profile, name, error);
}
