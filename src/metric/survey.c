#include "metric/survey.h"

#include "base/scope.h"
#include "count/perf/probe.h"
#include "metric/bind.h"
#include "metric/builtin.h"

#include <string.h>

static void try_metric(struct binder *binder, enum metric_origin origin,
                       const struct metric_definition *metric, tly_error *why)
{
    struct bound_metric bound = {0};
    bool is_available = !binder_bind(binder, origin, metric, &bound, why);
    ARRAY_EACH (step, &bound.steps)
        if (is_available && step->operation == OPERATION_NAME)
            is_available = !probe_event(&binder->inputs.events.items[step->event], why);
    if (is_available)
        why->code = 0;
    array_free(&bound.steps);
}

static bool is_overridden(const struct metric_library *library, enum metric_origin origin,
                          const char *name)
{
    enum metric_origin first = metric_library_origin_at(library, 1); /* after the user's */
    ARRAY_EACH (metric, &library->by_origin[first])
        if (origin != first && metric_answers_to(metric, name))
            return true;
    return false;
}

static int visit_origin(struct binder *binder, enum metric_origin origin,
                        const struct metric_survey *survey, tly_error *error)
{
    ARRAY_EACH (metric, &binder->library->by_origin[origin]) {
        if (!metric->description || !survey->wants(metric, survey->context) ||
            is_overridden(binder->library, origin, metric->name))
            continue;
        const char *name = metric_display_name(metric, &binder->inputs.storage);
        if (!name)
            return FAIL_MEMORY(error);
        tly_error why = {0};
        try_metric(binder, origin, metric, &why);
        survey->visit(metric, name, &why, survey->context);
    }
    return 0;
}

static void binder_free(struct binder *binder)
{
    event_list_free(&binder->inputs);
}

/* Those that only a simulated processor has. */
static void visit_simulated(const struct metric_library *library,
                            const struct metric_survey *survey)
{
    static const tly_error why = {
        -ENOTSUP, IF_EXACT_ENGINE("it needs --simulate", "it needs an x86-64 machine")};
    for (const struct metric_definition *metric = builtin_metrics; metric->name; metric++)
        if (!strcmp(metric->cpus ?: "", SIMULATED_CPU) &&
            !metric_library_find(library, ORIGIN_BUILTIN, metric->name, NULL) &&
            survey->wants(metric, survey->context))
            survey->visit(metric, metric->name, &why, survey->context);
}

int metrics_survey(struct catalog *catalog, const struct metric_survey *survey, tly_error *error)
{
    AUTO(metric_library_free) struct metric_library library;
    TRY(metric_library_open(&library, catalog, false, error));
    TRY(metric_library_read_catalog(&library, error));
    AUTO(binder_free) struct binder binder = {&library};
    TRY(visit_origin(&binder, ORIGIN_BUILTIN, survey, error));
    visit_simulated(&library, survey);
    return visit_origin(&binder, ORIGIN_CATALOG, survey, error);
}
