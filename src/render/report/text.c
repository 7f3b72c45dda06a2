#include "base/scope.h"
#include "profile/notes.h"
#include "render/report/parts.h"

#include <limits.h>
#include <string.h>

enum {
    SCREEN_ROWS = 16, /* with the headings, a terminal of 24 lines */
    LEAST_ROWS = 5
};

static bool shows_amounts(const struct report *report, const struct profile_event *event)
{
    return (event->unit[0] || event->is_derived) && !report->shows_samples;
}

static const char *count_heading(const struct report *report, const struct profile_event *event)
{
    if (shows_amounts(report, event))
        return event->unit[0] ? "Time" : "Count";
    return event->is_exact ? "Count" : "Samples";
}

static struct short_text count_text(const struct report *report, const struct profile_event *event,
                                    struct weight weight)
{
    return shows_amounts(report, event) ? amount_text(event, weight.period)
                                        : text_grouped(weight.samples);
}

static int count_width(const struct report *report, const struct profile_event *event)
{
    return MAX(strlen(count_text(report, event, event->total).text), 10);
}

static void write_heading(const struct report *report, const struct profile_event *event,
                          const char *share, const char *subject)
{
    fprintf(report->out, "%8s %*s  %s\n", share, count_width(report, event),
            count_heading(report, event), subject);
}

/* Returns the column that it reached. */
static size_t write_weight(const struct report *report, const struct profile_event *event,
                           struct weight weight)
{
    return fprintf(report->out, "%8s %*s  ", share_text(weight.period, event->total.period).text,
                   count_width(report, event), count_text(report, event, weight).text);
}

static void write_object(const struct report *report, size_t column, uint32_t number)
{
    const struct profile_object *object = &report->profile->objects.items[number];
    char text[PATH_MAX];
    if (object->problem)
        snprintf(text, sizeof text, "%s (no names: %s)", object->name, object->problem);
    write_name(report, column, object->problem ? text : object->path);
    putc('\n', report->out);
}

static void write_subject(const struct report *report, size_t column, uint32_t subject)
{
    const struct profile *profile = report->profile;
    if (report->view == VIEW_OBJECTS) {
        write_object(report, column, subject);
    } else if (report->view == VIEW_THREADS || report->view == VIEW_PROCESSES) {
        const struct profile_thread *thread = &profile->threads.items[subject];
        column += fprintf(report->out, "%7d  ", thread->pid);
        if (report->view == VIEW_THREADS)
            column += fprintf(report->out, "%7d  ", thread->tid);
        write_name(report, column, thread->name);
        putc('\n', report->out);
    } else {
        write_function(report, column, object_name_of(profile, subject),
                       profile->functions.items[subject].name);
    }
}

static int write_table(const struct report *report, const struct profile_event *event)
{
    static const char *const headings[] = {[BY_FUNCTION] = FUNCTION_HEADING,
                                           [BY_OBJECT] = "Object",
                                           [BY_THREAD] = "    PID      TID  Name",
                                           [BY_PROCESS] = "    PID  Name"};
    enum table_subject subject = report_subject(report);
    AUTO(array_free) profile_table table = {0};
    TRY(table_build(&table, report->profile, event, subject));
    if (report->view == VIEW_TOTALS)
        table_sort_by_total(&table);

    bool has_totals = event->has_stacks && subject <= BY_OBJECT;
    fputs(has_totals ? "   Total" : "", report->out);
    write_heading(report, event, "Self", headings[subject]);
    for (size_t i = 0; i < MIN(table.count, report->rows); i++) {
        const struct table_row *row = &table.items[i];
        size_t column = 0;
        if (has_totals)
            column = fprintf(report->out, "%8s",
                             share_text(row->total.period, event->total.period).text);
        column += write_weight(report, event, row->self);
        write_subject(report, column, row->subject);
    }
    write_rest(report, table.count);
    return 0;
}

static int write_lines(const struct report *report, const struct profile_event *event)
{
    AUTO(array_free) line_table table = {0};
    TRY(table_of_lines(&table, report->profile, event));
    write_heading(report, event, "Self", "Line                  Function");
    for (size_t i = 0; i < MIN(table.count, report->rows); i++) {
        const struct line_row *row = &table.items[i];
        char line[NAME_MAX + 16] = "(no line)";
        if (row->file)
            snprintf(line, sizeof line, "%s:%u", basename(row->file), row->line);
        write_function(report, write_weight(report, event, row->self), line,
                       report->profile->functions.items[row->function].name);
    }
    write_rest(report, table.count);
    return 0;
}

static void write_neighbours_of(const struct report *report, const struct profile_event *event,
                                const struct table_row *centre, const profile_table *table)
{
    fputs(report->view == VIEW_CALLERS ? "Callers of " : "Called by ", report->out);
    text_write_printable(report->out, report->profile->functions.items[centre->subject].name);
    fprintf(report->out, " (total %s, self %s)\n",
            share_text(centre->total.period, event->total.period).text,
            share_text(centre->self.period, event->total.period).text);
    write_heading(report, event, "Total", FUNCTION_HEADING);
    for (size_t i = 0; i < MIN(table->count, report->rows); i++)
        write_subject(report, write_weight(report, event, table->items[i].total),
                      table->items[i].subject);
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
    switch (report->view) {
    case VIEW_LINES:
        return write_lines(report, event);
    case VIEW_CALLERS:
    case VIEW_CALLEES:
        return write_neighbours(report, event);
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
    if (event->is_exact)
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
    fputs("Baseline: ", out);
    note_print(out, sentence);
}

int report_as_text(const struct report *asked)
{
    struct report report = *asked;
    size_t tables = MAX(report.profile->events.count, 1) * (report.view == VIEW_MEMORY ? 2 : 1);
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
