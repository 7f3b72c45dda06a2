/* The events of Callgrind and Cachegrind, as the exact engine counts and simulates them. */
#pragma once

#include "event/event.h"
#include "model/model_file.h"
#include "valgrind/options.h"

/* In the order of Callgrind's files. */
enum valgrind_event {
    IR,
    DR,
    DW,
    I1MR,
    D1MR,
    D1MW,
    ILMR,
    DLMR,
    DLMW,
    BC,
    BCM,
    BI,
    BIM,
    SYS_COUNT,
    VALGRIND_EVENTS
};

/* Those that the options ask for, in the order of the tool's files. */
struct valgrind_events {
    size_t count;
    enum valgrind_event kinds[VALGRIND_EVENTS];
    const char *names[VALGRIND_EVENTS];
    struct event_list list;
    struct named_model model;
};

/* Even if it fails, call valgrind_events_free. */
int valgrind_events_choose(struct valgrind_events *events, const struct valgrind_options *options,
                           tly_error *error);
void valgrind_events_free(struct valgrind_events *events);
