/* The mean and spread of the same rows over several runs. A zeroed one is empty. */
#pragma once

#include "count/result/moments.h"

struct repeated_row {
    struct row row;
    uint64_t last_run;
    struct moments moments;
    double raw, low, high, coverage, running_ns, calls; /* sums */
};

struct repeats {
    ARRAY(struct repeated_row) rows;
    struct intern keys, strings;
    uint64_t runs, elapsed_ns; /* the second is a sum */
};

/* A measure_receiver. It copies what it needs of the rows. */
int repeats_add(void *repeats, const row_list *rows, uint64_t elapsed_ns, tly_error *error);
/* A row has a value only if it had one in every run that had the row. Its reason says if some runs
 * did not, as when they never entered its region. */
int repeats_summarise(struct repeats *repeats, row_list *rows, tly_error *error);
void repeats_free(struct repeats *repeats);
