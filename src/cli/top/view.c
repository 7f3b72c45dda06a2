#include "cli/top/view.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "profile/notes.h"

#include <string.h>
#include <wchar.h>

enum {
    MIDDLE_WIDTH = 20
};

static const char *const titles[TABLES_SUBJECTS][2] = {
    [BY_FUNCTION] = {"Object", "Function"},
    [BY_OBJECT] = {"Object", "Path"},
    [BY_THREAD] = {"Process/thread", "Name"},
};

/* Cuts or pads the text to that many of the terminal's columns. */
static void write_cell(FILE *out, const char *text, int columns)
{
    mbstate_t state = {0};
    while (*text) {
        wchar_t character;
        ssize_t size = (ssize_t)mbrtowc(&character, text, strlen(text), &state);
        int width = size > 0 ? wcwidth(character) : -1;
        if (abs(width) > columns)
            break;
        if (width < 0) {
            putc('?', out);
            state = (mbstate_t){0};
        } else {
            fwrite(text, 1, size, out);
        }
        columns -= abs(width);
        text += MAX(size, 1);
    }
    fprintf(out, "%*s", columns, "");
}

static void write_names(FILE *out, const char *middle, const char *last)
{
    write_cell(out, middle, MIDDLE_WIDTH);
    fputs("  ", out);
    text_write_printable(out, last);
    putc('\n', out);
}

static void write_subject(FILE *out, const struct profile *profile, enum table_subject kind,
                          uint32_t subject)
{
    if (kind == BY_FUNCTION) {
        const struct profile_function *function = &profile->functions.items[subject];
        write_names(out, profile->objects.items[function->object].name, function->name);
    } else if (kind == BY_OBJECT) {
        const struct profile_object *object = &profile->objects.items[subject];
        write_names(out, object->name, object->path);
    } else {
        const struct profile_thread *thread = &profile->threads.items[subject];
        struct short_text ids;
        snprintf(ids.text, sizeof ids.text, "%d/%d", thread->pid, thread->tid);
        write_names(out, ids.text, thread->name);
    }
}

static void write_share(FILE *out, struct weight part, struct weight whole)
{
    fprintf(out, "%6.1f%% ", 100.0 * (double)part.period / (double)MAX(whole.period, 1));
}

int view_write(FILE *out, struct view *view, const struct top_tables *tables,
               const struct profile *profile, size_t row_limit)
{
    const struct profile_event *event = &profile->events.items[view->event];
    const struct tables_event *figures = &tables->events.items[view->event];
    const struct standings *standings = view->is_overall ? &figures->overall : &figures->recent;
    AUTO(array_free) profile_table table = {0};
    ARRAY_EACH (row, &standings->tables[view->subject])
        if (!ARRAY_PUSH(&table, *row))
            return -ENOMEM;
    if (view->sorts_by_total)
        table_sort_by_total(&table);
    else
        table_sort_by_self(&table);

    text_write_printable(out, event->name);
    fprintf(out, ": %s samples in %s %.1f s\n", text_grouped(standings->sum.samples).text,
            view->is_overall ? "all" : "the last",
            (double)(view->is_overall ? tables->overall_ns : tables->recent_ns) / NS_PER_SECOND);
    struct profile_event whole_run = {
        .name = event->name, .total = figures->overall.sum, .stats = figures->stats};
    notes_visit(profile, &whole_run, note_print, out);
    fprintf(out, "\n%7s %s%11s  ", "Self", event->has_stacks ? "  Total " : "", "Samples");
    write_names(out, titles[view->subject][0], titles[view->subject][1]);

    view->first_row = MIN(view->first_row, table.count - MIN(table.count, 1));
    for (size_t i = view->first_row; i < table.count && i - view->first_row < row_limit; i++) {
        const struct table_row *row = &table.items[i];
        write_share(out, row->self, standings->sum);
        if (event->has_stacks)
            write_share(out, row->total, standings->sum);
        fprintf(out, "%11s  ", text_grouped(row->self.samples).text);
        write_subject(out, profile, view->subject, row->subject);
    }
    return 0;
}
