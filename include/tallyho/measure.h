/* Runs a command and counts its events, as `tallyho stat` does, with exact counts, metrics and
 * triggers. It is part of libtallyho-tools: include <tallyho/tools.h>.
 *
 *     char *command[] = {"true", NULL};
 *     tly_measure_options options = {.size = sizeof options, .events = "task-clock"};
 *     tly_measurement *measurement = tly_measure(command, &options, NULL);
 *     tly_measurement_print(measurement, stdout);
 *     tly_measurement_close(measurement);
 *
 * Several threads may measure at once. A measurement never changes, so any thread may read it.
 * Nothing here may be called from a signal handler. */
#ifndef TALLYHO_MEASURE_H
#define TALLYHO_MEASURE_H

#include <tallyho.h>

typedef struct tly_measurement tly_measurement;

typedef enum tly_cpu_level {
    TLY_CPU_LEVEL_HOST,
    TLY_CPU_LEVEL_X86_64_V2,
    TLY_CPU_LEVEL_X86_64_V3,
    TLY_CPU_LEVEL_X86_64_V4,
} tly_cpu_level;

/* Zero it, set `size` to its size, and give `events`, `metrics` or both. Each field means the same
 * as the option of `tallyho stat` that is named beside it. Lists end with NULL. */
typedef struct tly_measure_options {
    size_t size;
    const char *events;           /* -e */
    const char *metrics;          /* -M */
    tly_catalog *catalog;         /* --catalog and --cpu-id; NULL for the installed catalog */
    tly_split split;              /* --per-thread, --per-process or --per-cpu */
    int is_exact;                 /* --exact */
    tly_cpu_level cpu_level;      /* --cpu-level, which implies --exact */
    int pins_random;              /* --pin-random, which implies --exact */
    const char *const *functions; /* --function */
    const char *const *start_at;  /* --start-at */
    const char *const *stop_at;   /* --stop-at */
    const char *children;         /* --children */
    uint64_t delay_ms;            /* --delay */
    const char *model; /* --simulate=MODEL, which implies --exact; "" for the built-in one */
    const char *pin;   /* --pin, which implies --exact */
} tly_measure_options;

/* One event or metric, in the whole command or a part of it. Later releases add fields. */
typedef struct tly_result {
    tly_count count; /* of a metric, it has the name, status, reason and unit, but no value */
    int is_metric;
    double value;     /* in `count.unit`; NaN unless the status is TLY_COUNTED or TLY_ESTIMATED */
    double low, high; /* an estimate's 95% interval; otherwise both equal `value` */
    /* The part. For the whole command, the numbers are -1 and the names NULL. */
    int pid, tid, cpu;
    const char *name;   /* of the thread or process */
    const char *region; /* a region that the command marked with tly_region_begin */
    const char *model;  /* the label of the simulated model, such as "generic/2", or NULL */
} tly_result;

/* Runs `command`, an argv that ends with NULL, and waits for it to end. Returns NULL if the options
 * are wrong or the command could not start; `error` may be NULL. It is not an error if the command
 * fails, or if an event can't be counted here: the event's result then has the reason.
 *
 * The caller's signal handlers, limits, priority and environment are not changed. */
TLY_API tly_measurement *tly_measure(char *const *command, const tly_measure_options *options,
                                     tly_error *error);

/* These treat NULL as a failed measurement, and return NULL or -EINVAL. */

/* Indexes start at 0; returns NULL past the end. Regions come first, then the parts of a split, and
 * the whole command last. Each has its events in the order named, any events that the metrics
 * added, and then the metrics. A result and its strings live until tly_measurement_close. */
TLY_API const tly_result *tly_measurement_result_at(const tly_measurement *measurement,
                                                    size_t index);
/* The command's exit status as a shell gives it, or -ECHILD if the caller reaped the command. */
TLY_API int tly_measurement_exit_status(const tly_measurement *measurement);
/* Prints the results as a table. Returns 0, or -EIO if the stream has failed. */
TLY_API int tly_measurement_print(const tly_measurement *measurement, FILE *out);
TLY_API void tly_measurement_close(tly_measurement *measurement);

#endif
