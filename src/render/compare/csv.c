/* A comparison as CSV: a row for each event of each command. New columns go at the end. */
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

/* `judgement` is NULL for the first command. */
static void write_row(FILE *out, const struct candidate *candidate, const struct series *series,
                      const struct judgement *judgement)
{
    csv_write_text(out, candidate->name, ",");
    write_text(out, NULL);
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

void comparison_write_csv(FILE *out, const struct comparison *comparison)
{
    const parameter_values *parameters = &ARRAY_LAST(&comparison->candidates)->parameters;
    fputs("command,benchmark,event,unit,source,n,failed_runs,median,mean,stddev,min,max,ratio,low,"
          "high,verdict,fails,reason",
          out);
    ARRAY_EACH (parameter, parameters)
        write_text(out, FORMATTED("parameter_%s", parameter->name));
    fputc('\n', out);
    for (size_t position = 0; position < comparison->candidates.count; position++) {
        const struct candidate *candidate = &comparison->candidates.items[position];
        const struct judgement *judgements =
            position ? comparison->results.items[position].items->judgements.items : NULL;
        for (size_t i = 0; i < candidate->series.count && !candidate->series.items[i].is_detail;
             i++) {
            write_row(out, candidate, &candidate->series.items[i],
                      judgements ? &judgements[i] : NULL);
            for (size_t j = 0; j < parameters->count; j++)
                write_parameter(
                    out, candidate->parameters.count ? candidate->parameters.items[j].value : "");
            fputc('\n', out);
        }
    }
}
