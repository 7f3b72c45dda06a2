/* Counting with the exact engine: when it was asked for, or when nothing else could count. */
#pragma once

#include "count/counting.h"
#include "exact/engine.h"

#define EXACT_EVENTS                                                                               \
    "instructions,branches,conditional-branches,calls,returns,loads,stores,syscalls"

struct exact_choice {
    bool is_explicit;
    bool is_forbidden; /* even where there is no PMU */
    enum cpu_level cpu_level;
    bool pins_random;
    bool keeps_profile; /* for the sink's `block` */
};

/* A zeroed one is closed. It must outlive the counting. */
struct translated {
    struct exact_engine *engine;
    struct meter *meter; /* the counting owns it */
    struct target_spec target;
};

struct measure_request;

/* Whether the request's command is to run under the engine. */
bool translated_is_chosen(const struct measure_request *request);
/* Takes the place of counting_open. `regions` is as in exact_options. */
int translated_open(struct translated *translated, struct counting *counting,
                    const struct measure_request *request, int64_t regions, tly_error *error);
void translated_close(struct translated *translated);
