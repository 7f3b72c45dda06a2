#include "render/counts/verification.h"

#include "base/text_table.h"
#include "render/format/json.h"

#include <math.h>
#include <string.h>

static const char *method_of(const struct verification *result)
{
    return result->was_stepped ? "stepper" : "translator";
}

/* The PMU is judged by an exact count, and a model by the PMU. */
static double error_of(const struct row *exact, const struct row *pmu)
{
    return exact->model ? row_value(exact) - pmu->real : pmu->real - row_value(exact);
}

void verification_write_json(FILE *out, const struct verification *result, size_t event)
{
    const struct row *exact = &result->exact.items[event], *pmu = &result->measured.items[event];
    struct json json = {out};
    JSON_OBJECT(&json, NULL);
    json_string(&json, "event", pmu->count.event);
    json_string(&json, "against", exact->count.event);
    json_unsigned(&json, tly_source_name(exact->count.source), exact->count.raw);
    if (exact->model)
        json_string(&json, "model", exact->model);
    json_string(&json, "method", method_of(result));
    json_string(&json, "status", tly_status_name(pmu->count.status));
    if (pmu->count.reason)
        json_string(&json, "reason", pmu->count.reason);
    if (status_has_value(pmu->count.status)) {
        json_real(&json, "value", pmu->real);
        json_real(&json, "error", error_of(exact, pmu));
        json_unsigned(&json, "n", pmu->spread.n);
        json_real(&json, "min", pmu->spread.min);
        json_real(&json, "max", pmu->spread.max);
        json_real(&json, "stddev", pmu->spread.stddev);
    } else {
        json_null(&json, "value");
        json_null(&json, "error");
    }
}

void verification_write_text(FILE *out, const struct verification *result, size_t event)
{
    const struct row *exact = &result->exact.items[event], *pmu = &result->measured.items[event];
    text_print(out, "\n %s", pmu->count.event);
    if (strcmp(pmu->count.event, exact->count.event) != 0)
        text_print(out, " against %s", exact->count.event);
    fputs(", in user mode\n", out);
    const struct text_table table = {out, {{3, -6}, {1, 19}, {2}}};
    TABLE_ROW(&table, exact->model ? "model" : "exact", text_grouped(exact->count.raw).text,
              exact->model ? FORMATTED("simulated by %s", exact->model)
                           : FORMATTED("by the %s", method_of(result)));
    if (!status_has_value(pmu->count.status)) {
        TABLE_ROW(&table, "PMU", tly_status_name(pmu->count.status), pmu->count.reason);
        return;
    }
    TABLE_ROW(&table, "PMU", text_grouped(llround(pmu->real)).text,
              FORMATTED("%s, the mean of %ju", tly_status_name(pmu->count.status),
                        (uintmax_t)pmu->spread.n));
    double error = error_of(exact, pmu), truth = exact->model ? pmu->real : row_value(exact);
    struct long_text share = exact->model
                                 ? text_format("%+.1f%%, of the model", 100 * error / truth)
                                 : text_format("%+.6f%%", 100 * error / truth);
    TABLE_ROW(&table, "error", FORMATTED("%+.1f", error), truth > 0 ? share.text : NULL);
    TABLE_ROW(&table, "spread", text_grouped(pmu->spread.max - pmu->spread.min).text,
              FORMATTED("from %s to %s, standard deviation %.1f",
                        text_grouped(pmu->spread.min).text, text_grouped(pmu->spread.max).text,
                        pmu->spread.stddev));
}
