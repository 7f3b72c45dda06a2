/* Combines the rows of --rerun, which counts one event set in each run. A zeroed one is empty. */
#pragma once

#include "metric/metric.h"

struct reruns {
    row_list rows;
    struct intern strings;
    uint64_t elapsed_ns; /* of the first run */
};

/* Keeps, of each row, the earliest that has the best status. A measure_receiver. */
int reruns_add(void *reruns, const row_list *rows, uint64_t elapsed_ns, tly_error *error);
/* Computes the metrics that no one run had all the events of. */
int reruns_complete_metrics(struct reruns *reruns, const struct metrics *metrics, tly_error *error);
void reruns_free(struct reruns *reruns);
