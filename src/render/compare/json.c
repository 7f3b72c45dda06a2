/* A comparison and a baseline as JSON lines. */
#include "object/object.h"
#include "render/compare/comparison.h"
#include "render/counts/counts.h"
#include "target/launch.h"

#include <limits.h>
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

static void write_command(struct json *json, const struct candidate *candidate)
{
    json_string(json, "command", candidate->command);
    if (strcmp(candidate->name, candidate->command) != 0)
        json_string(json, "name", candidate->name);
    if (candidate->failed_runs)
        json_unsigned(json, "failed_runs", candidate->failed_runs);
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

static void write_summary(FILE *out, const struct candidate *only, const struct series *series,
                          const struct named_model *model)
{
    struct summary summary = series_summary(series);
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", series->event);
    write_command(&json, only);
    json_real(&json, "median", summary.median);
    json_real(&json, "mean", summary.mean);
    json_real(&json, "stddev", summary.stddev);
    json_real(&json, "min", summary.min);
    json_real(&json, "max", summary.max);
    if (series->missing || series->partial)
        json_string(&json, "reason", series->missing ?: series->partial);
    write_origin(&json, series, model);
}

static void write_judgement(FILE *out, const struct candidate *later,
                            const struct judgement *judgement, const struct named_model *model)
{
    const char *missing = judgement->a->missing ?: judgement->b->missing;
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", judgement->b->event);
    write_command(&json, later);
    json_real(&json, "ratio", judgement->ratio);
    json_real(&json, "low", judgement->low);
    json_real(&json, "high", judgement->high);
    json_string(&json, "verdict", verdict_name(judgement->verdict));
    json_bool(&json, "fails", judgement->fails);
    if (missing) {
        json_string(&json, "reason", missing);
    } else {
        json_real(&json, "a", series_median(judgement->a));
        json_real(&json, "b", series_median(judgement->b));
        if (judgement->a->partial || judgement->b->partial)
            json_string(&json, "reason", judgement->a->partial ?: judgement->b->partial);
    }
    write_origin(&json, judgement->b, model);
    if (later->changes.functions.count && judgement->b->is_profiled) {
        JSON_ARRAY(&json, "functions");
        ARRAY_EACH (change, &later->changes.functions) {
            JSON_OBJECT(&json, NULL);
            json_string(&json, "name", change->name);
            json_signed(&json, "change", change->cost);
        }
    }
    if (later->changes.paths.count && judgement->b->is_profiled)
        write_paths(&json, &later->changes);
}

void comparison_write_json(FILE *out, const struct comparison *comparison)
{
    const struct candidate *first = comparison->candidates.items;
    if (comparison->candidates.count == 1)
        ARRAY_EACH (series, &first->series)
            write_summary(out, first, series, comparison->model);
    for (size_t position = 1, count; position < comparison->candidates.count; position++) {
        const struct judgement *judgements = comparison_judgements(comparison, position, &count);
        for (size_t i = 0; i < count; i++)
            write_judgement(out, &comparison->candidates.items[position], &judgements[i],
                            comparison->model);
    }
}

static void write_build(struct json *json, const struct candidate *candidate)
{
    char path[PATH_MAX];
    struct object *program;
    if (!launch_find_program(candidate->argv.items[0], path) ||
        object_open(&program, path, NULL, NULL, NULL) < 0)
        return;
    json_open_object(json, "build");
    json_string(json, "program", candidate->argv.items[0]);
    json_string(json, "build_id", build_id_text(object_build_id(program)).text);
    json_close_object(json);
    object_close(program);
}

static void write_series(FILE *out, const struct series *series)
{
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", series->event);
    json_string(&json, "unit", series->unit);
    json_string(&json, "source", tly_source_name(series->source));
    json_bool(&json, "user_only", series->is_user_only);
    if (series->missing) {
        json_string(&json, "reason", series->missing);
    } else {
        JSON_ARRAY(&json, "values");
        ARRAY_EACH (value, &series->values)
            json_real(&json, NULL, *value);
    }
}

void comparison_write_baseline(FILE *out, const struct candidate *candidate,
                               const struct baseline *how)
{
    struct json json = {out};
    json_open_object(&json, NULL);
    json_string(&json, "format", BASELINE_FORMAT);
    json_unsigned(&json, "version", BASELINE_FORMAT_VERSION);
    json_string(&json, "tallyho", TLY_VERSION);
    write_command(&json, candidate);
    if (candidate->input)
        json_string(&json, "input", candidate->input);
    json_string(&json, "events", how->events);
    json_bool(&json, "exact", how->exact.is_explicit);
    json_string(&json, "cpu_level", baseline_level_name(how->exact.cpu_level));
    json_string(&json, "pin", pins_text(how->exact.pinned.pins).text);
    json_bool(&json, "pin_random", how->exact.pins_random);
    counts_write_model(&json, exact_model_of(&how->exact));
    if (candidate->functions.event)
        json_string(&json, "profiled_event", candidate->functions.event);
    counts_write_machine(&json);
    write_build(&json, candidate);
    json_close_object(&json);
    ARRAY_EACH (series, &candidate->series)
        write_series(out, series);
    ARRAY_EACH (function, &candidate->functions.functions) {
        JSON_OBJECT(&json, NULL);
        json_string(&json, "function", function->called.name);
        json_unsigned(&json, candidate->functions.event ? "count" : "instructions", function->cost);
        json_string(&json, "object", function->called.object);
        if (*function->called.parameters)
            json_string(&json, "parameters", function->called.parameters);
        if (*function->called.unit)
            json_string(&json, "unit", function->called.unit);
    }
    JSON_OBJECT(&json, NULL);
    json_bool(&json, "end", true);
    if (!candidate->functions.paths.count)
        return;
    JSON_ARRAY(&json, "paths");
    ARRAY_EACH (path, &candidate->functions.paths) {
        json_unsigned(&json, NULL, path->parent);
        json_unsigned(&json, NULL, path->function);
        json_unsigned(&json, NULL, path->cost);
    }
}
