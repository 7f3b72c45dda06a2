/* Writes the data that page/recording.js reads into the page. */
#include "render/page/html.h"

#include "base/scope.h"
#include "base/text.h"
#include "profile/notes.h"
#include "render/format/json.h"
#include "render/report/call_tree.h"

#include <string.h>

static const unsigned char page_template[] = {
#include <page.inc>
};
static const char data_marker[] = "{{data}}";

enum {
    MOST_SLICES = 4000,
    DIGIT_BASE = 32
};

struct page {
    struct json json;
    const struct profile *profile, *baseline;
    struct call_tree tree;
    number_list leaves, baseline_leaves;
    number_list functions, baseline_functions; /* the tree's numbers for them */
    uint64_t slice_time;                       /* ns */
};

static void page_free(struct page *page)
{
    call_tree_free(&page->tree);
    array_free(&page->leaves);
    array_free(&page->functions);
    array_free(&page->baseline_functions);
    array_free(&page->baseline_leaves);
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
static void write_merged(struct json *json, const struct profile *profile,
                         const struct profile_event *event, const number_list *functions)
{
    JSON_OBJECT(json, "merged");
    json_unsigned(json, "from", functions->items[profile->merged_function]);
    WRITE_COLUMN(json, "function", &event->merged, functions->items[row->callee]);
    WRITE_COLUMN(json, "thread", &event->merged, row->thread);
    WRITE_COLUMN(json, "self", &event->merged, row->self.period);
    WRITE_COLUMN(json, "total", &event->merged, row->total.period);
    WRITE_COLUMN(json, "calls", &event->merged, row->calls);
}

static void write_entries(struct page *page, const char *key, const struct profile_event *event,
                          bool is_baseline)
{
    struct json *json = &page->json;
    const number_list *leaves = is_baseline ? &page->baseline_leaves : &page->leaves;
    JSON_OBJECT(json, key);
    WRITE_COLUMN(json, "node", &event->entries, leaves->items[row->stack]);
    WRITE_COLUMN(json, "thread", &event->entries, row->thread);
    WRITE_COLUMN(json, "samples", &event->entries, row->weight.samples);
    WRITE_COLUMN(json, "period", &event->entries, row->weight.period);
    if (event->has_calls)
        WRITE_COLUMN(json, "calls", &event->entries, row->calls);
    if (event->merged.count)
        write_merged(json, is_baseline ? page->baseline : page->profile, event,
                     is_baseline ? &page->baseline_functions : &page->functions);
}

static void write_points(struct page *page, const struct profile_event *event)
{
    struct json *json = &page->json;
    const struct profile_entry *entries = event->entries.items;
    /* The times in an exact profile only put its records in order. */
    __auto_type points = event->timeline;
    points.count = event->is_exact || !page->profile->duration ? 0 : points.count;
    json_bool(json, "isThinned", event->timeline.count < event->total.samples);
    JSON_OBJECT(json, "points");
    WRITE_COLUMN(json, "node", &points, page->leaves.items[entries[row->entry].stack]);
    WRITE_COLUMN(json, "thread", &points, entries[row->entry].thread);
    WRITE_COLUMN(json, "slice", &points, row->time / page->slice_time);
    WRITE_COLUMN(json, "samples", &points, row->weight.samples);
    WRITE_COLUMN(json, "period", &points, row->weight.period);
}

static void write_baseline_note(void *json, const char *sentence)
{
    json_append_string(json, FORMATTED("In the baseline: %s", sentence));
}

static void write_event(struct page *page, const struct profile_event *event)
{
    struct json *json = &page->json;
    const struct profile_event *before = profile_event_named(page->baseline, event->name);
    JSON_OBJECT(json, NULL);
    json_string(json, "name", event->name);
    json_bool(json, "isTime", !strcmp(event->unit, "ns"));
    json_bool(json, "hasStacks", event->has_stacks);
    json_bool(json, "hasCalls", event->has_calls);
    json_bool(json, "isExact", event->is_exact);
    json_bool(json, "isSimulated", event->model);

    json_open_array(json, "notes");
    notes_visit(page->profile, event, json_append_string, json);
    if (!event->has_stacks)
        json_append_string(json, "No callers were recorded, so the flame graph has one level.");
    notes_visit(page->baseline, before, write_baseline_note, json);
    if (page->baseline && !before)
        json_append_string(json, "The baseline has no event of this name.");
    json_close_array(json);

    write_entries(page, "entries", event, false);
    write_points(page, event);
    if (before)
        write_entries(page, "baseline", before, true);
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
        json_unsigned(json, "object", function->object);
    }
    json_close_array(json);

    JSON_OBJECT(json, "nodes");
    WRITE_COLUMN(json, "function", &tree->nodes, row->function);
    WRITE_COLUMN(json, "parentDistance", &tree->nodes, row - tree->nodes.items - row->parent);
}

static void write_threads(struct json *json, const struct profile *profile)
{
    JSON_ARRAY(json, "threads");
    ARRAY_EACH (thread, &profile->threads) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", thread->name);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
    }
}

/* Slices are 1, 2 or 5 times a power of ten long, so that ranges have round ends. */
static void write_slices(struct page *page)
{
    uint64_t end = page->profile->duration;
    ARRAY_EACH (event, &page->profile->events)
        ARRAY_EACH (point, &event->timeline)
            end = MAX(end, point->time);
    page->slice_time = 1;
    for (int step = 0; end / page->slice_time >= MOST_SLICES; step++)
        page->slice_time = step % 3 == 1 ? page->slice_time * 5 / 2 : page->slice_time * 2;
    json_unsigned(&page->json, "sliceTime", page->slice_time);
    json_unsigned(&page->json, "sliceCount", end / page->slice_time + 1);
}

static void write_data(struct page *page)
{
    const struct profile *profile = page->profile;
    struct json *json = &page->json;
    JSON_OBJECT(json, NULL);
    json_string(json, "title",
                profile->command && *profile->command ? profile->command : "Profile");
    write_slices(page);
    write_threads(json, profile);
    write_tree(json, &page->tree);
    JSON_ARRAY(json, "events");
    ARRAY_EACH (event, &profile->events)
        write_event(page, event);
}

int render_html(FILE *out, const struct profile *profile, const struct profile *baseline,
                tly_error *error)
{
    if (!profile->events.count)
        return FAIL(error, ENODATA, "the recording has no events to draw");
    AUTO(page_free) struct page page = {.json = {out}, .profile = profile, .baseline = baseline};
    if (call_tree_add(&page.tree, profile, &page.functions, &page.leaves) < 0 ||
        (baseline && call_tree_add(&page.tree, baseline, &page.baseline_functions,
                                   &page.baseline_leaves) < 0) ||
        call_tree_order(&page.tree, &page.leaves, &page.baseline_leaves) < 0)
        return FAIL_MEMORY(error);

    const char *start = (const char *)page_template;
    const char *marker = strstr(start, data_marker);
    fwrite(start, 1, marker - start, out);
    write_data(&page);
    fputs(marker + strlen(data_marker), out);
    return 0;
}
