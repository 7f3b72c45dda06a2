#include "cli/top/view.h"

#include "base/scope.h"
#include "base/text_table.h"
#include "os/clock.h"
#include "profile/notes.h"

enum {
    MIDDLE_WIDTH = 20,
    PYTHON_ROWS = 8
};

static const char *const titles[TABLES_SUBJECTS][2] = {
    [BY_FUNCTION] = {"Object", "Function"},
    [BY_OBJECT] = {"Object", "Path"},
    [BY_THREAD] = {"Process/thread", "Name"},
};

static void write_row(const struct text_table *out, const struct profile *profile,
                      enum table_subject kind, const struct table_row *row, uint64_t whole,
                      bool has_totals)
{
    const char *middle, *last;
    struct long_text ids;
    if (kind == BY_FUNCTION) {
        middle = object_name_of(profile, row->subject);
        const struct profile_function *function = &profile->functions.items[row->subject];
        last = function->short_name ?: function->name;
    } else if (kind == BY_OBJECT) {
        middle = profile->objects.items[row->subject].name;
        last = profile->objects.items[row->subject].path;
    } else {
        const struct profile_thread *thread = &profile->threads.items[row->subject];
        ids = text_format("%d/%d", thread->pid, thread->tid);
        middle = ids.text;
        last = thread->tid == thread->pid && thread->command_line ? thread->command_line
                                                                  : thread->name;
    }
    /* ncurses would show a byte that is not UTF-8 as several characters. */
    struct long_text cut = text_format("%.*s", text_fit(middle, MIDDLE_WIDTH).size, middle);
    for (char *at = cut.text; *at; at += text_character_length(at))
        if (!text_character_length(at))
            *at = '?';
    struct long_text total = text_format("%.1f%%", 100.0 * row->total.period / MAX(whole, 1));
    TABLE_ROW(out, FORMATTED("%.1f%%", 100.0 * row->self.period / MAX(whole, 1)),
              has_totals ? total.text : NULL, text_grouped(row->self.samples).text, cut.text, last);
}

static int copy_sorted(profile_table *copy, const profile_table *table, const struct view *view)
{
    ARRAY_EACH (row, table)
        if (!ARRAY_PUSH(copy, *row))
            return -ENOMEM;
    if (view->sorts_by_total)
        table_sort_by_total(copy);
    else
        table_sort_by_self(copy);
    return 0;
}

int view_write(FILE *out, struct view *view, const struct top_tables *tables,
               const struct profile *profile, size_t row_limit)
{
    const struct profile_event *event = &profile->events.items[view->event];
    const struct tables_event *figures = &tables->events.items[view->event];
    const struct totals *totals = view->is_overall ? &figures->overall : &figures->recent;
    AUTO(array_free) profile_table table = {0};
    TRY(copy_sorted(&table, &totals->tables[view->subject], view));
    AUTO(array_free) profile_table python = {0};
    if (view->subject == BY_FUNCTION &&
        table_covers_half(&totals->tables[PYTHON_TABLE], totals->sum))
        TRY(copy_sorted(&python, &totals->tables[PYTHON_TABLE], view));

    text_print(out, "%s: %s samples in %s %.1f s\n", event->name,
               text_grouped(totals->sum.samples).text, view->is_overall ? "all" : "the last",
               (double)(view->is_overall ? tables->overall_ns : tables->recent_ns) / NS_PER_SECOND);
    struct profile_event whole_run = {
        .name = event->name, .total = figures->overall.sum, .stats = figures->stats};
    notes_visit(profile, &whole_run, note_print, out);
    const struct text_table columns = {out, {{0, 7}, {1, 7}, {1, 11}, {2, -MIDDLE_WIDTH}, {2}}};
    if (python.count) {
        putc('\n', out);
        TABLE_ROW(&columns, "Self", "Total", "Samples", "Object",
                  "Python function, with its native calls");
        for (size_t i = 0; i < MIN(python.count, PYTHON_ROWS); i++)
            write_row(&columns, profile, BY_FUNCTION, &python.items[i], totals->sum.period, true);
    }
    putc('\n', out);
    TABLE_ROW(&columns, "Self", event->has_stacks ? "Total" : NULL, "Samples",
              titles[view->subject][0], titles[view->subject][1]);

    view->first_row = MIN(view->first_row, table.count - MIN(table.count, 1));
    for (size_t i = view->first_row; i < table.count && i - view->first_row < row_limit; i++)
        write_row(&columns, profile, view->subject, &table.items[i], totals->sum.period,
                  event->has_stacks);
    return 0;
}
