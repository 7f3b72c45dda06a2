#include "render/annotate/listing.h"

#include "base/scope.h"
#include "base/text_table.h"
#include "render/annotate/disassembler.h"
#include "render/annotate/source_files.h"

#include <inttypes.h>
#include <string.h>

enum {
    CONTEXT_LINES = 5,  /* shown around each source line that has samples */
    CONTEXT_BYTES = 48, /* of code around each sampled instruction */
    LONGEST_WHOLE_CODE = 1024,
    LINE_WIDTH = 6,
    ADDRESS_WIDTH = 8
};

struct writer {
    FILE *out;
    const struct listing *listing;
    struct object *object; /* or NULL */
    struct weight sum;
    struct text_table table; /* of source lines, and later of instructions */
    struct source_files *sources;
    struct source_frame shown; /* the source line of the instruction before */
};

static double percent(struct weight part, struct weight whole)
{
    return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

static struct short_text amount(const struct profile_event *event, struct weight weight)
{
    return text_grouped(event->is_exact ? weight.period : weight.samples);
}

static void write_titles(struct writer *writer, int label_width, const char *label,
                         const char *text)
{
    writer->table = (struct text_table){writer->out, {{0, 7}, {1, 13}, {2, label_width}, {2}}};
    putc('\n', writer->out);
    TABLE_ROW(&writer->table, "Share", writer->listing->event->is_exact ? "Count" : "Samples",
              label, text);
}

/* `label` is a line number or an address. */
static void write_row(const struct writer *writer, struct weight weight, const char *label,
                      const char *text)
{
    if (weight.samples || weight.period)
        TABLE_ROW(&writer->table, FORMATTED("%.1f%%", percent(weight, writer->sum)),
                  amount(writer->listing->event, weight).text, label, text);
    else
        TABLE_ROW(&writer->table, "", "", label, text);
}

static int by_place_and_callee(const void *first, const void *second)
{
    const struct listed_call *a = first, *b = second;
    return ORDER_OF(a->address, b->address) ?: strcmp(a->callee, b->callee);
}

/* Writes the sorted calls from `*next` that come before `end`, an address or a line's number. They
 * have no share, since their cost is not the function's own. */
static void write_calls(const struct writer *writer, const call_list *calls, size_t *next,
                        uint64_t end)
{
    const struct profile_event *event = writer->listing->event;
    while (*next < calls->count && calls->items[*next].address < end) {
        struct listed_call sum = calls->items[(*next)++];
        for (; *next < calls->count && !by_place_and_callee(&sum, &calls->items[*next]); ++*next) {
            sum.count += calls->items[*next].count;
            weight_add(&sum.weight, calls->items[*next].weight);
        }
        TABLE_ROW(&writer->table, "", amount(event, sum.weight).text, "->",
                  FORMATTED("%s call%s of %s (%.1f%% of %s)", text_grouped(sum.count).text,
                            sum.count == 1 ? "" : "s", sum.callee,
                            percent(sum.weight, event->total), event->name));
    }
}

static void write_title(const struct writer *writer)
{
    const struct listing *listing = writer->listing;
    bool is_cold = listing->extent.symbol && symbol_cold_suffix(listing->extent.symbol);
    text_print(writer->out, "%s%s%s%s in %s: %.1f%% of %s (%s %s)\n", listing->inlined ?: "",
               listing->inlined ? ", as inlined into " : "", listing->name,
               is_cold && !symbol_cold_suffix(listing->name) ? " (cold part)" : "",
               listing->object->name, percent(writer->sum, listing->event->total),
               listing->event->name, amount(listing->event, writer->sum).text,
               listing->event->model      ? "simulated"
               : listing->event->is_exact ? "counted"
                                          : "sampled");
}

/* The line of the function's own source: inlined code counts at the line that called it. */
static struct source_frame own_line(const struct writer *writer, uint64_t address)
{
    struct source_frame host = {0};
    if (writer->object)
        object_source_frames(writer->object, address, &host, 1);
    return host;
}

static bool is_in_file(struct source_frame frame, const char *path)
{
    return frame.file && frame.line && !strcmp(frame.file, path);
}

static int by_address(const void *first, const void *second)
{
    const struct listed_hit *a = first, *b = second;
    return ORDER_OF(a->address, b->address);
}

/* `lines` are hits whose address is a line's number. They are in order, and may repeat. */
static void write_source_lines(const struct writer *writer, const struct source_file *file,
                               const hit_list *lines, const call_list *calls)
{
    uint64_t shown = 0;
    size_t next_call = 0;
    for (size_t next = 0; next < lines->count;) {
        uint64_t hot = lines->items[next].address;
        uint64_t context = hot <= file->lines.count ? CONTEXT_LINES : 0;
        uint64_t first = MAX(shown + 1, hot - MIN(hot, context));
        if (shown && first > shown + 1)
            TABLE_ROW(&writer->table, "", "", "...");
        shown = MAX(hot, MIN(hot + context, file->lines.count));
        for (uint64_t line = first; line <= shown; line++) {
            struct weight weight = {0};
            for (; next < lines->count && lines->items[next].address == line; next++) {
                weight_add(&weight, lines->items[next].weight);
                shown = MAX(shown, MIN(line + context, file->lines.count));
            }
            write_row(writer, weight, FORMATTED("%" PRIu64, line),
                      source_file_line(file, line).text);
            write_calls(writer, calls, &next_call, line + 1);
        }
    }
}

static int write_source(struct writer *writer)
{
    const struct listing *listing = writer->listing;
    const char *path = own_line(writer, listing->extent.address).file;
    if (!path) {
        text_print(writer->out, "No source lines: %s has no debug information for it.\n",
                   listing->object->name);
        return 0;
    }
    AUTO(array_free) hit_list lines = {0};
    struct weight elsewhere = {0};
    ARRAY_EACH (hit, listing->hits) {
        struct source_frame frame = own_line(writer, hit->address);
        if (!is_in_file(frame, path))
            weight_add(&elsewhere, hit->weight);
        else if (!ARRAY_PUSH(&lines, (struct listed_hit){frame.line, hit->weight}))
            return -ENOMEM;
    }
    AUTO(array_free) call_list calls = {0};
    ARRAY_EACH (call, listing->calls) {
        struct source_frame frame = own_line(writer, call->address);
        if (is_in_file(frame, path) &&
            (!ARRAY_PUSH(&lines, (struct listed_hit){frame.line}) ||
             !ARRAY_PUSH(&calls, (struct listed_call){frame.line, call->callee, call->count,
                                                      call->weight})))
            return -ENOMEM;
    }
    ARRAY_SORT(&lines, by_address);
    ARRAY_SORT(&calls, by_place_and_callee);
    const struct source_file *file =
        source_files_get(writer->sources, path, object_owner(writer->object));
    if (!file)
        return -ENOMEM;

    struct long_text warning = source_file_warning(file, path, writer->object);
    if (*warning.text)
        text_print(writer->out, "%s\n", warning.text);
    write_titles(writer, LINE_WIDTH, "Line", path);
    write_source_lines(writer, file, &lines, &calls);
    if (elsewhere.period)
        write_row(writer, elsewhere, "", "(at no line of this file)");
    return 0;
}

/* Writes the row of an instruction, after its source line if that differs from the last one's. */
static void write_instruction(struct writer *writer, uint64_t address, struct weight weight,
                              const char *text)
{
    struct source_frame frame;
    if (writer->object && object_source_line(writer->object, address, &frame) && frame.file &&
        frame.line &&
        !(frame.line == writer->shown.line && is_in_file(writer->shown, frame.file))) {
        writer->shown = frame;
        const struct source_file *file =
            source_files_get(writer->sources, frame.file, object_owner(writer->object));
        TABLE_ROW(&writer->table, "", "", NULL,
                  FORMATTED("; %s:%u  %s", basename(frame.file), frame.line,
                            source_file_line(file, frame.line).text));
    }
    write_row(writer, weight, FORMATTED("%" PRIx64, address), text);
}

static void write_addresses(struct writer *writer, const char *why)
{
    text_print(writer->out, "Only the sampled addresses are shown: %s.\n", why);
    write_titles(writer, ADDRESS_WIDTH, "Address", NULL);
    size_t next_call = 0;
    ARRAY_EACH (hit, writer->listing->hits) {
        write_instruction(writer, hit->address, hit->weight, NULL);
        write_calls(writer, writer->listing->calls, &next_call, hit->address + 1);
    }
}

/* The function that a call or a jump leaves for, or NULL. */
static const char *destination(const struct writer *writer, uint64_t target)
{
    struct object_function extent = writer->listing->extent;
    if (!target || target - extent.address < extent.size)
        return NULL;
    ssize_t number = object_find_function(writer->object, target);
    return number < 0 ? NULL : object_function_name(writer->object, number);
}

/* `next` is the first of the hits that is not before the address. */
static bool is_near_hit(const hit_list *hits, size_t next, uint64_t address)
{
    return (next < hits->count && hits->items[next].address - address <= CONTEXT_BYTES) ||
           (next && address - hits->items[next - 1].address <= CONTEXT_BYTES);
}

static void write_gap(struct writer *writer, size_t instructions)
{
    if (!instructions)
        return;
    TABLE_ROW(&writer->table, "", "", "...",
              FORMATTED("%s with no samples; --all shows them", text_grouped(instructions).text));
    writer->shown = (struct source_frame){0};
}

static void write_instructions(struct writer *writer, const struct disassembler *disassembler,
                               const uint8_t *code, size_t size)
{
    const hit_list *hits = writer->listing->hits;
    const call_list *calls = writer->listing->calls;
    write_titles(writer, ADDRESS_WIDTH, "Address", "Instruction");
    bool is_whole = writer->listing->is_whole || size <= LONGEST_WHOLE_CODE;
    size_t skipped = 0;
    for (size_t offset = 0, next = 0, next_call = 0; offset < size;) {
        uint64_t address = writer->listing->extent.address + offset;
        struct instruction instruction =
            disassemble(disassembler, code + offset, size - offset, address);
        offset += instruction.size;
        bool is_call = next_call < calls->count && calls->items[next_call].address <= address;
        if (!is_whole && !is_call && !is_near_hit(hits, next, address)) {
            skipped++;
            continue;
        }
        write_gap(writer, EXCHANGE(skipped, 0));
        struct weight weight = {0};
        while (next < hits->count && hits->items[next].address < address + instruction.size)
            weight_add(&weight, hits->items[next++].weight);

        const char *name = destination(writer, instruction.target);
        write_instruction(writer, address, weight,
                          FORMATTED(name ? "%s <%s>" : "%s", instruction.text, name));
        write_calls(writer, calls, &next_call, address + instruction.size);
    }
    write_gap(writer, skipped);
}

static void write_code(struct writer *writer)
{
    const struct listing *listing = writer->listing;
    size_t size = 0;
    const uint8_t *code =
        listing->extent.size ? object_bytes(writer->object, listing->extent.address, &size) : NULL;
    AUTO(disassembler_close) struct disassembler disassembler = {0};
    tly_error error;
    if (!code)
        write_addresses(writer, listing->object->problem ?: "the code that ran is not at hand");
    else if (disassembler_open(&disassembler, object_machine(writer->object), &error) < 0)
        write_addresses(writer, error.message);
    else
        write_instructions(writer, &disassembler, code, MIN(size, listing->extent.size));
}

int listing_write(FILE *out, const struct listing *listing)
{
    AUTO(source_files_free) struct source_files sources = {0};
    struct writer writer = {out, listing, listing->object->object, .sources = &sources};
    ARRAY_EACH (hit, listing->hits)
        weight_add(&writer.sum, hit->weight);
    ARRAY_SORT(listing->calls, by_place_and_callee);
    write_title(&writer);
    TRY(write_source(&writer));
    write_code(&writer);
    return 0;
}
