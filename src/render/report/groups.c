/* Tables with a column for each of several keys, and command lines that fit in them. */
#include "base/scope.h"
#include "render/report/parts.h"

#include <string.h>

enum {
    WIDEST_COLUMN = 40, /* but for the last */
    FIGURES_WIDTH = 20
};

/* Each step leaves out more: the program's folder, the options, and then all folders. */
static struct long_text shorten(const char *line, int step)
{
    struct long_text text = {""};
    size_t size = 0;
    for (const char *word = line; *word && size < sizeof text.text; word += *word == ' ') {
        int length = (int)strcspn(word, " ");
        const char *slash = word == line || step > 1 ? memrchr(word, '/', length) : NULL;
        const char *start = slash && slash + 1 < word + length ? slash + 1 : word;
        if (!step || *word != '-' || word == line)
            size += snprintf(text.text + size, sizeof text.text - size, "%s%.*s", size ? " " : "",
                             (int)(word + length - start), start);
        word += length;
    }
    return text;
}

struct long_text command_line_text(const char *line, int width)
{
    size_t room = width ? (size_t)MAX(width, 1) : sizeof(struct long_text) - 2;
    struct long_text text = shorten(line ?: "", 0);
    for (int step = 1; step < 3 && strlen(text.text) > room; step++)
        text = shorten(line ?: "", step);
    return text;
}

static struct long_text key_text(const struct profile *profile, const struct group *group,
                                 enum group_key key, int width)
{
    const struct profile_function *function = &profile->functions.items[group->function];
    const struct profile_thread *thread =
        &profile->threads.items[key == KEY_PROCESS ? group->process : group->thread];
    switch (key) {
    case KEY_FUNCTION:
        return text_format("%s", function->name);
    case KEY_OBJECT:
        return text_format("%s", object_name_of(profile, group->function));
    case KEY_THREAD:
        return text_format("%d %s", thread->tid, thread->name);
    case KEY_PROCESS:
        return text_format("%d %s", thread->pid,
                           command_line_text(thread->command_line ?: thread->name, width).text);
    case KEY_LINE:
        return function->file ? text_format("%s:%u", basename(function->file), function->line)
                              : text_format("(no line)");
    default:
        return text_format("%s", thread->name);
    }
}

int write_groups(const struct report *report, const struct profile_event *event)
{
    static const char *const titles[GROUP_KEYS] = {"Function", "Object", "Thread",
                                                   "Process",  "Line",   "Name"};
    const struct group_keys *keys = &report->keys;
    AUTO(array_free) group_table groups = {0};
    TRY(groups_build(&groups, report->profile, event, keys));
    size_t shown = MIN(groups.count, report->rows);
    int count_width = MAX(strlen(count_text(report, event, event->total).text), 10);
    struct text_table table = REPORT_TABLE(report, {0, 8}, {1, count_width});
    const char *cells[LENGTH_OF(table.columns)] = {"Self", count_heading(report, event)};
    int rooms[GROUP_KEYS], left = report->width - FIGURES_WIDTH;
    for (size_t i = 0; i < keys->count; i++) {
        bool is_last = i + 1 == keys->count;
        rooms[i] = !report->width ? 0 : is_last ? MAX(left, 1) : WIDEST_COLUMN;
        size_t width = strlen(cells[2 + i] = titles[keys->items[i]]);
        for (const struct group *row = groups.items; row < groups.items + shown; row++)
            width =
                MAX(width, strlen(key_text(report->profile, row, keys->items[i], rooms[i]).text));
        table.columns[2 + i] = (struct text_column){2, is_last ? 0 : -MIN(width, WIDEST_COLUMN)};
        left += table.columns[2 + i].width - 2;
    }
    text_table_write(&table, cells);
    putc('\n', report->out);
    for (const struct group *row = groups.items; row < groups.items + shown; row++) {
        struct long_text texts[2 + GROUP_KEYS] = {share_text(row->self.period, event->total.period),
                                                  count_text(report, event, row->self)};
        for (size_t i = 0; i < keys->count; i++)
            texts[2 + i] = key_text(report->profile, row, keys->items[i], rooms[i]);
        for (size_t i = 0; i < 2 + keys->count; i++)
            cells[i] = texts[i].text;
        text_table_write(&table, cells);
        putc('\n', report->out);
    }
    write_rest(report, groups.count);
    return 0;
}
