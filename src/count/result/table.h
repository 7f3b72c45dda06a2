/* Rows as a table for people. */
#pragma once

#include "count/result/row.h"

#include <stdio.h>

struct table_style {
    bool has_colour;
    bool hides_missing;  /* leaves events with no value to the notes */
    uint64_t elapsed_ns; /* that the rows cover, or 0 */
};

/* Colour if `out` is a terminal and NO_COLOR is not set. */
struct table_style table_style_for(FILE *out);
void table_print(FILE *out, const row_list *rows, struct table_style style);
/* One line for each reason that the regions or the totals give. */
void table_print_notes(FILE *out, const row_list *rows, struct table_style style);
/* Prints the table and its notes for the library. Returns 0, or -EIO if `out` has failed. */
int table_print_all(FILE *out, const row_list *rows, uint64_t elapsed_ns);
