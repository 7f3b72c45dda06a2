/* Checking the PMU against exact counts, or a model against the PMU. */
#pragma once

#include "measure/measure.h"
#include "measure/repeats.h"

struct verify_request {
    char *const *argv;
    struct event_list *events;     /* they are changed to count user mode only */
    struct event_list *references; /* the exact count for each; it may be `events` itself */
    uint64_t runs;                 /* on the PMU */
    bool steps;                    /* even if there is a translator */
    struct exact_choice exact;     /* only its model is used */
};

/* A zeroed one is empty. */
struct verification {
    row_list exact, measured; /* a row for each event; `measured` has the mean and spread */
    bool was_stepped;
    int exit_status; /* the first that was not 0 */
    struct repeats exact_runs, measured_runs;
};

/* Whatever it returns, call verification_free. */
int verify_run(const struct verify_request *request, struct verification *result, tly_error *error);
void verification_free(struct verification *result);
