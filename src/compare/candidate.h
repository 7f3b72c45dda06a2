/* One of the commands that are compared, and what its runs have measured. */
#pragma once

#include "compare/allowance.h"
#include "compare/benchmarks.h"
#include "compare/changes.h"
#include "compare/parameters.h"
#include "measure/measure.h"

#define CANDIDATE_SHELL "/bin/sh"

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
    series_list series;
    struct benchmarks benchmarks;
    uint64_t matched_patterns; /* see struct exact_benchmarks */
    struct series dates;       /* at which its runs began, on the pinned clock */
    uint32_t last_date;   /* that of the latest, even if it was dropped; a baseline has only this */
    bool was_date_probed; /* see date_probe.h */
    bool has_read_clock;  /* the pinned one */
    bool work_follows_clock;          /* see clock_probe.h */
    bool is_clock_known;              /* it is pinned, so a probe shows what follows it */
    struct function_counts functions; /* of an exact run */
    uint32_t variation_sources;       /* of those runs */
    struct surroundings surroundings; /* of a baseline */
    struct allowances allowances;     /* for how its own differ from those */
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
    RUN_PROFILED, /* and measured; for an exact run, whose profile replaces any earlier one */
};

/* Runs it once, with its output discarded. If the command fails, the error quotes the end
 * of its standard error. An interrupted run gives -EINTR. */
int candidate_run(struct candidate *candidate, const struct measure_request *request,
                  enum run_purpose purpose, tly_error *error);
/* Does nothing if it has no such hook. */
int candidate_run_hook(const struct candidate *candidate, enum hook hook, tly_error *error);

/* Whether an exact or simulated count was not the same in every run. */
bool candidate_varies(const struct candidate *candidate);
/* Keeps the `count` measured runs from `first` on. */
void candidate_keep_runs(struct candidate *candidate, size_t first, size_t count);
void candidate_forget_runs(struct candidate *candidate);
void candidate_free(struct candidate *candidate);
