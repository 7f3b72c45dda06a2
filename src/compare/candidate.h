/* One of the commands that are compared, and what its runs have measured. */
#pragma once

#include "compare/changes.h"
#include "compare/parameters.h"
#include "measure/measure.h"

#define CANDIDATE_SHELL "/bin/sh"

/* One event's value in each run. */
struct series {
    const char *event, *unit;
    tly_source source;
    bool is_user_only, is_profiled;
    const char *missing; /* why some run had no value, or NULL */
    const char *partial; /* what work some run's value missed, or NULL */
    ARRAY(double) values;
};

/* Shell commands that run around a command, and are not measured. */
enum hook {
    HOOK_SETUP,
    HOOK_PREPARE,
    HOOK_CONCLUDE,
    HOOK_CLEANUP,
    HOOK_KINDS
};

/* A zeroed one is empty. */
struct candidate {
    const char *command;
    const char *name;              /* for output: the user's name for it, or else the command */
    const char *input;             /* the path of its standard input, or NULL */
    const char *hooks[HOOK_KINDS]; /* each may be NULL */
    parameter_values parameters;
    bool uses_shell, needs_cleanup;
    size_t failed_runs; /* of the measured ones, if failures are ignored */
    int failed_status;  /* of the last of those */
    ARRAY(char *) argv;
    ARRAY(struct series) series;
    struct function_counts functions; /* of an exact run */
    struct changes changes;           /* from the first candidate's */
    struct intern strings;
};

/* Whether the command uses shell syntax. If any does, all run through the shell, so that each pays
 * the same start-up cost. */
bool candidate_needs_shell(const char *command);
int candidate_set_command(struct candidate *candidate, const char *command, bool uses_shell,
                          tly_error *error);

enum run_purpose {
    RUN_UNMEASURED,
    RUN_MEASURED,
    RUN_PROFILED, /* and measured; for an exact run */
    RUN_ONLY_PROFILED
};

/* Runs it once, with its output discarded. If the command fails, the error quotes the end
 * of its standard error. An interrupted run gives -EINTR. */
int candidate_run(struct candidate *candidate, const struct measure_request *request,
                  enum run_purpose purpose, tly_error *error);
/* Does nothing if it has no such hook. */
int candidate_run_hook(const struct candidate *candidate, enum hook hook, tly_error *error);

struct series *candidate_series(const struct candidate *candidate, const char *event);
/* Whether it is an exact count, and was the same in two or more runs. */
bool series_repeats_exactly(const struct series *series);
/* NaN if memory ran out. */
double series_median(const struct series *series);

/* All are NaN if some run had no value, and so is the `stddev` of one run. */
struct summary {
    double median, mean, stddev, min, max;
};

struct summary series_summary(const struct series *series);
void candidate_free(struct candidate *candidate);
