/* Counts for programs to read: JSON lines, CSV, and the columns of `perf stat -x`. */
#pragma once

#include "count/row.h"

#include <stdio.h>

#define COUNTS_FORMAT_VERSION 1

struct counts_header {
    char *const *command; /* or NULL */
    int rank, ranks;      /* -1 where there is no launcher to give them */
};

void counts_write_json_header(FILE *out, const struct counts_header *header);
void counts_write_json(FILE *out, const row_list *rows);

void counts_write_csv_header(FILE *out);
void counts_write_csv(FILE *out, const row_list *rows);

/* As perf does, it leaves out the total if the target is split. */
void counts_write_perf(FILE *out, const row_list *rows, const char *separator, uint64_t elapsed_ns);
