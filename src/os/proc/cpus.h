/* Sets of CPUs. A zeroed one is empty. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum {
    CPUS_LIMIT = 8192 /* the most that a kernel can be built for */
};

struct cpus {
    uint64_t bits[CPUS_LIMIT / 64];
};

/* Reads a list such as "0,2-5". An empty text is an empty set. */
int cpus_parse(struct cpus *cpus, const char *text, tly_error *error);
int cpus_online(struct cpus *cpus, tly_error *error);
/* With those that are offline. */
int cpus_present(struct cpus *cpus, tly_error *error);

void cpus_add(struct cpus *cpus, int cpu);
bool cpus_has(const struct cpus *cpus, int cpu);
int cpus_count(const struct cpus *cpus);
/* The lowest member above `after`, or -1. */
int cpus_next(const struct cpus *cpus, int after);

/* Does the work on a thread of its own, on one of these CPUs. False if none of them may be used. */
bool cpus_run_on(const struct cpus *cpus, void *(*work)(void *context), void *context);

#define CPUS_EACH(cpu, cpus)                                                                       \
    for (int(cpu) = cpus_next(cpus, -1); (cpu) >= 0; (cpu) = cpus_next(cpus, cpu))
