/* A comparison as JSON lines. */
#include "measure/variation.h"
#include "render/compare/comparison.h"

#include <string.h>

static void write_paths(struct json *json, const struct changes *changes)
{
    JSON_ARRAY(json, "paths");
    ARRAY_EACH (path, &changes->paths) {
        JSON_OBJECT(json, NULL);
        json_signed(json, "change", path->cost);
        JSON_ARRAY(json, "functions");
        for (size_t i = 0; i < path->depth; i++)
            json_append_string(json, path->names[i]);
    }
}

static void write_variation(struct json *json, const struct candidate *candidate)
{
    struct variation_cause causes[MAX_VARIATION_CAUSES];
    size_t count = variation_causes(candidate->variation_sources, causes);
    JSON_ARRAY(json, "varies_with");
    for (size_t i = 0; i < count; i++)
        json_append_string(json, causes[i].name);
}

void candidate_write_json(struct json *json, const struct candidate *candidate)
{
    json_string(json, "command", candidate->command);
    if (strcmp(candidate->name, candidate->command) != 0)
        json_string(json, "name", candidate->name);
    if (candidate->failed_runs)
        json_unsigned(json, "failed_runs", candidate->failed_runs);
    if (candidate_varies(candidate))
        write_variation(json, candidate);
    if (!candidate->parameters.count)
        return;
    JSON_OBJECT(json, "parameters");
    ARRAY_EACH (parameter, &candidate->parameters)
        json_string(json, parameter->name, parameter->value);
}

static void write_origin(struct json *json, const struct series *series,
                         const struct named_model *model)
{
    json_string(json, "unit", series->unit);
    json_string(json, "source", tly_source_name(series->source));
    if (model && series->source == TLY_SOURCE_SIMULATED)
        json_string(json, "model", model->label);
    json_unsigned(json, "n", series->values.count);
}

static void write_subject(struct json *json, const struct candidate *candidate,
                          const struct result *result, const struct series *series)
{
    json_string(json, "event", series->event);
    candidate_write_json(json, candidate);
    if (!result->benchmark)
        return;
    bool side = result->sides[AFTER];
    json_string(json, "benchmark", result->benchmark);
    json_real(json, "calls", result->calls[side]);
    if (result->sides[side]->iterations)
        json_unsigned(json, "iterations", result->sides[side]->iterations);
    if (result->is_per_call)
        json_string(json, "per", result->sides[side]->iterations ? "iteration" : "call");
}

static void write_summary(struct json *json, const struct series *series)
{
    struct summary summary = series_summary(series);
    json_real(json, "median", summary.median);
    json_real(json, "mean", summary.mean);
    json_real(json, "stddev", summary.stddev);
    json_real(json, "min", summary.min);
    json_real(json, "max", summary.max);
    if (series->missing || series->partial)
        json_string(json, "reason", series->missing ?: series->partial);
}

static void write_judgement(struct json *json, const struct result *result,
                            const struct judgement *judgement)
{
    const char *missing = judgement->a->missing ?: judgement->b->missing;
    const char *reason = missing ?: judgement->a->partial ?: judgement->b->partial;
    json_real(json, "ratio", judgement->ratio);
    json_real(json, "low", judgement->low);
    json_real(json, "high", judgement->high);
    json_string(json, "verdict", verdict_name(judgement->verdict));
    json_bool(json, "fails", judgement->fails);
    if (!missing && judgement->verdict != VERDICT_NEW)
        json_real(json, "a", series_median(judgement->a));
    if (!missing && judgement->verdict != VERDICT_REMOVED)
        json_real(json, "b", series_median(judgement->b));
    if (judgement_has_allowance(judgement))
        json_real(json, "surroundings", judgement->allowance.cost);
    if (reason || result->follows_clock)
        json_string(json, "reason", reason ?: "its work follows the clock");
}

static void write_causes(struct json *json, const struct causes *causes)
{
    static const char *const names[CAUSE_KINDS] = {
        [CAUSE_INSTRUCTIONS] = "instructions", [CAUSE_STALLS] = "slow-operations",
        [CAUSE_CACHE_MISSES] = "cache-misses", [CAUSE_MISPREDICTIONS] = "mispredictions",
        [CAUSE_SYSTEM_CALLS] = "system-calls", [CAUSE_PAGE_FAULTS] = "page-faults"};
    JSON_ARRAY(json, "causes");
    for (size_t i = 0; i < causes->count; i++) {
        JSON_OBJECT(json, NULL);
        json_string(json, "name", names[causes->list[i].kind]);
        json_signed(json, "change", causes->list[i].cycles);
    }
}

static void write_explanation(struct json *json, const struct result *result,
                              const struct series *series)
{
    if (result->causes.count && !strcmp(series->event, "cycles"))
        write_causes(json, &result->causes);
    if (result->changes.functions.count && series->is_profiled) {
        JSON_ARRAY(json, "functions");
        ARRAY_EACH (change, &result->changes.functions) {
            JSON_OBJECT(json, NULL);
            json_string(json, "name", change->name);
            json_signed(json, "change", change->cost);
        }
    }
    if (result->changes.paths.count && series->is_profiled)
        write_paths(json, &result->changes);
    if (result->rep_changes.paths.count && series_is_rep(series))
        write_paths(json, &result->rep_changes);
}

void comparison_write_json(FILE *out, const struct comparison *comparison)
{
    bool compares = comparison->candidates.count > 1;
    for (size_t position = compares; position < comparison->candidates.count; position++)
        ARRAY_EACH (result, &comparison->results.items[position])
            ARRAY_EACH (judgement, &result->judgements) {
                struct json json = {out};
                JSON_OBJECT(&json, NULL);
                write_subject(&json, &comparison->candidates.items[position], result, judgement->b);
                if (compares)
                    write_judgement(&json, result, judgement);
                else
                    write_summary(&json, judgement->b);
                write_origin(&json, judgement->b, comparison->model);
                if (comparison->fixed_date)
                    json_unsigned(&json, "fixed_date", comparison->fixed_date);
                write_explanation(&json, result, judgement->b);
            }
}
