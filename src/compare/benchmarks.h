/* What the runs of a command have measured in each of its benchmarks. */
#pragma once

#include "compare/function_counts.h"
#include "compare/series.h"
#include "event/event.h"
#include "exact/benchmarks.h"

/* If a harness runs a benchmark with several numbers of iterations, each is one of these. */
struct benchmark {
    const char *name;
    uint64_t iterations; /* of each call, or 0 */
    uint32_t namesake;   /* the next of that name: its place plus one, or 0 */
    struct series calls; /* 0 in a run that lacked it */
    series_list series;  /* as the command's */
    struct map costs;    /* by the number of a path of the command's function counts */
    /* These are known once the command has run with a faster clock. */
    bool calls_follow_clock, work_follows_clock;
};

/* A zeroed one is empty. */
struct benchmarks {
    ARRAY(struct benchmark) list; /* in the order in which they first ran */
    struct intern names;
    ARRAY(uint32_t) firsts; /* by the number of a name: its first place in `list` */
};

/* The first of that name, and the next of the same name; or NULL. */
struct benchmark *benchmarks_named(const struct benchmarks *benchmarks, const char *name);
struct benchmark *benchmarks_next(const struct benchmarks *benchmarks,
                                  const struct benchmark *benchmark);
struct benchmark *benchmarks_find(const struct benchmarks *benchmarks, const char *name,
                                  uint64_t iterations);
/* Finds it, or adds it with no runs and with series like `command`. NULL if memory ran out. */
struct benchmark *benchmarks_add(struct benchmarks *benchmarks, const char *name,
                                 uint64_t iterations, const series_list *command);

/* For the run whose counts of `events` have just been added to `command`. */
int benchmarks_add_run(struct benchmarks *benchmarks, const struct exact_benchmarks *run,
                       const struct event_list *events, series_list *command, tly_error *error);
/* Adds a cost on that path to each benchmark that the account is in. Returns 0 or -ENOMEM. */
int benchmarks_add_cost(struct benchmarks *benchmarks, const struct exact_benchmarks *run,
                        uint64_t account, uint32_t path, uint64_t cost);
/* Gives the benchmark's part of the command's function counts, with each cost divided. `own` must
 * be zeroed. Returns 0 or -ENOMEM. */
int benchmark_function_counts(const struct benchmark *benchmark,
                              const struct function_counts *command, double divisor,
                              struct function_counts *own);
void benchmarks_keep_runs(struct benchmarks *benchmarks, size_t first, size_t count);
void benchmarks_free(struct benchmarks *benchmarks);
