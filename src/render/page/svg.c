#include "render/page/svg.h"

#include "base/scope.h"
#include "profile/notes.h"
#include "render/report/parts.h"

#include <math.h>
#include <string.h>

/* Lengths are in pixels, or in tenths of one where they say so. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW_HEIGHT = 18,
    TEXT_DROP = 13,
    LETTER_TENTHS = 73,
    GRAPH_TENTHS = 10 * (WIDTH - 2 * MARGIN),
    LINE_LETTERS = GRAPH_TENTHS / LETTER_TENTHS,
    NARROWEST_TENTHS = 5,
    MOST_ROWS = 200
};

struct box {
    uint32_t node, depth;
    uint64_t total, before;
    uint64_t filled; /* up to where its callees reach so far, in the event's unit */
};

struct picture {
    FILE *out;
    const struct profile_event *event, *earlier;
    struct call_tree tree;
    struct box *boxes;         /* by node */
    ARRAY(struct box *) shown; /* callers first, and then the widest */
    struct intern captions;    /* the lines above the graph */
    struct map object_ranks;   /* from 1, in the order that they are shown */
    uint64_t largest_change;
    bool lacks_memory;
};

static void picture_free(struct picture *picture)
{
    call_tree_free(&picture->tree);
    free(picture->boxes);
    array_free(&picture->shown);
    intern_free(&picture->captions);
    map_free(&picture->object_ranks);
}

/* XML has no way to write control characters, or U+FFFE and U+FFFF. */
static void write_escaped(FILE *out, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        size_t length = text_character_length(text);
        if (!length || (unsigned char)*text < ' ' || text_starts_with(text, "\xef\xbf\xbe") ||
            text_starts_with(text, "\xef\xbf\xbf"))
            putc('?', out);
        else if (strchr("<>&", *text))
            fprintf(out, "&#%d;", *text);
        else
            fwrite(text, 1, length, out);
        text += length ?: 1;
    }
}

static void write_label(FILE *out, int tenths, size_t row, const char *text, int letters)
{
    bool is_cut = text[text_fit(text, letters).size];
    fprintf(out, "<text x=\"%d\" y=\"%zu\">", tenths / 10, MARGIN + row * ROW_HEIGHT + TEXT_DROP);
    write_escaped(out, text, text_fit(text, letters - is_cut).size);
    fputs(is_cut ? "&#8230;</text>" : "</text>", out);
}

/* Where a C++ or Rust name is too long, its end says most. A closure stays with its function. */
static const char *fitting_end(const char *name, int letters)
{
    int depth = 0;
    for (const char *at = name; *at && name[text_fit(name, letters).size]; at++) {
        depth += !!strchr("<(", *at) - !!strchr(">)", *at);
        if (!depth && text_starts_with(at, "::") && !strchr("{<", at[2]))
            name = at + strlen("::");
    }
    return name;
}

static uint64_t change_of(const struct box *box)
{
    return MAX(box->total, box->before) - MIN(box->total, box->before);
}

static void write_colour(const struct picture *picture, const struct box *box)
{
    uint32_t function = picture->tree.nodes.items[box->node].function;
    int rgb[] = {231, 229, 224};
    if (picture->earlier) {
        static const int more[] = {240, 110, 105}, less[] = {105, 155, 240};
        double strength = sqrt((double)change_of(box) / MAX(picture->largest_change, 1));
        for (size_t i = 0; i < LENGTH_OF(rgb); i++)
            rgb[i] += strength * ((box->total > box->before ? more : less)[i] - rgb[i]);
    } else if (box->node) {
        static const int kernel[] = {150, 192, 238};
        static const int others[][3] = {
            {240, 184, 146}, {238, 216, 146}, {170, 215, 186}, {240, 160, 172}, {170, 215, 214}};
        uint32_t object = picture->tree.functions.items[function].object;
        const int *base =
            picture->tree.objects.items[object]->in_kernel
                ? kernel
                : others[(*map_find(&picture->object_ranks, object) - 1) % LENGTH_OF(others)];
        for (size_t i = 0; i < LENGTH_OF(rgb); i++)
            rgb[i] = base[i] + (int)(function * 5 % 9) * 2 - 8;
    }
    fprintf(picture->out, "#%02x%02x%02x", rgb[0], rgb[1], rgb[2]);
}

static int tenths_of(const struct picture *picture, uint64_t amount)
{
    return (int)((double)amount / MAX(picture->boxes->total, 1) * GRAPH_TENTHS);
}

static struct long_text figures_of(const struct picture *picture, const struct box *box)
{
    struct long_text amount = amount_text(picture->event, box->total);
    if (!picture->earlier)
        return text_format("%s, %s", amount.text,
                           share_text(box->total, picture->boxes->total).text);
    return text_format("%s, %s%s", amount.text, box->total < box->before ? "-" : "+",
                       amount_text(picture->event, change_of(box)).text);
}

static void write_box(const struct picture *picture, struct box *box)
{
    FILE *out = picture->out;
    struct call_node node = picture->tree.nodes.items[box->node];
    const char *name = box->node ? picture->tree.functions.items[node.function].name : "all";
    if (box->node) {
        box->filled = picture->boxes[node.parent].filled;
        picture->boxes[node.parent].filled += box->total;
    }
    int left = 10 * MARGIN + tenths_of(picture, box->filled);
    int width = tenths_of(picture, box->total), drawn = width > 30 ? width - 10 : width;
    size_t row = picture->captions.by_number.count + box->depth;
    struct long_text figures = figures_of(picture, box);
    fputs("<g><title>", out);
    write_escaped(out, name, strlen(name));
    fprintf(out, " (%s)</title><rect x=\"%d.%d\" y=\"%zu\" width=\"%d.%d\" height=\"%d\" fill=\"",
            figures.text, left / 10, left % 10, MARGIN + row * ROW_HEIGHT, drawn / 10, drawn % 10,
            ROW_HEIGHT - 1);
    write_colour(picture, box);
    fputs("\"/>", out);
    int letters = (width - 60) / LETTER_TENTHS;
    if (letters >= 3)
        write_label(out, left + 30, row,
                    strlen(name) + strlen(figures.text) + 3 <= (size_t)letters
                        ? FORMATTED("%s (%s)", name, figures.text)
                        : fitting_end(name, letters),
                    letters);
    fputs("</g>\n", out);
}

static void add_caption(void *context, const char *sentence)
{
    struct picture *picture = context;
    picture->lacks_memory |= !intern_string(&picture->captions, sentence);
}

static void add_baseline_caption(void *picture, const char *sentence)
{
    add_caption(picture, FORMATTED("In the baseline: %s", sentence));
}

static void add_captions(struct picture *picture, const struct report *report)
{
    const struct profile_event *event = picture->event;
    const char *command = report->profile->command ?: "";
    add_caption(picture, FORMATTED("%s%s%s", event->name, *command ? ": " : "", command));
    if (picture->earlier)
        add_caption(picture, FORMATTED("Red frames cost more than in %s, and blue ones less.",
                                       report->baseline_name));
    notes_visit(report->profile, event, add_caption, picture);
    notes_visit(report->baseline, picture->earlier, add_baseline_caption, picture);
    if (!event->has_stacks)
        add_caption(picture, "No callers were recorded, so the flame graph has one level.");
}

static int weigh(struct picture *picture, const struct report *report)
{
    AUTO(array_free) number_list functions = {0}, leaves = {0};
    AUTO(array_free) number_list earlier_functions = {0}, earlier_leaves = {0};
    TRY(call_tree_add(&picture->tree, report->profile, &functions, &leaves));
    if (picture->earlier)
        TRY(call_tree_add(&picture->tree, report->baseline, &earlier_functions, &earlier_leaves));
    struct box *boxes = picture->boxes = calloc(picture->tree.nodes.count, sizeof *boxes);
    if (!boxes)
        return -ENOMEM;
    ARRAY_EACH (entry, &picture->event->entries)
        boxes[leaves.items[entry->stack]].total += entry->weight.period;
    if (picture->earlier)
        ARRAY_EACH (entry, &picture->earlier->entries)
            boxes[earlier_leaves.items[entry->stack]].before += entry->weight.period;
    for (size_t node = picture->tree.nodes.count - 1; node; node--) {
        boxes[picture->tree.nodes.items[node].parent].total += boxes[node].total;
        boxes[picture->tree.nodes.items[node].parent].before += boxes[node].before;
    }
    return 0;
}

static int by_depth_and_width(const void *left, const void *right)
{
    const struct box *const *a = left, *const *b = right;
    return ORDER_OF((*a)->depth, (*b)->depth)
               ?: ORDER_OF((*b)->total, (*a)->total) ?: ORDER_OF(*a, *b);
}

static int choose_boxes(struct picture *picture)
{
    for (size_t node = 0; node < picture->tree.nodes.count; node++) {
        struct box *box = &picture->boxes[node];
        box->node = node;
        box->depth = node ? picture->boxes[picture->tree.nodes.items[node].parent].depth + 1 : 0;
        if (node && tenths_of(picture, box->total) < NARROWEST_TENTHS)
            continue;
        if (box->depth == MOST_ROWS)
            add_caption(picture, FORMATTED("Only the first %d levels are drawn.", MOST_ROWS));
        if (box->depth < MOST_ROWS && !ARRAY_PUSH(&picture->shown, box))
            return -ENOMEM;
        picture->largest_change = MAX(picture->largest_change, change_of(box));
    }
    ARRAY_SORT(&picture->shown, by_depth_and_width);
    uint64_t ranked = 0;
    for (size_t i = 1; i < picture->shown.count; i++) {
        uint32_t function = picture->tree.nodes.items[picture->shown.items[i]->node].function;
        uint64_t *rank =
            map_upsert(&picture->object_ranks, picture->tree.functions.items[function].object);
        if (!rank)
            return -ENOMEM;
        *rank = *rank ?: ++ranked;
    }
    return picture->lacks_memory ? -ENOMEM : 0;
}

int render_svg(const struct report *report, tly_error *error)
{
    if (!report->profile->events.count)
        return FAIL(error, ENODATA, "the recording has no events to draw");
    const struct profile_event *event = report->profile->events.items;
    AUTO(picture_free) struct picture picture = {report->out, event, baseline_event(report, event)};
    TRY(report_check_first_event(report, error));
    if (picture.earlier && picture.earlier->has_stacks != event->has_stacks)
        return FAIL(error, ENODATA,
                    "only one recording has stacks; compare their functions as text or html");
    add_captions(&picture, report);
    if (weigh(&picture, report) < 0 || choose_boxes(&picture) < 0)
        return FAIL_MEMORY(error);

    size_t captions = picture.captions.by_number.count;
    size_t height =
        (size_t)2 * MARGIN +
        (captions + picture.shown.items[picture.shown.count - 1]->depth + 1) * ROW_HEIGHT;
    fprintf(report->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"12\" fill=\"#1f1e1c\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    for (size_t i = 0; i < captions; i++)
        write_label(report->out, 10 * MARGIN, i, picture.captions.by_number.items[i].bytes,
                    LINE_LETTERS);
    ARRAY_EACH (box, &picture.shown)
        write_box(&picture, *box);
    fputs("</svg>\n", report->out);
    return 0;
}
