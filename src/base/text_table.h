/* Writes rows of text in aligned columns. Cells may be untrusted; see text_write_printable. */
#pragma once

#include "base/array.h"
#include "base/text.h"

struct text_column {
    int gap;            /* spaces before it */
    int width;          /* as in printf: negative aligns left. 0 takes the rest of the line. */
    const char *colour; /* an escape sequence, or NULL */
};

struct text_table {
    FILE *out;
    struct text_column columns[8];
    /* If not 0, left-aligned cells are cut with "~" so that the rows fit a terminal this wide.
     * Otherwise a long cell pushes the rest of its row to the right. */
    int line_width;
};

/* Writes one string for each column, and ends the line. A NULL cell leaves its column out. */
#define TABLE_ROW(table, ...)                                                                      \
    ((void)TABLE_CELLS(table, __VA_ARGS__), (void)putc('\n', (table)->out))
/* The same, but leaves the line open. Gives the number of spaces still due to the last cell. */
#define TABLE_CELLS(table, ...)                                                                    \
    text_table_write(table, (const char * [LENGTH_OF((table)->columns)]){__VA_ARGS__})
int text_table_write(const struct text_table *table, const char *const *cells);
