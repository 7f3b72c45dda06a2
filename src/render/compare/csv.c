/* A comparison as CSV: a row for each event of each command and benchmark. New columns go at the
 * end. */
#include "render/format/csv.h"

#include "base/text.h"
#include "render/compare/comparison.h"

#include <math.h>

static void write_text(FILE *out, const char *text)
{
    fputc(',', out);
    csv_write_text(out, text ?: "", ",");
}

static void write_number(FILE *out, double number)
{
    fprintf(out, ",%s", isfinite(number) ? text_real(number).text : "");
}

/* A negative number stays a number, since it is no formula. */
static void write_parameter(FILE *out, const char *value)
{
    double number;
    if (text_to_double(value, &number) && *value == '-')
        fprintf(out, ",%s", value);
    else
        write_text(out, value);
}

/* A first command's `judgement` is NULL. */
static void write_row(FILE *out, const struct candidate *candidate, const struct result *result,
                      const struct series *series, const struct judgement *judgement)
{
    csv_write_text(out, candidate->name, ",");
    write_text(out, result->benchmark);
    write_text(out, series->event);
    write_text(out, series->unit);
    write_text(out, tly_source_name(series->source));
    struct summary summary = series_summary(series);
    const double numbers[] = {(double)series->values.count,
                              (double)candidate->failed_runs,
                              summary.median,
                              summary.mean,
                              summary.stddev,
                              summary.min,
                              summary.max,
                              judgement ? judgement->ratio : NAN,
                              judgement ? judgement->low : NAN,
                              judgement ? judgement->high : NAN};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        write_number(out, numbers[i]);
    write_text(out, judgement ? verdict_name(judgement->verdict) : NULL);
    write_text(out, !judgement ? NULL : judgement->fails ? "true" : "false");
    write_text(out, series->missing ?: series->partial);
}

/* Side 0 of the second command's results is the first command, in the same units. */
static void write_side(FILE *out, const struct candidate *candidate, const struct result *result,
                       int side, bool is_judged, size_t parameter_count)
{
    const struct benchmark *benchmark = result->sides[side];
    uint64_t iterations = benchmark ? benchmark->iterations : 0;
    if (result->benchmark && !benchmark && !side)
        return;
    ARRAY_EACH (judgement, &result->judgements) {
        struct series absent = {judgement->a->event, judgement->a->unit, judgement->a->source,
                                .missing = "the benchmark did not run"};
        const struct series *series = !side                                   ? judgement->a
                                      : judgement->verdict == VERDICT_REMOVED ? &absent
                                                                              : judgement->b;
        write_row(out, candidate, result, series, is_judged ? judgement : NULL);
        write_number(out, benchmark ? result->calls[side] : NAN);
        write_number(out, iterations ? (double)iterations : NAN);
        write_text(out, !result->is_per_call ? NULL : iterations ? "iteration" : "call");
        for (size_t i = 0; i < parameter_count; i++)
            write_parameter(out, candidate->parameters.count ? candidate->parameters.items[i].value
                                                             : "");
        fputc('\n', out);
    }
}

void comparison_write_csv(FILE *out, const struct comparison *comparison)
{
    const parameter_values *parameters = &ARRAY_LAST(&comparison->candidates)->parameters;
    fputs("command,benchmark,event,unit,source,n,failed_runs,median,mean,stddev,min,max,ratio,low,"
          "high,verdict,fails,reason,calls,iterations,per",
          out);
    ARRAY_EACH (parameter, parameters)
        write_text(out, FORMATTED("parameter_%s", parameter->name));
    fputc('\n', out);
    for (size_t position = 0; position < comparison->candidates.count; position++) {
        bool is_reference = !position && comparison->candidates.count > 1;
        ARRAY_EACH (result, &comparison->results.items[position + is_reference])
            write_side(out, &comparison->candidates.items[position], result, !is_reference,
                       position > 0, parameters->count);
    }
}
