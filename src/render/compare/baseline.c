/* Writes a baseline, which compare/baseline.c reads. */
#include "object/object.h"
#include "render/compare/comparison.h"
#include "render/counts/counts.h"
#include "target/launch.h"

#include <limits.h>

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

static void write_surroundings(struct json *json, const struct surroundings *surroundings)
{
    JSON_OBJECT(json, "surroundings");
    json_string(json, "directory", surroundings->directory);
    json_unsigned(json, "user", surroundings->user);
    json_unsigned(json, "value_bytes", surroundings->value_bytes);
    JSON_ARRAY(json, "variables");
    ARRAY_EACH (name, &surroundings->names.by_number)
        json_append_string(json, name->bytes);
}

static void write_values(struct json *json, const char *key, const double *values, size_t count)
{
    JSON_ARRAY(json, key);
    for (size_t i = 0; i < count; i++)
        json_real(json, NULL, values[i]);
}

static void write_series(FILE *out, const struct series *series)
{
    struct json json = {out, .keeps_bytes = true};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", series->event);
    json_string(&json, "unit", series->unit);
    json_string(&json, "source", tly_source_name(series->source));
    json_bool(&json, "user_only", series->is_user_only);
    if (series->missing)
        json_string(&json, "reason", series->missing);
    else
        write_values(&json, "values", series->values.items, series->values.count);
    if (!series->missing && series->inside.count)
        write_values(&json, "in_benchmarks", series->inside.items, series->inside.count);
}

static void write_benchmark(FILE *out, const struct benchmark *benchmark)
{
    struct json json = {out, .keeps_bytes = true};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "benchmark", benchmark->name);
    if (benchmark->iterations)
        json_unsigned(&json, "iterations", benchmark->iterations);
    write_values(&json, "calls", benchmark->calls.values.items, benchmark->calls.values.count);
    json_open_object(&json, "values");
    ARRAY_EACH (series, &benchmark->series)
        if (!series->missing)
            write_values(&json, series->event, series->values.items, series->values.count);
    json_close_object(&json);
    JSON_ARRAY(&json, "costs");
    MAP_EACH (cost, &benchmark->costs) {
        json_unsigned(&json, NULL, cost->key);
        json_unsigned(&json, NULL, cost->value);
    }
}

void comparison_write_baseline(FILE *out, const struct candidate *candidate,
                               const struct baseline *how)
{
    struct json json = {out, .keeps_bytes = true};
    json_open_object(&json, NULL);
    json_string(&json, "format", BASELINE_FORMAT);
    json_unsigned(&json, "version", BASELINE_FORMAT_VERSION);
    json_string(&json, "tallyho", TLY_VERSION);
    candidate_write_json(&json, candidate);
    if (candidate->input)
        json_string(&json, "input", candidate->input);
    json_string(&json, "events", how->events);
    if (!how->hides_benchmarks) {
        JSON_ARRAY(&json, "benchmarks");
        ARRAY_EACH (pattern, &how->patterns)
            json_append_string(&json, *pattern);
    }
    json_bool(&json, "exact", how->exact.is_explicit);
    json_string(&json, "cpu_level", baseline_level_name(how->exact.cpu_level));
    json_string(&json, "pin", pins_text(how->exact.pinned.pins).text);
    if (how->exact.pinned.pins.mask & PIN_THREADS)
        json_unsigned(&json, "scheduler", SCHEDULER_VERSION);
    if (candidate->variation_sources & VARIES_BY_DATE && how->exact.pinned.pins.mask & PIN_CLOCK)
        json_unsigned(&json, "date", (uint64_t)*ARRAY_LAST(&candidate->dates.values));
    json_bool(&json, "pin_random", how->exact.pins_random);
    counts_write_model(&json, exact_model_of(&how->exact));
    if (candidate->functions.event)
        json_string(&json, "profiled_event", candidate->functions.event);
    counts_write_machine(&json);
    write_build(&json, candidate);
    if (how->surroundings.directory)
        write_surroundings(&json, &how->surroundings);
    json_close_object(&json);
    ARRAY_EACH (series, &candidate->series)
        write_series(out, series);
    ARRAY_EACH (benchmark, &candidate->benchmarks.list)
        write_benchmark(out, benchmark);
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
