#include "compare/clock_probe.h"

#include "base/scope.h"

/* Work that follows the clock falls to a quarter. A runtime's timers change far less than this. */
#define FOLLOWING_RATIO 0.8

static double instructions_of(const series_list *list)
{
    return series_list_median(list, "instructions");
}

/* A harness that tells of one iteration may leave the loop to the benchmark, as Go's B.Loop does.
 */
static bool has_fixed_loop(const struct benchmark *benchmark)
{
    return benchmark->iterations > 1;
}

static bool is_due(const struct candidate *candidate, const result_list *results)
{
    ARRAY_EACH (result, results) {
        if (!result_is_compared(result) || result->defers ||
            (result->benchmark && has_fixed_loop(result->sides[AFTER])))
            continue;
        ARRAY_EACH (judgement, &result->judgements)
            if (judgement->ratio != 1 && judgement->b->source == TLY_SOURCE_EXACT)
                return candidate->has_read_clock;
        if (result->calls[BEFORE] != result->calls[AFTER])
            return candidate->has_read_clock;
    }
    return false;
}

static void note_followers(struct candidate *candidate, const struct candidate *probe)
{
    candidate->work_follows_clock =
        instructions_of(&probe->series) < FOLLOWING_RATIO * instructions_of(&candidate->series);
    ARRAY_EACH (benchmark, &candidate->benchmarks.list) {
        const struct benchmark *fast =
            benchmarks_find(&probe->benchmarks, benchmark->name, benchmark->iterations);
        double calls = series_median(&benchmark->calls);
        double fast_calls = fast ? series_median(&fast->calls) : 0;
        benchmark->calls_follow_clock = fast_calls != calls;
        benchmark->work_follows_clock =
            fast && !has_fixed_loop(benchmark) &&
            instructions_of(&fast->series) * calls <
                FOLLOWING_RATIO * instructions_of(&benchmark->series) * fast_calls;
    }
}

int clock_probe_run(struct comparison *comparison, const struct comparison_options *options,
                    size_t place, tly_error *error)
{
    struct candidate *later = &comparison->candidates.items[place];
    if (comparison->was_interrupted || !is_due(later, &comparison->results.items[place]))
        return 0;
    AUTO(candidate_free) struct candidate probe = {0};
    struct measure_request request = options->request;
    request.exact.has_fast_clock = request.ignores_failure = true;
    request.exact.simulates = false;
    TRY(comparison_run_once(comparison, later, &probe, &request, RUN_MEASURED, error));
    /* The faster clock may have made it time out. */
    later->is_clock_known = !probe.failed_runs || later->failed_runs;
    if (later->is_clock_known)
        note_followers(later, &probe);
    return comparison_judge(comparison, place, error);
}
