/* Puts records in order of time. A recorder writes each CPU's buffer in turn, so they come in long
 * sorted runs, and merging those costs far less than a sort. A zeroed queue is empty. */
#pragma once

#include "base/array.h"
#include "perfdata/stream.h"

struct order_queue {
    ARRAY(struct order_run *) heap; /* by the time of each run's first record */
    struct order_run *open;         /* the one that is being added to, which is in the heap too */
    struct order_run *spare;
    uint64_t run_count;
    size_t size; /* of the memory that it holds */
};

/* Copies the record. Returns 0 or -ENOMEM. */
int order_push(struct order_queue *queue, uint64_t time, const struct perfdata_record *record);
/* Takes the oldest record unless it is later than `limit`. Those of one time keep their order.
 * The body holds until the next call of either function. */
bool order_pop(struct order_queue *queue, uint64_t limit, struct perfdata_record *record);
void order_free(struct order_queue *queue);
