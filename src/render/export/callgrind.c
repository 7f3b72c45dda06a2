#include "render/export/callgrind.h"

#include "base/scope.h"
#include "base/text.h"
#include "profile/notes.h"
#include "render/export/line_costs.h"

#include <inttypes.h>
#include <string.h>

#define UNKNOWN "???"

/* Each has numbers of its own for compressed names. */
enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KINDS
};

struct writer {
    FILE *out;
    const struct callgrind_part *part;
    struct line_costs costs;
    struct intern names[NAME_KINDS];
    bool is_out_of_memory;
};

static void writer_free(struct writer *writer)
{
    line_costs_free(&writer->costs);
    for (int kind = 0; kind < NAME_KINDS; kind++)
        intern_free(&writer->names[kind]);
}

void callgrind_prepare(struct profile_options *options)
{
    options->inlining = INLINE_NEVER;
    options->instructions = options->sites_sum_to_totals = true;
}

static void write_text(FILE *out, const char *key, const char *text)
{
    fputs(key, out);
    text_write_printable(out, text);
    fputc('\n', out);
}

/* A name that looks like a compressed one is always given a number of its own. */
static void write_name(struct writer *writer, const char *key, enum name_kind kind,
                       const char *name)
{
    name = name && name[strspn(name, WHITE_SPACE)] ? name + strspn(name, WHITE_SPACE) : UNKNOWN;
    if (!writer->part->compresses_names && !(*name == '(' && strspn(name + 1, DIGITS))) {
        write_text(writer->out, key, name);
        return;
    }
    size_t known = writer->names[kind].by_number.count;
    ssize_t number = intern_bytes(&writer->names[kind], name, strlen(name));
    writer->is_out_of_memory |= number < 0;
    fprintf(writer->out, "%s(%zd)", key, number + 1);
    write_text(writer->out, (size_t)number == known ? " " : "",
               (size_t)number == known ? name : "");
}

static bool is_same_name(const char *a, const char *b)
{
    return !strcmp(a ?: "", b ?: "");
}

static void write_position(const struct writer *writer, struct source_place place)
{
    if (writer->costs.has_addresses)
        fprintf(writer->out, "0x%" PRIx64 " ", place.address);
    fprintf(writer->out, "%" PRIu64, place.line);
}

static void write_costs(const struct writer *writer, const struct line_cost *row)
{
    write_position(writer, row->place);
    for (size_t i = 0; i < writer->part->event_count; i++)
        fprintf(writer->out, " %" PRIu64, writer->costs.costs.items[row->first_cost + i]);
    fputc('\n', writer->out);
}

static void write_totals(const struct writer *writer, const char *key)
{
    fputs(key, writer->out);
    for (size_t i = 0; i < writer->part->event_count; i++) {
        const struct profile_event *event = writer->part->events[i];
        fprintf(writer->out, " %" PRIu64, event ? event->total.period : 0);
    }
    fputc('\n', writer->out);
}

static void write_descriptions(const struct writer *writer)
{
    for (const char *const *text = writer->part->descriptions; *text; text++)
        write_text(writer->out, "desc: ", *text);
}

static void write_event_names(const struct writer *writer)
{
    fputs("events:", writer->out);
    for (size_t i = 0; i < writer->part->event_count; i++)
        fprintf(writer->out, " %s", writer->part->event_names[i]);
    fputc('\n', writer->out);
}

static void write_header(const struct writer *writer)
{
    const struct callgrind_part *part = writer->part;
    FILE *out = writer->out;
    if (!part->follows_another) {
        fputs("# callgrind format\nversion: 1\ncreator: tallyho-" TLY_VERSION "\n", out);
        if (part->pid)
            fprintf(out, "pid: %d\n", part->pid);
        write_text(out, "cmd:  ", part->command);
    }
    if (part->number)
        fprintf(out, "%spart: %d\n", part->follows_another ? "\n" : "", part->number);
    if (part->thread)
        fprintf(out, "thread: %d\n", part->thread);
    fputc('\n', out);
    write_descriptions(writer);
    fprintf(out, "\npositions:%s line\n", part->has_addresses ? " instr" : "");
    write_event_names(writer);
    write_totals(writer, "summary:");
}

static const struct profile_function *function_at(const struct writer *writer, uint32_t number)
{
    return &writer->costs.profile->functions.items[number];
}

static void write_object(struct writer *writer, const char *key, uint32_t function)
{
    write_name(writer, key, NAME_OBJECT, object_of(writer->costs.profile, function)->path);
}

/* callgrind_annotate shortens the path of a caller but not that of a callee, and would then list a
 * function twice if its own file were named. */
static void write_call(struct writer *writer, const struct line_cost *row)
{
    const char *file = writer->costs.entries[row->callee].file;
    if (function_at(writer, row->callee)->object != function_at(writer, row->function)->object)
        write_object(writer, "cob=", row->callee);
    if (!is_same_name(file, row->place.file))
        write_name(writer, "cfi=", NAME_FILE, file);
    write_name(writer, "cfn=", NAME_FUNCTION, function_at(writer, row->callee)->name);
    /* The call may have begun before the counting did. callgrind_annotate would take the cost of 0
     * calls for the caller's own. */
    fprintf(writer->out, "calls=%" PRIu64 " ", MAX(row->calls, 1));
    write_position(writer, writer->costs.entries[row->callee]);
    fputc('\n', writer->out);
}

/* Inlined code from other files comes first. */
static void write_rows(struct writer *writer, const struct line_cost *first,
                       const struct line_cost *end)
{
    const char *own_file = writer->costs.entries[first->function].file, *file = own_file;
    fputc('\n', writer->out);
    write_object(writer, "ob=", first->function);
    write_name(writer, "fl=", NAME_FILE, own_file);
    write_name(writer, "fn=", NAME_FUNCTION, function_at(writer, first->function)->name);
    for (int is_own = false; is_own <= true; is_own++)
        for (const struct line_cost *row = first; row < end; row++) {
            if (is_same_name(row->place.file, own_file) != is_own)
                continue;
            if (!is_same_name(row->place.file, file))
                write_name(writer, is_own ? "fe=" : "fi=", NAME_FILE, file = row->place.file);
            if (row->callee != NO_FUNCTION)
                write_call(writer, row);
            write_costs(writer, row);
        }
}

int render_callgrind_part(FILE *out, const struct profile *profile,
                          const struct callgrind_part *part, tly_error *error)
{
    AUTO(writer_free)
    struct writer writer = {
        out,
        part,
        {profile, part->events, part->event_count, part->has_lines, part->has_addresses, true}};
    if (line_costs_build(&writer.costs) < 0)
        return FAIL_MEMORY(error);
    write_header(&writer);
    const struct line_cost *rows = writer.costs.rows.items;
    for (size_t first = 0, end = 0; first < writer.costs.rows.count; first = end) {
        while (end < writer.costs.rows.count && rows[end].function == rows[first].function)
            end++;
        write_rows(&writer, rows + first, rows + end);
    }
    write_totals(&writer, "\ntotals:");
    return writer.is_out_of_memory ? FAIL_MEMORY(error) : 0;
}

int render_cachegrind(FILE *out, const struct profile *profile, const struct callgrind_part *part,
                      tly_error *error)
{
    AUTO(writer_free)
    struct writer writer = {out, part, {profile, part->events, part->event_count, true}};
    if (line_costs_build(&writer.costs) < 0)
        return FAIL_MEMORY(error);
    write_descriptions(&writer);
    write_text(out, "cmd: ", part->command);
    write_event_names(&writer);
    ARRAY_EACH (row, &writer.costs.rows) {
        if (row == writer.costs.rows.items || row->function != row[-1].function ||
            !is_same_name(row->place.file, row[-1].place.file)) {
            write_text(out, "fl=", row->place.file ?: UNKNOWN);
            write_text(out, "fn=", profile->functions.items[row->function].name);
        }
        write_costs(&writer, row);
    }
    write_totals(&writer, "summary:");
    return 0;
}

/* A whole recording */

struct recording_part {
    ARRAY(const char *) descriptions, event_names;
    ARRAY(const struct profile_event *) events;
    struct intern texts;
    bool is_out_of_memory;
};

static void recording_part_free(struct recording_part *part)
{
    array_free(&part->descriptions);
    array_free(&part->event_names);
    array_free(&part->events);
    intern_free(&part->texts);
}

static void describe(struct recording_part *part, const char *text)
{
    part->is_out_of_memory |= !text || !ARRAY_PUSH(&part->descriptions, text);
}

static void add_note(void *context, const char *sentence)
{
    struct recording_part *part = context;
    describe(part, intern_format(&part->texts, "Note: %s", sentence));
}

/* The format allows only letters, digits and underscores, with a letter first. */
static const char *column_name(struct recording_part *part, const char *event)
{
    struct long_text name = text_format("%s%.200s", strspn(event, LETTERS) ? "" : "e",
                                        strcmp(event, "instructions") ? event : "Ir");
    for (char *rest = name.text; *(rest += strspn(rest, LETTERS DIGITS "_"));)
        *rest = '_';
    return intern_find(&part->texts, name.text, strlen(name.text)) < 0
               ? intern_string(&part->texts, name.text)
               : intern_format(&part->texts, "%s_%zu", name.text, part->events.count + 1);
}

static void add_event(struct recording_part *part, const struct profile_event *event)
{
    const char *name = column_name(part, event->name);
    part->is_out_of_memory |=
        !name || !ARRAY_PUSH(&part->event_names, name) || !ARRAY_PUSH(&part->events, event);
    describe(part, intern_format(&part->texts, "%s: %s%s%s, %s", name ?: "", event->name,
                                 *event->unit ? " in " : "", event->unit,
                                 event->model      ? "simulated"
                                 : event->is_exact ? "not sampled"
                                                   : "sampled"));
    notes_visit(NULL, event, add_note, part);
}

int render_callgrind(FILE *out, const struct profile *profile, tly_error *error)
{
    if (!profile->events.count)
        return FAIL(error, ENODATA, "the recording has no events to write");
    AUTO(recording_part_free) struct recording_part whole = {0};
    ARRAY_EACH (event, &profile->events)
        add_event(&whole, event);
    if (profile->events.items->has_stacks && !profile->events.items->has_calls)
        add_note(&whole, "Calls were not counted, so a call's count is its number of samples.");
    notes_visit(profile, NULL, add_note, &whole);
    if (whole.is_out_of_memory || !ARRAY_PUSH(&whole.descriptions, NULL))
        return FAIL_MEMORY(error);
    const struct callgrind_part part = {*(profile->command ?: "") ? profile->command : UNKNOWN,
                                        profile->threads.count ? profile->threads.items->pid : 0,
                                        .descriptions = whole.descriptions.items,
                                        whole.events.count,
                                        whole.event_names.items,
                                        whole.events.items,
                                        .has_lines = true,
                                        .compresses_names = true};
    return render_callgrind_part(out, profile, &part, error);
}
