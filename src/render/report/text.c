#include "base/scope.h"
#include "os/clock.h"
#include "profile/notes.h"
#include "render/report/parts.h"

#include <string.h>

enum {
    SCREEN_ROWS = 16, /* with the headings, a terminal of 24 lines */
    LEAST_ROWS = 5,
    COMMAND_START = 52 /* the column where a process's command line begins */
};

struct long_text share_text(uint64_t part, uint64_t whole)
{
    return whole ? text_format("%.2f%%", 100.0 * part / whole) : text_format("-");
}

struct long_text amount_text(const struct profile_event *event, uint64_t amount)
{
    if (strcmp(event->unit, "ns") != 0)
        return text_format("%s", text_grouped(amount).text);
    return amount >= NS_PER_SECOND ? text_format("%.3f s", (double)amount / NS_PER_SECOND)
                                   : text_format("%.2f ms", (double)amount / NS_PER_MS);
}

void write_rest(const struct report *report, size_t count)
{
    if (count > report->rows)
        fprintf(report->out, "  ... and %s more; --all shows them\n",
                text_grouped(count - report->rows).text);
}

static bool shows_amounts(const struct report *report, const struct profile_event *event)
{
    return (event->unit[0] || event->is_derived) && !report->shows_samples;
}

const char *count_heading(const struct report *report, const struct profile_event *event)
{
    if (shows_amounts(report, event))
        return event->unit[0] ? "Time" : "Count";
    return event->is_exact ? "Count" : "Samples";
}

struct long_text count_text(const struct report *report, const struct profile_event *event,
                            struct weight weight)
{
    return shows_amounts(report, event) ? amount_text(event, weight.period)
                                        : text_format("%s", text_grouped(weight.samples).text);
}

/* The cells that say what a row is about. Each view has only some of them. */
struct subject_cells {
    const char *pid, *tid, *object, *name, *calls;
};

/* `total` is NULL where there is no such column. */
static void write_cells(const struct report *report, const struct profile_event *event,
                        const char *total, const char *share, const char *count,
                        struct subject_cells subject)
{
    int width = MAX(strlen(count_text(report, event, event->total).text), 10);
    TABLE_ROW(&REPORT_TABLE(report, {0, 8}, {0, 8}, {1, width}, {1, CALLS_WIDTH}, {2, 7}, {2, 7},
                            NAME_COLUMNS),
              total, share, count, subject.calls, subject.pid, subject.tid, subject.object,
              subject.name);
}

/* An exact table that is sorted by total has the totals' counts. */
static bool counts_totals(const struct report *report, const struct profile_event *event)
{
    return report->view == VIEW_TOTALS && event->has_calls;
}

static void write_row(const struct report *report, const struct profile_event *event,
                      const struct weight *total, struct weight weight,
                      struct subject_cells subject)
{
    struct long_text total_share = share_text(total ? total->period : 0, event->total.period);
    write_cells(
        report, event, total ? total_share.text : NULL,
        share_text(weight.period, event->total.period).text,
        count_text(report, event, total && counts_totals(report, event) ? *total : weight).text,
        subject);
}

static struct subject_cells function_cells(const struct profile *profile, uint32_t function)
{
    return (struct subject_cells){.object = object_name_of(profile, function),
                                  profile->functions.items[function].name};
}

static void write_subject_row(const struct report *report, const struct profile_event *event,
                              const struct table_row *row, bool has_totals)
{
    enum table_subject subject = report_subject(report);
    struct long_text first, second;
    struct subject_cells cells;
    if (subject == BY_FUNCTION) {
        cells = function_cells(report->profile, row->subject);
        first = text_format("%s", text_grouped(row->calls).text);
        cells.calls = event->has_calls ? first.text : NULL;
    } else if (subject == BY_OBJECT) {
        const struct profile_object *object = &report->profile->objects.items[row->subject];
        first = text_format("%s (no names: %s)", object->name, object->problem ?: "");
        cells = (struct subject_cells){.name = object->problem ? first.text : object->path};
    } else {
        const struct profile_thread *thread = &report->profile->threads.items[row->subject];
        first = text_format("%d", thread->pid);
        second = text_format("%d", thread->tid);
        cells = (struct subject_cells){first.text, subject == BY_THREAD ? second.text : NULL,
                                       .name = thread->name};
        if (subject == BY_PROCESS) {
            second = command_line_text(thread->command_line,
                                       report->width ? MAX(report->width - COMMAND_START, 1) : 0);
            cells = (struct subject_cells){first.text, .object = thread->name, second.text};
        }
    }
    write_row(report, event, has_totals ? &row->total : NULL, row->self, cells);
}

static const struct subject_cells titles[] = {[BY_FUNCTION] = {.object = "Object", "Function"},
                                              [BY_OBJECT] = {.name = "Object"},
                                              [BY_THREAD] = {"PID", "TID", .name = "Name"},
                                              [BY_PROCESS] = {"PID", .object = "Name", "Command"}};

static struct subject_cells titles_of(const struct profile_event *event, enum table_subject subject)
{
    struct subject_cells cells = titles[subject];
    cells.calls = event->has_calls && subject == BY_FUNCTION ? "Calls" : NULL;
    return cells;
}

static int write_table(const struct report *report, const struct profile_event *event)
{
    enum table_subject subject = report_subject(report);
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, report->profile, event, subject));
    if (report->view == VIEW_TOTALS)
        table_sort_by_total(&table);

    bool has_totals = event->has_stacks && subject <= BY_OBJECT;
    write_cells(report, event, has_totals ? "Total" : NULL, "Self",
                counts_totals(report, event) ? "Inclusive" : count_heading(report, event),
                titles_of(event, subject));
    for (size_t i = 0; i < MIN(table.count, report->rows); i++)
        write_subject_row(report, event, &table.items[i], has_totals);
    write_rest(report, table.count);
    return 0;
}

/* A job that is mostly Python gets a table of those functions first. */
static int write_functions(const struct report *asked, const struct profile_event *event)
{
    AUTO(array_free) profile_table table = {0};
    TRY(table_of_python(&table, asked->profile, event));
    if (!table_covers_half(&table, event->total))
        return write_table(asked, event);
    struct report report = *asked;
    report.rows = report.fits_screen ? MAX(report.rows / 2, LEAST_ROWS) : report.rows;
    write_cells(&report, event, "Total", "Self", count_heading(&report, event),
                (struct subject_cells){.object = "File",
                                       "Python function, with the native code that it calls"});
    for (size_t i = 0; i < MIN(table.count, report.rows); i++) {
        const struct table_row *row = &table.items[i];
        const struct function_identity *own =
            &report.profile->functions.items[row->subject].identity;
        /* "<frozen importlib._bootstrap>" would not fit its column. */
        const char *name = basename(own->file);
        struct long_text file = text_starts_with(name, "<frozen ")
                                    ? text_format("<frozen>")
                                    : text_format("%s:%s", name, own->position);
        write_row(&report, event, &row->total, row->self,
                  (struct subject_cells){.object = *own->file ? file.text : "", own->name});
    }
    write_rest(&report, table.count);
    putc('\n', report.out);
    return write_table(&report, event);
}

static int write_lines(const struct report *report, const struct profile_event *event)
{
    AUTO(array_free) line_table table = {0};
    TRY(table_of_lines(&table, report->profile, event));
    write_cells(report, event, NULL, "Self", count_heading(report, event),
                (struct subject_cells){.object = "Line", "Function"});
    for (size_t i = 0; i < MIN(table.count, report->rows); i++) {
        const struct line_row *row = &table.items[i];
        struct long_text line = text_format("%s:%u", basename(row->file ?: ""), row->line);
        struct subject_cells cells = function_cells(report->profile, row->function);
        cells.object = row->file ? line.text : "(no line)";
        write_row(report, event, NULL, row->self, cells);
    }
    write_rest(report, table.count);
    return 0;
}

static void write_neighbours_of(const struct report *report, const struct profile_event *event,
                                const struct table_row *centre, const profile_table *table)
{
    text_print(report->out, "%s %s (total %s, self %s%s)\n",
               report->view == VIEW_CALLERS ? "Callers of" : "Called by",
               report->profile->functions.items[centre->subject].name,
               share_text(centre->total.period, event->total.period).text,
               share_text(centre->self.period, event->total.period).text,
               event->has_calls ? FORMATTED(", calls %s", text_grouped(centre->calls).text) : "");
    write_cells(report, event, NULL, "Total", count_heading(report, event),
                titles_of(event, BY_FUNCTION));
    for (size_t i = 0; i < MIN(table->count, report->rows); i++) {
        struct subject_cells cells = function_cells(report->profile, table->items[i].subject);
        struct short_text calls = text_grouped(table->items[i].calls);
        cells.calls = event->has_calls ? calls.text : NULL;
        write_row(report, event, NULL, table->items[i].total, cells);
    }
    write_rest(report, table->count);
}

static int write_neighbours(const struct report *report, const struct profile_event *event)
{
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, report->profile, event, BY_FUNCTION));
    table_sort_by_total(&table);
    AUTO(neighbours_free) neighbour_tables tables = {0};
    TRY(neighbours_find(&tables, report->profile, event, report->function,
                        report->view == VIEW_CALLERS));
    size_t matches = 0;
    ARRAY_EACH (row, &table)
        if (tables.items[row->subject].is_wanted && matches++ < report->rows)
            write_neighbours_of(report, event, row, &tables.items[row->subject].table);
    write_rest(report, matches);
    return 0;
}

static int write_view(const struct report *report, const struct profile_event *event)
{
    if (!event->total.samples)
        return 0;
    if (report->keys.count)
        return write_groups(report, event);
    if (report->view == VIEW_FUNCTIONS && event->waits.rows.count)
        return write_waits(report, event);
    switch (report->view) {
    case VIEW_FUNCTIONS:
        return write_functions(report, event);
    case VIEW_LINES:
        return write_lines(report, event);
    case VIEW_CALLERS:
    case VIEW_CALLEES:
        return !event->has_stacks ? write_table(report, event) : write_neighbours(report, event);
    case VIEW_TREE:
    case VIEW_INVERTED_TREE:
        return write_tree(report, event);
    case VIEW_MEMORY:
        return write_memory(report, event);
    case VIEW_BRANCHES:
        return write_branches(report, event);
    default:
        return write_table(report, event);
    }
}

static void write_title(FILE *out, const struct profile_event *event)
{
    text_write_printable(out, event->name);
    if (event->model)
        text_print(out, " (simulated, %s)", event->model);
    if (event->is_exact && event->model)
        fprintf(out, ": %s\n", text_grouped(event->total.period).text);
    else if (event->is_exact)
        fprintf(out, ": %s, counted exactly\n", text_grouped(event->total.period).text);
    else if (event->total.samples)
        fprintf(out, ": %s sample%s, %s%s\n", text_grouped(event->total.samples).text,
                event->total.samples == 1 ? "" : "s", amount_text(event, event->total.period).text,
                event->unit[0] ? "" : " in all");
    else
        fputs(": no samples\n", out);
}

static void print_of_baseline(void *out, const char *sentence)
{
    text_print(out, "Baseline: %s\n", sentence);
}

int report_as_text(const struct report *asked)
{
    struct report report = *asked;
    size_t tables = MAX(report.profile->events.count, 1) * (report.view == VIEW_MEMORY ? 2 : 1);
    report.fits_screen = !report.rows;
    report.rows = report.rows ?: MAX(SCREEN_ROWS / tables, LEAST_ROWS);
    notes_visit(report.profile, NULL, note_print, report.out);
    notes_visit(report.baseline, NULL, print_of_baseline, report.out);
    ARRAY_EACH (event, &report.profile->events) {
        notes_visit(NULL, event, note_print, report.out);
        notes_visit(NULL, baseline_event(&report, event), print_of_baseline, report.out);
    }
    AUTO(function_join_free) struct function_join join = {0};
    ARRAY_EACH (event, &report.profile->events) {
        fputs(event == report.profile->events.items ? "" : "\n", report.out);
        write_title(report.out, event);
        TRY(report.baseline ? write_difference(&report, event, &join) : write_view(&report, event));
    }
    return 0;
}
