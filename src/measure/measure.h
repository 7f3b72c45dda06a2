/* One measured run, as `stat`, `compare`, `verify` and tly_measure make it: chooses the meters,
 * runs the target and delivers the rows. */
#pragma once

#include "count/multiplex/multiplexing.h"
#include "count/result/row.h"
#include "exact/benchmarks.h"
#include "exact/charges.h"
#include "exact/profile.h"
#include "measure/pin_choice.h"
#include "metric/metric.h"
#include "model/model_file.h"
#include "target/target.h"
#include "trigger/trigger.h"

struct exact_choice {
    bool is_explicit;
    bool is_forbidden; /* even where there is no PMU */
    enum cpu_level cpu_level;
    struct pin_choice pinned;
    bool pins_random;
    bool has_fast_clock;      /* see struct exact_options */
    bool offers_pmu;          /* to programs that open counters */
    bool only_runs;           /* the command, for the sake of that PMU; its rows mean nothing */
    bool notes_variation;     /* for the outcome */
    uint64_t profiled_counts; /* a mask, for the sink's `block`, `charge` and `tree`; or 0 */
    bool simulates;
    struct named_model model; /* if it simulates */
};

/* NULL unless it simulates. */
static inline const struct named_model *exact_model_of(const struct exact_choice *choice)
{
    return choice->simulates ? &choice->model : NULL;
}

/* As --simulate does. `model` is as for model_load. */
int exact_choose_model(struct exact_choice *choice, const char *model, tly_error *error);

struct measure_request {
    struct target_spec target;
    const struct event_list *events;
    struct metrics metrics; /* planned on `events` */
    enum split_kind split;
    bool wants_regions;         /* then the target must set no variables of its own */
    uint64_t interval_ns;       /* or 0 */
    uint64_t limit_ns;          /* after which the target is told to end; or 0 */
    const char *before, *after; /* shell commands to run around each run, or NULL */
    bool ignores_failure;       /* a command that fails is profiled too */
    bool hides_benchmarks;      /* the program must run as it does where nothing asks for them */
    trigger_names benchmark_patterns; /* of the functions that the sink's `benchmarks` gets too */
    struct trigger_options triggers;
    struct exact_choice exact;
    struct multiplex_options multiplexing; /* MULTIPLEX_NONE runs the command once for each set */
};

/* The rows and their strings last for the call only. `elapsed_ns` is the time that they cover. */
typedef int measure_receiver(void *context, const row_list *rows, uint64_t elapsed_ns,
                             tly_error *error);

struct measure_sink {
    measure_receiver *interval; /* needed only with intervals */
    /* Called before the counters are closed, which takes a tenth of a second for a tracepoint. */
    measure_receiver *totals; /* may be NULL, except with MULTIPLEX_NONE */
    void *context;
    /* Of an exact run. They come after the totals, and last until the profile has come. May be
     * NULL. */
    int (*benchmarks)(void *context, const struct exact_benchmarks *benchmarks, tly_error *error);
    /* These are needed only if an exact run has `profiled_counts`. */
    exact_block_visitor *block;
    exact_charge_visitor *charge;
    exact_tree_visitor *tree;
};

struct measure_outcome {
    int exit_status; /* the command's; 126 or 127 along with the error if it could not start */
    unsigned sets;   /* of events that were multiplexed, or 0 */
    uint32_t variation_sources; /* see exact_variation_sources */
    uint32_t used_sources;      /* see exact_used_sources */
    tly_error engine_failure;   /* see exact_check_counts */
    bool is_status_lost;        /* the program that embeds us reaped the command */
    int interruption; /* the signal that we got meanwhile, or 0; set before the totals are sent */
};

/* Whether the exact engine will count: because it was asked for, or because there is no PMU and it
 * has all the events. */
bool measure_is_exact(const struct measure_request *request);

int measure_run(const struct measure_request *request, const struct measure_sink *sink,
                struct measure_outcome *outcome, tly_error *error);
