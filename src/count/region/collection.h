/* What this process's regions count, and where they report. It is chosen once, and never freed. */
#pragma once

#include "count/region/store.h"
#include "os/process/self.h"

struct collected_event {
    uint64_t engine_counts; /* as in struct event; 0 unless the exact engine counts it */
    uint64_t subtracted_counts;
    tly_source engine_source;
    uint32_t reason; /* the last one stored, which the next thread is likely to share */
};

struct collection {
    struct store store;
    struct event_list events;
    struct address_range constants;
    bool is_exact;
    long engine_call; /* that gives all the counts that the events need */
    struct collected_event each[];
};

/* Set once it is known that nothing collects, so that the markers need look no further. */
extern __attribute__((visibility("hidden"))) int regions_are_idle;

/* NULL if nothing collects. */
struct collection *collection_for_markers(void);
/* The offset in the store of a text with this reason, or 0 for none. */
uint32_t collection_store_reason(struct collection *collection, size_t event, const char *reason);
/* Records that a thread's calls are missing from the results, and why. */
void collection_note_failure(struct store *store, const tly_error *error);
