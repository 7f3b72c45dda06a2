/* Running a command under the translator. The steps are exact_open, the target's own steps from
 * target_open on, reading through exact/meter.h or exact/profile.h, and exact_close. */
#pragma once

#include "base/scope.h"
#include "exact/protocol.h"
#include "target/target.h"

struct exact_mapping;

struct exact_options {
    bool pins_layout;      /* no address randomisation, and fixed hash seeds for Python and Perl */
    bool pins_random;      /* getrandom and AT_RANDOM give the same bytes on every run */
    bool keeps_profile;    /* see exact/profile.h */
    bool keeps_call_graph; /* see exact/calls.h, as for the next three */
    uint64_t recorded_events; /* a bit for each of the engine's counts */
    uint64_t sample_period;   /* if not 0, the trees have only every Nth of each in each thread */
    uint32_t access_period;  /* of samples of the simulated loads and stores; see exact/charges.h */
    bool notes_variation;    /* for exact_variation_sources */
    bool may_pause;          /* exact_profile_switch will be used */
    uint64_t wanted_amounts; /* a bit for each enum engine_amount */
    const struct model *model; /* for those that are simulated */
    enum cpu_level cpu_level;
    bool offers_pmu;        /* to programs that open counters */
    bool has_no_meter;      /* so the runner's own counts may be left incomplete */
    bool shows_virtual_cpu; /* even to programs that don't look for counters */
    struct pins pins;
    bool has_fast_clock; /* the pinned one runs four times as fast, to show what depends on it */
    bool has_benchmarks; /* see exact/benchmarks.h */
    const char *const *benchmark_patterns;
    size_t benchmark_pattern_count;
    int64_t regions; /* the answer to ENGINE_CALL_REGIONS, or 0 */
    /* If there are trees or charges, called when a thread maps a file's code. The
     * thread waits meanwhile. Calls come one at a time from a thread of the engine's, until
     * exact_profile_hold. May be NULL. */
    void (*on_mapping)(void *context, pid_t tid, const struct exact_mapping *mapping);
    void *context;
};

struct exact_engine;

/* Says why there is no translator here, if there is none. */
int exact_check(tly_error *error);
bool exact_has_cpu_level(enum cpu_level level);

/* Sets the launch options of `spec`, so that its command runs translated. The engine must outlive
 * the target. */
int exact_open(struct exact_engine **engine, const struct exact_options *options,
               struct target_spec *spec, tly_error *error);
void exact_close(struct exact_engine *engine);
DEFINE_GUARD(guard_engine, struct exact_engine *, exact_close)

/* Whether any translated process is still running. For target_await_background. */
bool exact_is_in_use(void *engine);

/* Says why the counts are void, if they are: something ran uncounted, or had to be stopped. */
int exact_check_counts(const struct exact_engine *engine, tly_error *error);
/* Each enum engine_source of the events that the command's own programs have used. */
uint32_t exact_used_sources(const struct exact_engine *engine);
/* What valid counts leave out, or NULL. Ask once the command has ended. */
const char *exact_omission(struct exact_engine *engine);

/* The enum variation_source bits of what the command used and was not pinned. */
uint32_t exact_variation_sources(const struct exact_engine *engine);

/* Sets `launch` up as an explicit --exact does, for a native run to compare with. The variables
 * are static. */
void exact_pin_launch(struct launch_options *launch);
