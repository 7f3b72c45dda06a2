#pragma once

#include <stdio.h>

/* Writes one cell, quoted if it has to be. Text that a spreadsheet would run as a formula gets an
 * apostrophe in front. */
void csv_write_text(FILE *out, const char *text, const char *separator);
