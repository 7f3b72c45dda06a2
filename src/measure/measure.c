#include "measure/measure.h"

#include "base/scope.h"
#include "count/perf/counters.h"
#include "exact/meter.h"
#include "measure/regions.h"
#include "measure/reruns.h"
#include "os/clock.h"
#include "os/perf/access.h"
#include "os/process/low_latency.h"

struct run {
    struct measure_request request; /* a copy, whose target the regions and the engine change */
    const struct measure_sink *sink;
    struct counting counting;
    struct exact_engine *engine; /* or NULL */
    struct triggers *triggers;   /* or NULL */
    struct regions regions;
    row_list rows;
    uint64_t interval_end_ns; /* of the last one sent, from the start */
    uint64_t rest_end_ns;     /* no interval is read before this, from the start */
};

static void run_close(struct run *run)
{
    target_finish(&run->counting.target, NULL);
    triggers_close(run->triggers);
    counting_close(&run->counting);
    exact_close(run->engine);
    regions_close(&run->regions);
    array_free(&run->rows);
}

static int check_exact(const struct measure_request *request, tly_error *error)
{
    const char *option = request->exact.simulates ? "--simulate" : "--exact";
    if (request->target.kind != TARGET_COMMAND)
        return FAIL(error, EINVAL, "%s must start the command, so it takes no other target",
                    option);
    if (request->split == SPLIT_CPU)
        return FAIL(error, EINVAL, "%s counts by thread or process, not by CPU", option);
    return 0;
}

int exact_choose_model(struct exact_choice *choice, const char *model, tly_error *error)
{
    choice->is_explicit = choice->simulates = true;
    return model_load(&choice->model, model, error);
}

bool measure_is_exact(const struct measure_request *request)
{
    if (request->exact.is_explicit || request->exact.is_forbidden)
        return request->exact.is_explicit;
    ARRAY_EACH (event, &request->events->events)
        if (!event_engine_counts(event, false))
            return false;
    return !check_exact(request, NULL) && !access_has_core_pmu() && !exact_check(NULL);
}

static int open_meters(struct run *run, tly_error *error)
{
    struct measure_request *request = &run->request;
    struct counting *counting = &run->counting;
    bool is_exact = measure_is_exact(request);
    regions_open(&run->regions, request, is_exact);
    struct counting_options options = {.split = request->split,
                                       .starts_disabled = trigger_options_hold(&request->triggers),
                                       .enables_by_thread =
                                           trigger_options_by_thread(&request->triggers),
                                       .has_intervals = request->interval_ns,
                                       .multiplexing = request->multiplexing};
    if (is_exact) {
        TRY(check_exact(request, error));
        bool simulates = request->exact.simulates;
        struct exact_options exact = {
            .pins_layout = request->exact.is_explicit,
            .pins = request->exact.pinned.pins,
            .notes_variation = request->exact.notes_variation,
            .has_no_meter = request->exact.only_runs,
            .offers_pmu = request->exact.offers_pmu,
            .shows_virtual_cpu = request->exact.only_runs,
            .pins_random = request->exact.pins_random,
            .keeps_profile = request->exact.profiled_counts & COUNT_BIT(INSTRUCTIONS),
            .wanted_amounts = exact_amounts_of(request->events, simulates),
            .model = simulates ? &request->exact.model.parameters : NULL,
            .keeps_call_graph = request->exact.profiled_counts,
            .recorded_events = request->exact.profiled_counts,
            .may_pause = trigger_options_any(&request->triggers),
            .cpu_level = request->exact.cpu_level,
            .has_fast_clock = request->exact.has_fast_clock,
            .has_benchmarks = run->sink->benchmarks && !request->hides_benchmarks,
            .benchmark_patterns = request->benchmark_patterns.items,
            .benchmark_pattern_count = request->benchmark_patterns.count,
            .regions = run->regions.shared.address};
        TRY(exact_open(&run->engine, &exact, &request->target, error));
        TRY(counting_open_target(counting, request->events, &request->target, options, error));
        TRY(exact_meter_open(counting, run->engine, error));
    } else {
        TRY(counting_open(counting, request->events, &request->target, options, error));
    }
    return triggers_open_on_counting(&run->triggers, &request->triggers, counting, run->engine,
                                     error);
}

static int complete_rows(struct run *run, tly_error *error)
{
    TRY(metrics_add_rows(&run->request.metrics, &run->rows, error));
    ARRAY_EACH (row, &run->rows)
        if (row->count.source == TLY_SOURCE_SIMULATED && run->request.exact.simulates)
            row->model = run->request.exact.model.label;
    return 0;
}

static int send_interval(struct run *run, uint64_t now_ns, tly_error *error)
{
    uint64_t start_ns = run->interval_end_ns;
    run->interval_end_ns = MAX(now_ns - run->counting.target.started_ns, start_ns + 1);
    run->rows.count = 0;
    TRY(aggregator_interval(&run->counting.aggregator, run->interval_end_ns, &run->rows, error));
    TRY(complete_rows(run, error));
    return run->sink->interval(run->sink->context, &run->rows, run->interval_end_ns - start_ns,
                               error);
}

static int send_totals(struct run *run, tly_error *error)
{
    const struct target *target = &run->counting.target;
    if (run->request.interval_ns)
        TRY(send_interval(run, target->ended_ns, error));
    run->regions.was_followed = target->follower_was_used;
    TRY(regions_take_rows(&run->regions, &run->request, &run->rows, error));
    TRY(aggregator_totals(&run->counting.aggregator, &run->rows, error));
    TRY(complete_rows(run, error));
    return run->sink->totals(run->sink->context, &run->rows, target->ended_ns - target->started_ns,
                             error);
}

/* Intervals end on a grid laid from the start, so that lateness never adds up. */
static uint64_t next_deadline(const struct run *run)
{
    uint64_t step = run->request.interval_ns;
    uint64_t next = step ? (MAX(run->interval_end_ns, run->rest_end_ns) / step + 1) * step : 0;
    next = clock_sooner(next, run->request.limit_ns);
    return next ? run->counting.target.started_ns + next : 0;
}

/* Reading holds up a followed target, so it may take at most half of the time. */
static int read_interval(struct run *run, uint64_t now_ns, tly_error *error)
{
    uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    TRY(counting_read(&run->counting, error));
    TRY(send_interval(run, now_ns, error));
    uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    if (2 * cost_ns > run->request.interval_ns)
        run->rest_end_ns = clock_now_ns() - run->counting.target.started_ns + cost_ns;
    return 0;
}

static int run_to_end(struct run *run, tly_error *error)
{
    AUTO(low_latency_restore)
    struct latency_settings earlier =
        run->request.interval_ns ? low_latency_request() : (struct latency_settings){0};
    TRY(triggers_start(run->triggers, error));
    for (;;) {
        int wake = counting_wait(&run->counting, next_deadline(run), error);
        if (wake != TARGET_DEADLINE)
            return MIN(wake, 0);
        uint64_t now_ns = clock_now_ns(), limit_ns = run->request.limit_ns;
        if (limit_ns && now_ns - run->counting.target.started_ns >= limit_ns) {
            target_end(&run->counting.target);
            /* The last interval lasts until the target has ended. */
            TRY(counting_wait(&run->counting, 0, error));
            return 0;
        }
        TRY(read_interval(run, now_ns, error));
    }
}

static int send_profile(struct exact_engine *engine, const struct measure_sink *sink,
                        tly_error *error)
{
    size_t count;
    TRY(exact_profile_hold(engine, &count, error));
    for (size_t task = 0; task < count; task++) {
        TRY(exact_profile_visit_task(engine, task, sink->block, sink->context, error));
        TRY(exact_charges_visit_task(engine, task, sink->charge, sink->context, error));
        TRY(exact_calls_visit_task(engine, task, sink->tree, sink->context, error));
    }
    return 0;
}

static int run_once(const struct measure_request *request, const struct measure_sink *sink,
                    struct measure_outcome *outcome, tly_error *error)
{
    *outcome = (struct measure_outcome){0};
    TRY(launch_run_in_shell(request->before, error));
    AUTO(run_close) struct run run = {*request, sink};
    struct target *target = &run.counting.target;
    TRY(open_meters(&run, error));
    int code = counting_start(&run.counting, error);
    if (code < 0) {
        outcome->exit_status = target->launch.exec_failure ? target_exit_status(target) : 0;
        return code;
    }
    code = run_to_end(&run, error);
    if (code < 0) {
        /* Our failure is no reason to cut the command's work short, or to leave it behind. */
        if (target->launch.pid)
            target_wait(target, 0, NULL, 0, NULL);
        return code;
    }
    TRY(counting_finish(&run.counting, error));
    outcome->interruption = target->interruption;
    if (run.engine) {
        outcome->variation_sources = exact_variation_sources(run.engine);
        outcome->used_sources = exact_used_sources(run.engine);
        exact_check_counts(run.engine, &outcome->engine_failure);
    }
    TRY(sink->totals ? send_totals(&run, error) : 0);
    AUTO(exact_benchmarks_free) struct exact_benchmarks benchmarks = {0};
    if (run.engine && sink->benchmarks) {
        TRY(exact_benchmarks_read(&benchmarks, run.engine, error));
        TRY(sink->benchmarks(sink->context, &benchmarks, error));
    }
    if (run.engine && request->exact.profiled_counts &&
        (request->ignores_failure || !target_exit_status(target)))
        TRY(send_profile(run.engine, sink, error));
    outcome->exit_status = target_exit_status(target);
    outcome->is_status_lost = target->launch.is_lost;
    outcome->sets = run.counting.counters ? run.counting.counters->plan.sets : 0;
    return launch_run_in_shell(request->after, error);
}

int measure_run(const struct measure_request *request, const struct measure_sink *sink,
                struct measure_outcome *outcome, tly_error *error)
{
    if (request->multiplexing.mode != MULTIPLEX_NONE)
        return run_once(request, sink, outcome, error);
    AUTO(reruns_free) struct reruns reruns = {0};
    struct measure_request one_set = *request;
    /* After a run that fails, the next would not be doing the same work. */
    do {
        one_set.multiplexing.only_set++;
        TRY(run_once(&one_set, &(struct measure_sink){.totals = reruns_add, .context = &reruns},
                     outcome, error));
    } while (one_set.multiplexing.only_set < outcome->sets && !outcome->exit_status &&
             !outcome->interruption);
    int code = reruns_complete_metrics(&reruns, &request->metrics, error)
                   ?: sink->totals(sink->context, &reruns.rows, reruns.elapsed_ns, error);
    outcome->exit_status = code < 0 ? 0 : outcome->exit_status;
    return code;
}
