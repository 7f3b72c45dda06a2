/* Writes the data that page/recording.js reads into the page. */
#include "render/page/html.h"

#include "base/scope.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/notes.h"
#include "render/format/json.h"
#include "render/page/lines.h"

#include <string.h>

static const unsigned char page_template[] = {
#include <page.inc>
};
static const char data_marker[] = "{{data}}";

enum {
    MOST_POINTS = 250000, /* more would only slow the page down */
    MOST_SLICES = 4000,
    DIGIT_BASE = 32
};

/* The profile, or its baseline. */
struct side {
    const struct profile *profile;
    number_list leaves, functions; /* the tree's numbers for its stacks and functions */
};

struct page {
    struct json json;
    const struct report *report;
    struct side after, before;
    struct call_tree tree;
    struct page_lines lines;
    uint64_t slice_time; /* ns */
};

static void page_free(struct page *page)
{
    call_tree_free(&page->tree);
    page_lines_free(&page->lines);
    array_free(&page->after.leaves);
    array_free(&page->after.functions);
    array_free(&page->before.leaves);
    array_free(&page->before.functions);
}

void html_prepare(struct profile_options *options)
{
    options->lines = options->instructions = options->sites_sum_to_totals = true;
    options->timeline_limit = MOST_POINTS;
}

/* Columns are strings of variable-length numbers, which are smaller than JSON's own and faster to
 * read. The JSON writer has no open strings, so these write the whole value. */
static void open_column(struct json *json, const char *key, size_t count)
{
    json_open_object(json, key);
    json_unsigned(json, "count", count);
    fputs(",\"digits\":\"", json->out);
}

static void write_number(FILE *out, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= DIGIT_BASE; number /= DIGIT_BASE)
        putc_unlocked(digits[DIGIT_BASE + number % DIGIT_BASE], out);
    putc_unlocked(digits[number], out);
}

/* A column of `value`, which is an expression of `row`, for each item of `array`. */
#define WRITE_COLUMN(json, key, array, value)                                                      \
    do {                                                                                           \
        open_column(json, key, (array)->count);                                                    \
        ARRAY_EACH (row, array)                                                                    \
            write_number((json)->out, value);                                                      \
        putc_unlocked('"', (json)->out);                                                           \
        json_close_object(json);                                                                   \
    } while (0)

/* What the functions on merged paths get back from the function that stands for those. */
static void write_merged(struct json *json, const struct side *side,
                         const struct profile_event *event)
{
    const uint32_t *functions = side->functions.items;
    uint32_t from = side->profile->merged_function;
    JSON_OBJECT(json, "merged");
    json_unsigned(json, "from", functions[from]);
    WRITE_COLUMN(json, "function", &event->merged, functions[row->callee]);
    WRITE_COLUMN(json, "caller", &event->merged,
                 functions[row->caller == NO_FUNCTION ? from : row->caller]);
    WRITE_COLUMN(json, "thread", &event->merged, row->thread);
    WRITE_COLUMN(json, "self", &event->merged, row->self.period);
    WRITE_COLUMN(json, "total", &event->merged, row->total.period);
    WRITE_COLUMN(json, "calls", &event->merged, row->calls);
}

static void write_entries(struct json *json, const struct side *side,
                          const struct profile_event *event)
{
    JSON_OBJECT(json, "entries");
    WRITE_COLUMN(json, "node", &event->entries, side->leaves.items[row->stack]);
    WRITE_COLUMN(json, "thread", &event->entries, row->thread);
    WRITE_COLUMN(json, "samples", &event->entries, row->weight.samples);
    WRITE_COLUMN(json, "period", &event->entries, row->weight.period);
    if (event->has_calls)
        WRITE_COLUMN(json, "calls", &event->entries, row->calls);
    if (event->merged.count)
        write_merged(json, side, event);
}

static void write_points(struct page *page, const struct side *side,
                         const struct profile_event *event)
{
    struct json *json = &page->json;
    const struct profile_entry *entries = event->entries.items;
    __auto_type points = event->timeline;
    points.count = event->is_exact || !side->profile->duration ? 0 : points.count;
    json_bool(json, "isThinned", event->timeline.count < event->total.samples);
    JSON_OBJECT(json, "points");
    WRITE_COLUMN(json, "node", &points, side->leaves.items[entries[row->entry].stack]);
    WRITE_COLUMN(json, "thread", &points, entries[row->entry].thread);
    WRITE_COLUMN(json, "slice", &points, row->time / page->slice_time);
    WRITE_COLUMN(json, "samples", &points, row->weight.samples);
    WRITE_COLUMN(json, "period", &points, row->weight.period);
    if (side == &page->after)
        WRITE_COLUMN(
            json, "line", &points,
            page->lines.of_function
                .items[profile_stack(side->profile, entries[row->entry].stack).functions[0]]);
}

static void write_samples(struct page *page, const struct side *side,
                          const struct profile_event *event)
{
    json_bool(&page->json, "hasStacks", event->has_stacks);
    json_bool(&page->json, "hasCalls", event->has_calls);
    write_entries(&page->json, side, event);
    write_points(page, side, event);
}

static int write_line_costs(struct page *page, const struct profile_event *event)
{
    struct json *json = &page->json;
    AUTO(array_free) page_line_costs costs = {0};
    TRY(page_lines_weigh(&page->lines, event, &costs));
    JSON_OBJECT(json, "lines");
    WRITE_COLUMN(json, "line", &costs, row->line);
    WRITE_COLUMN(json, "thread", &costs, row->thread);
    WRITE_COLUMN(json, "self", &costs, row->self);
    WRITE_COLUMN(json, "total", &costs, row->total);
    WRITE_COLUMN(json, "calls", &costs, row->calls);
    return 0;
}

static void write_baseline_note(void *json, const char *sentence)
{
    json_append_string(json, FORMATTED("In the baseline: %s", sentence));
}

static void write_notes(struct page *page, const struct profile_event *event,
                        const struct profile_event *earlier)
{
    struct json *json = &page->json;
    const struct profile *profile = page->after.profile, *baseline = page->before.profile;
    JSON_ARRAY(json, "notes");
    notes_visit(profile, event, json_append_string, json);
    if (!event->has_stacks)
        json_append_string(json, "No callers were recorded, so the flame graph has one level.");
    if (!baseline)
        return;
    notes_visit(baseline, earlier, write_baseline_note, json);
    if (!earlier)
        json_append_string(json, "The baseline has no event of this name.");
    else if (earlier->has_stacks != event->has_stacks)
        json_append_string(json, "Only one of the recordings has stacks, so the comparison is of "
                                 "each function's self cost.");
    ARRAY_EACH (other, &baseline->events)
        if (!profile_event_named(profile, other->name))
            json_append_string(json, FORMATTED("Only the baseline has %s.", other->name));
}

static int write_event(struct page *page, const struct profile_event *event)
{
    struct json *json = &page->json;
    const struct profile_event *earlier = profile_event_named(page->before.profile, event->name);
    JSON_OBJECT(json, NULL);
    json_string(json, "name", event->name);
    json_bool(json, "isTime", !strcmp(event->unit, "ns"));
    json_bool(json, "isExact", event->is_exact);
    json_bool(json, "isSimulated", event->model);
    write_notes(page, event, earlier);
    write_samples(page, &page->after, event);
    if (earlier) {
        JSON_OBJECT(json, "baseline");
        write_samples(page, &page->before, earlier);
    }
    return write_line_costs(page, event);
}

static void write_tree(struct json *json, const struct call_tree *tree)
{
    json_open_array(json, "objects");
    ARRAY_EACH (object, &tree->objects) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", (*object)->name);
        json_bool(json, "isKernel", (*object)->in_kernel);
    }
    json_close_array(json);

    json_open_array(json, "functions");
    ARRAY_EACH (function, &tree->functions) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", function->name);
        if (function->short_name && strcmp(function->short_name, function->name) != 0)
            json_string(json, "shortName", function->short_name);
        json_unsigned(json, "object", function->object);
    }
    json_close_array(json);

    JSON_OBJECT(json, "nodes");
    WRITE_COLUMN(json, "function", &tree->nodes, row->function);
    WRITE_COLUMN(json, "parentDistance", &tree->nodes, row - tree->nodes.items - row->parent);
}

static void write_threads(struct json *json, const char *key, const struct profile *profile)
{
    JSON_ARRAY(json, key);
    ARRAY_EACH (thread, &profile->threads) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", thread->name);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
    }
}

static uint64_t end_of(const struct profile *profile)
{
    uint64_t end = profile->duration;
    ARRAY_EACH (event, &profile->events)
        ARRAY_EACH (point, &event->timeline)
            end = MAX(end, point->time);
    return end;
}

/* Slices are 1, 2 or 5 times a power of ten long, so that ranges have round ends. */
static void write_slices(struct page *page)
{
    uint64_t end =
        MAX(end_of(page->after.profile), end_of(page->before.profile ?: page->after.profile));
    page->slice_time = 1;
    for (int step = 0; end / page->slice_time >= MOST_SLICES; step++)
        page->slice_time = step % 3 == 1 ? page->slice_time * 5 / 2 : page->slice_time * 2;
    json_unsigned(&page->json, "sliceTime", page->slice_time);
    json_unsigned(&page->json, "sliceCount", end / page->slice_time + 1);
}

/* The page opens on the hottest of them. */
static void write_chosen_functions(struct page *page)
{
    const struct profile *profile = page->after.profile;
    JSON_ARRAY(&page->json, "chosenFunctions");
    for (size_t i = 0; page->report->function && i < profile->functions.count; i++)
        if (profile->functions.items[i].whole == i &&
            function_matches(page->report->function, &profile->functions.items[i]))
            json_unsigned(&page->json, NULL, page->after.functions.items[i]);
}

static int write_events(struct page *page)
{
    JSON_ARRAY(&page->json, "events");
    ARRAY_EACH (event, &page->after.profile->events)
        TRY(write_event(page, event));
    return 0;
}

static int write_data(struct page *page)
{
    const struct profile *profile = page->after.profile;
    struct json *json = &page->json;
    JSON_OBJECT(json, NULL);
    json_string(json, "title",
                profile->command && *profile->command ? profile->command : "Profile");
    json_bool(json, "holdsSource", page->report->holds_source);
    json_bool(json, "hasFullNames", page->report->has_full_names);
    write_chosen_functions(page);
    write_slices(page);
    write_threads(json, "threads", profile);
    if (page->before.profile) {
        json_string(json, "baselineName", page->report->baseline_name);
        write_threads(json, "baselineThreads", page->before.profile);
    }
    write_tree(json, &page->tree);
    TRY(write_events(page));
    TRY(page_lines_write_files(&page->lines, json, page->report->holds_source));
    JSON_OBJECT(json, "lines");
    WRITE_COLUMN(json, "function", &page->lines.lines, row->function);
    WRITE_COLUMN(json, "file", &page->lines.lines, row->line ? row->file : 0);
    WRITE_COLUMN(json, "line", &page->lines.lines, row->line);
    return 0;
}

static int add_side(struct call_tree *tree, struct side *side)
{
    return side->profile ? call_tree_add(tree, side->profile, &side->functions, &side->leaves) : 0;
}

int render_html(const struct report *report, tly_error *error)
{
    if (!report->profile->events.count)
        return FAIL(error, ENODATA, "the recording has no events to draw");
    if (report->function)
        TRY(report_check_function(report->profile, report->function, error));
    AUTO(page_free)
    struct page page = {{report->out}, report, {report->profile}, {report->baseline}};
    page.lines = (struct page_lines){report->profile, &page.after.functions};
    if (add_side(&page.tree, &page.after) < 0 || add_side(&page.tree, &page.before) < 0 ||
        call_tree_order(&page.tree, &page.after.leaves, &page.before.leaves) < 0 ||
        page_lines_start(&page.lines) < 0)
        return FAIL_MEMORY(error);

    const char *start = (const char *)page_template;
    const char *marker = strstr(start, data_marker);
    fwrite(start, 1, marker - start, report->out);
    if (write_data(&page) < 0)
        return FAIL_MEMORY(error);
    fputs(marker + strlen(data_marker), report->out);
    return 0;
}
