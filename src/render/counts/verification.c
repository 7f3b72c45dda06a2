#include "render/counts/verification.h"

#include "base/text.h"
#include "render/format/json.h"

#include <math.h>
#include <string.h>

static const char *method_of(const struct verification *result)
{
    return result->was_stepped ? "stepper" : "translator";
}

void verification_write_json(FILE *out, const struct verification *result, size_t event)
{
    const struct row *exact = &result->exact.items[event], *pmu = &result->measured.items[event];
    struct json json = {out};
    json_open_object(&json, NULL);
    json_string(&json, "event", pmu->count.event);
    json_string(&json, "against", exact->count.event);
    json_unsigned(&json, "exact", exact->count.raw);
    json_string(&json, "method", method_of(result));
    json_string(&json, "status", tly_status_name(pmu->count.status));
    if (pmu->count.reason)
        json_string(&json, "reason", pmu->count.reason);
    if (status_has_value(pmu->count.status)) {
        json_real(&json, "value", pmu->real);
        json_real(&json, "error", pmu->real - row_value(exact));
        json_unsigned(&json, "n", pmu->spread.n);
        json_real(&json, "min", pmu->spread.min);
        json_real(&json, "max", pmu->spread.max);
        json_real(&json, "stddev", pmu->spread.stddev);
    } else {
        json_null(&json, "value");
        json_null(&json, "error");
    }
    json_close_object(&json);
}

void verification_write_text(FILE *out, const struct verification *result, size_t event)
{
    const struct row *exact = &result->exact.items[event], *pmu = &result->measured.items[event];
    fputs("\n ", out);
    text_write_printable(out, pmu->count.event);
    if (strcmp(pmu->count.event, exact->count.event) != 0) {
        fputs(" against ", out);
        text_write_printable(out, exact->count.event);
    }
    fprintf(out, ", in user mode\n   exact  %19s  by the %s\n", text_grouped(exact->count.raw).text,
            method_of(result));
    if (!status_has_value(pmu->count.status)) {
        fprintf(out, "   PMU    %19s  %s\n", tly_status_name(pmu->count.status),
                pmu->count.reason ?: "");
        return;
    }
    double error = pmu->real - row_value(exact);
    fprintf(out, "   PMU    %19s  %s, the mean of %ju\n", text_grouped(llround(pmu->real)).text,
            tly_status_name(pmu->count.status), (uintmax_t)pmu->spread.n);
    fprintf(out, "   error  %+19.1f", error);
    if (exact->count.raw)
        fprintf(out, "  %+.6f%%", 100 * error / row_value(exact));
    fprintf(out, "\n   spread %19s  from %s to %s, standard deviation %.1f\n",
            text_grouped(pmu->spread.max - pmu->spread.min).text,
            text_grouped(pmu->spread.min).text, text_grouped(pmu->spread.max).text,
            pmu->spread.stddev);
}
