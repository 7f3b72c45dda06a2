/* Adding up the saved counts of a job's ranks, one file at a time. A zeroed one is empty. */
#pragma once

#include "count/moments.h"

enum {
    MERGE_MOST_RANKS = 1 << 24,
    MERGE_MOST_IN_PART = 8192 /* more than a run has events and metrics */
};

struct merged_row {
    struct row row;
    struct moments moments;
    double low, high, raw, coverage; /* sums */
    size_t files;
    size_t last_file, repeats; /* of the first row of its name: how many such rows that file had */
};

struct merge {
    ARRAY(struct merged_row) rows;
    struct intern keys, strings;
    ARRAY(char *) command; /* the first file's, ending with NULL */
    struct map part_sizes; /* rows, by the address of the region's name; 0 for the totals */
    size_t files, largest_part;
    int ranks;           /* that the job had, or 0 if no file says */
    ARRAY(uint8_t) seen; /* a bit for each rank */
};

int merge_add_file(struct merge *merge, const char *path, tly_error *error);
/* The lowest rank above `after` that no file was from, or -1. */
int merge_next_missing(const struct merge *merge, int after);
/* Each region's rows, and then the total's. */
int merge_rows(struct merge *merge, row_list *rows, tly_error *error);
void merge_free(struct merge *merge);
