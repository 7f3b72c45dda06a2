/* Which metrics the user asked for. */
#include "metric/metric.h"

#include "base/nearest.h"
#include "base/scope.h"
#include "base/text.h"
#include "catalog/entry.h"
#include "event/modifiers.h"
#include "metric/builtin.h"
#include "metric/groups.h"

#include <string.h>

#define NAME_CHARACTERS LETTERS DIGITS "_.-"

enum {
    MOST_METRICS = 2048
};

struct planner {
    struct metrics *metrics;
    struct metric_library library;
    struct binder binder;
    bool skips_thresholds;
    tly_error *error;
};

static void planner_free(struct planner *planner)
{
    metric_library_free(&planner->library);
    event_list_free(&planner->binder.inputs);
}

/* Returns 1 and sets `added`, or returns 0 if it was asked for before. */
static int add_named(struct planner *planner, const struct metric_definition *definition,
                     struct metric **added)
{
    struct metrics *metrics = planner->metrics;
    struct metric metric = {
        .name = metric_display_name(definition, &metrics->storage),
        .remark = topdown_remark(definition->name),
    };
    if (metric.name && planner->binder.modifiers)
        metric.name =
            intern_format(&metrics->storage, "%s:%s", metric.name, planner->binder.modifiers);
    const char *unit;
    TRY(scale_unit_parse(definition->scale_unit, definition->name, &metric.scale, &unit,
                         planner->error));
    metric.unit = intern_string(&metrics->storage, unit);
    ARRAY_EACH (earlier, &metrics->list)
        if (earlier->name == metric.name)
            return 0;
    if (metrics->list.count == MOST_METRICS)
        return FAIL(planner->error, E2BIG, "a run may have at most %d metrics", MOST_METRICS);
    if (!metric.name || !metric.unit || !ARRAY_PUSH(&metrics->list, metric))
        return FAIL_MEMORY(planner->error);
    *added = ARRAY_LAST(&metrics->list);
    return 1;
}

static int mark_absent(struct planner *planner, struct metric *metric, const char *reason)
{
    array_free(&metric->bound.steps);
    metric->absence = intern_string(&planner->metrics->storage, reason);
    return metric->absence ? 0 : FAIL_MEMORY(planner->error);
}

/* A threshold that this machine can't compute takes nothing from its metric. */
static int add_threshold(struct planner *planner, enum metric_origin origin,
                         const struct metric_definition *definition, struct metric *metric,
                         tly_error *error)
{
    if (!definition->threshold || !*definition->threshold || planner->skips_thresholds)
        return 0;
    struct metric_definition threshold = *definition;
    threshold.formula = definition->threshold;
    int code = binder_bind(&planner->binder, origin, &threshold, &metric->threshold, error);
    if (code < 0) {
        array_free(&metric->threshold.steps);
        error_prefix(error, "its threshold");
        return code == -ENOTSUP ? 0 : code;
    }
    metric->remark_past_threshold =
        intern_format(&planner->metrics->storage, PAST_THRESHOLD " %s", metric->remark ?: "");
    return metric->remark_past_threshold ? 0 : FAIL_MEMORY(error);
}

static int add_metric(struct planner *planner, enum metric_origin origin,
                      const struct metric_definition *definition)
{
    struct metric *metric = NULL;
    TRY(add_named(planner, definition, &metric));
    tly_error why = {0};
    int code = metric ? binder_bind(&planner->binder, origin, definition, &metric->bound, &why) : 0;
    if (code == -ENOTSUP)
        return mark_absent(planner, metric, why.message);
    if (metric && !code)
        code = add_threshold(planner, origin, definition, metric, &why);
    if (code < 0 && planner->error) {
        *planner->error = why;
        error_prefix(planner->error, "metric '%.60s'", definition->name);
    }
    return code;
}

/* Returns how many answer to the name. */
static int add_from_library(struct planner *planner, const char *name)
{
    int count = 0;
    for (int index = 0; index < ORIGIN_COUNT && !count; index++) {
        enum metric_origin origin = metric_library_origin_at(&planner->library, index);
        if (origin == ORIGIN_CATALOG)
            TRY(metric_library_read_catalog(&planner->library, planner->error));
        ARRAY_EACH (definition, &planner->library.by_origin[origin]) {
            if (metric_answers_to(definition, name)) {
                TRY(add_metric(planner, origin, definition));
                count++;
            }
        }
    }
    return count;
}

static struct long_text why_absent(const struct planner *planner, const char *name)
{
    if (planner->binder.simulates)
        return text_format("the simulated processor has no such thing");
    bool is_simulated = false;
    for (const struct metric_definition *metric = builtin_metrics; metric->name; metric++)
        is_simulated |= IF_EXACT_ENGINE(true, false) && !strcmp(metric->name, name) &&
                        !strcmp(metric->cpus ?: "", SIMULATED_CPU);
    if (planner->library.lacks_pmu)
        return text_format("this machine has no PMU%s", is_simulated ? "; use --simulate" : "");
    return text_format("there is no built-in formula for CPU %s; try --catalog%s",
                       planner->library.cpu.text, is_simulated ? " or --simulate" : "");
}

/* A built-in metric of other CPUs is absent, and not misspelt. Returns how many there are. */
static int add_of_other_cpus(struct planner *planner, const char *name)
{
    int count = 0;
    for (const struct metric_definition *other = builtin_metrics; other->name; other++) {
        struct metric *metric = NULL;
        if (!metric_answers_to(other, name))
            continue;
        count++;
        /* A real CPU's first level of top-down has no share for the kernel. */
        if (metric_answers_to(other, "topdown") && strcasecmp(other->name, name) != 0 &&
            !strcmp(other->cpus ?: "", SIMULATED_CPU))
            continue;
        TRY(add_named(planner, other, &metric));
        if (metric)
            TRY(mark_absent(planner, metric, why_absent(planner, other->name).text));
    }
    return count;
}

static int fail_unknown(struct planner *planner, const char *name)
{
    struct nearest nearest = {.typed = name};
    for (int origin = 0; origin < ORIGIN_COUNT; origin++) {
        ARRAY_EACH (definition, &planner->library.by_origin[origin]) {
            char groups[512];
            snprintf(groups, sizeof groups, "%s", definition->groups);
            for (char *rest = groups; rest;)
                nearest_offer(&nearest, strsep(&rest, ";"));
            if (definition->description)
                nearest_offer(&nearest, definition->name);
        }
    }
    int code = FAIL(
        planner->error, ENOENT, "no metric or group is named '%s'%s", name,
        planner->library.by_origin[ORIGIN_CATALOG].count ? "" : "; a vendor's needs --catalog");
    error_hint(planner->error, "'tallyho list metrics' shows them; a formula is NAME=FORMULA");
    nearest_hint(&nearest, planner->error);
    return code;
}

static int add_formula(struct planner *planner, const char *name, const char *formula)
{
    struct intern *storage = &planner->metrics->storage;
    struct metric_definition definition = {intern_string(storage, name),
                                           intern_string(storage, formula), "", ""};
    ARRAY_EACH (earlier, &planner->metrics->list)
        if (!strcasecmp(earlier->name, name) && name != formula)
            return FAIL(planner->error, EEXIST, "two metrics are named '%s'", name);
    definition_list *definitions = &planner->library.by_origin[ORIGIN_USER];
    if (!definition.name || !definition.formula || !ARRAY_PUSH(definitions, definition))
        return FAIL_MEMORY(planner->error);
    return add_metric(planner, ORIGIN_USER, ARRAY_LAST(definitions));
}

/* NAME:MODIFIERS, which go to each of its core events. Returns how many answer to the name. */
static int add_with_modifiers(struct planner *planner, char *item)
{
    char *colon = strrchr(item, ':');
    if (!colon || !modifiers_are_plausible(colon + 1))
        return 0;
    *colon = '\0';
    planner->binder.modifiers = colon + 1;
    int count = add_from_library(planner, item) ?: add_of_other_cpus(planner, item);
    planner->binder.modifiers = NULL;
    *colon = ':';
    return count;
}

static int add_item(struct planner *planner, char *item)
{
    if (!*item)
        return FAIL(planner->error, EINVAL, "a metric's name is missing");
    char *after_name = item + strspn(item, NAME_CHARACTERS " \t");
    if (*after_name == '=' && after_name > item) {
        *after_name = '\0';
        return add_formula(planner, text_trim(item), text_trim(after_name + 1));
    }
    /* Catalogs have names such as "tma_info_%_of_loads", and ours are "cpu_atom/NAME/". */
    bool may_be_name = !item[strspn(item, NAME_CHARACTERS "%;")] || strrchr(item, '\0')[-1] == '/';
    if (item[strspn(item, NAME_CHARACTERS)])
        return (may_be_name ? add_from_library(planner, item) : add_with_modifiers(planner, item))
                   ?: add_formula(planner, item, item);
    return add_from_library(planner, item)
               ?: add_of_other_cpus(planner, item) ?: fail_unknown(planner, item);
}

/* Commas within brackets, quotes or a PMU's terms belong to a formula. */
static char *end_of_item(char *at)
{
    for (int depth = 0; *at && (*at != ',' || depth > 0); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"' || *at == '@')
            at = strchr(at + 1, *at) ?: at;
        else
            depth += (*at == '(') - (*at == ')');
    }
    return at;
}

static int add_items(struct planner *planner, const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    if (!copy)
        return FAIL_MEMORY(planner->error);
    for (char *item = copy, *end;; item = end + 1) {
        end = end_of_item(item);
        bool is_last = !EXCHANGE(*end, '\0');
        TRY(add_item(planner, text_trim(item)));
        if (is_last)
            return 0;
    }
}

int metrics_plan(struct metrics *metrics, const struct metrics_request *request,
                 struct event_list *events, tly_error *error)
{
    if (!request->text_count)
        return 0;
    AUTO(planner_free)
    struct planner planner = {metrics, .skips_thresholds = request->skips_thresholds,
                              .error = error};
    planner.binder = (struct binder){&planner.library, request->is_system_wide, request->simulates};
    TRY(metric_library_open(&planner.library, request->catalog, request->simulates, error));
    if (request->catalog->folder)
        TRY(metric_library_read_catalog(&planner.library, error));
    for (size_t i = 0; i < request->text_count; i++)
        TRY(add_items(&planner, request->texts[i]));
    TRY(metrics_place_events(metrics, &planner.binder, events, error));
    /* A run needs something to count, also if every metric is absent. */
    return events->events.count ? 0 : event_list_parse(events, "duration_time", NULL, error);
}

void metrics_free(struct metrics *metrics)
{
    ARRAY_EACH (metric, &metrics->list) {
        array_free(&metric->bound.steps);
        array_free(&metric->threshold.steps);
    }
    array_free(&metrics->list);
    intern_free(&metrics->storage);
}
