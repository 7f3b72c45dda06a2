#include "base/text_table.h"

#include <limits.h>
#include <stdlib.h>

enum {
    LEAST_LAST_WIDTH = 24 /* on a narrow terminal, a row wraps rather than lose its name */
};

int text_table_write(const struct text_table *table, const char *const *cells)
{
    int position = 0, due = 0; /* spaces wait for the next text, so that no line ends in them */
    for (size_t i = 0; i < LENGTH_OF(table->columns); i++) {
        const struct text_column *column = &table->columns[i];
        if (!cells[i])
            continue;
        position += column->gap;
        int room = -column->width ?: MAX(table->line_width - position, LEAST_LAST_WIDTH);
        struct text_extent shown = text_fit(cells[i], INT_MAX);
        bool is_cut = table->line_width && column->width <= 0 && shown.width > room;
        if (is_cut)
            shown = text_fit(cells[i], room - 1);
        int padding = MAX(abs(column->width) - shown.width - is_cut, 0);
        position += shown.width + is_cut + padding;
        due += column->gap + (column->width > 0 || !*cells[i] ? padding : 0);
        if (!*cells[i])
            continue;
        fprintf(table->out, "%*s%s", due, "", column->colour ?: "");
        text_print(table->out, "%.*s%s", shown.size, cells[i], is_cut ? "~" : "");
        fputs(column->colour ? "\033[m" : "", table->out);
        due = column->width < 0 ? padding : 0;
    }
    return due;
}
