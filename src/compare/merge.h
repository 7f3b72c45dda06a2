/* Adding up the saved counts of a job's ranks, one file at a time. A zeroed one is empty. */
#pragma once

#include "compare/saved_formula.h"
#include "count/result/moments.h"
#include "model/model_file.h"

enum {
    MERGE_MOST_RANKS = 1 << 24,
    MERGE_MOST_IN_PART = 8192 /* more than a run has events and metrics */
};

/* A row as the last file that had it gave it. */
struct latest_row {
    size_t file;
    double value;     /* NaN if it had none */
    double low, high; /* its interval, or its range over repeated runs */
    double n;
};

/* Of a metric's total. */
struct merged_formula {
    step_list steps;
    struct json_object *saved;     /* as the first file's header had it, or NULL */
    bool is_confirmed, is_refuted; /* some file's metric follows it; some file's does not */
};

struct merged_row {
    struct row row;
    struct moments moments;
    double low, high, raw, coverage; /* sums */
    size_t files;
    bool lacks_calls; /* some file did not say how often its region was entered */
    struct latest_row latest;
    struct merged_formula formula;
    size_t last_file, repeats; /* of the first row of its name: how many such rows that file had */
};

struct merge {
    ARRAY(struct merged_row) rows;
    ARRAY(size_t) latest_rows; /* the indexes of those that the last file had */
    struct saved_events events;
    struct intern keys, strings;
    ARRAY(char *) command;    /* the first file's, ending with NULL */
    struct map part_sizes;    /* rows, by the address of the region's name; 0 for the totals */
    struct named_model model; /* with no parameters; its label is empty if no file has one */
    size_t files, largest_part;
    int ranks;           /* that the job had, or 0 if no file says */
    ARRAY(uint8_t) seen; /* a bit for each rank */
};

int merge_add_file(struct merge *merge, const char *path, tly_error *error);
/* `repeat` tells apart the rows of one name. NULL if there is none. */
struct merged_row *merge_find_row(struct merge *merge, const char *name, const struct split *split,
                                  size_t repeat);
/* The lowest rank above `after` that no file was from, or -1. */
int merge_next_missing(const struct merge *merge, int after);
/* Each region's rows, and then the total's. Call it once, after the last file. */
int merge_rows(struct merge *merge, row_list *rows, tly_error *error);
void merge_free(struct merge *merge);
