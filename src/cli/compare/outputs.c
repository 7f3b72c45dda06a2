#include "cli/compare/outputs.h"

#include "render/compare/comparison.h"

#define FIELD(name) offsetof(struct outputs, name)

const struct command_option outputs_options[] = {
    {"json", 'j', NULL, option_flag, FIELD(json), "write one JSON object per line"},
    {"csv", 0, NULL, option_flag, FIELD(csv), "write CSV, with a header"},
    {"output", 'o', "FILE", option_text, FIELD(path), "write to FILE instead of standard output"},
    {"markdown", 0, "FILE", option_text, FIELD(export_paths[EXPORT_MARKDOWN]),
     "also write a summary in Markdown"},
    {"export-markdown", 0, "FILE", option_text, FIELD(export_paths[EXPORT_MARKDOWN])},
    {"export-csv", 0, "FILE", option_text, FIELD(export_paths[EXPORT_CSV]), "also write CSV"},
    {"export-bencher-v0", 0, "FILE", option_text, FIELD(export_paths[EXPORT_BENCHER_V0]),
     "also write Bencher Metric Format, version 0"},
    {"export-bencher-v1", 0, "FILE", option_text, FIELD(export_paths[EXPORT_BENCHER_V1]),
     "also write Bencher Metric Format, version 1"},
    {"export-github-benchmark", 0, "FILE", option_text,
     FIELD(export_paths[EXPORT_GITHUB_BENCHMARK]), "also write JSON for github-action-benchmark"},
    {0},
};

typedef void comparison_writer(FILE *out, const struct comparison *comparison);

static comparison_writer *const exporters[EXPORT_KINDS] = {
    [EXPORT_MARKDOWN] = comparison_write_markdown,
    [EXPORT_CSV] = comparison_write_csv,
    [EXPORT_BENCHER_V0] = comparison_write_bencher_v0,
    [EXPORT_BENCHER_V1] = comparison_write_bencher_v1,
    [EXPORT_GITHUB_BENCHMARK] = comparison_write_github_benchmark,
};

int outputs_open(struct outputs *outputs, bool is_quiet, tly_error *error)
{
    if (outputs->json && outputs->csv)
        return FAIL(error, EINVAL, "give --json or --csv; --export-csv FILE writes CSV as well");
    if (!is_quiet || outputs->json || outputs->csv || outputs->path)
        TRY(output_file_open(&outputs->results, outputs->path ?: "-", OUTPUT_RESULTS, error));
    for (int i = 0; i < EXPORT_KINDS; i++)
        if (outputs->export_paths[i])
            TRY(output_file_open(&outputs->exports[i], outputs->export_paths[i], OUTPUT_RESULTS,
                                 error));
    return 0;
}

static int write_to(struct output_file *file, comparison_writer *write,
                    const struct comparison *comparison, tly_error *error)
{
    if (!file->out)
        return 0;
    write(file->out, comparison);
    return output_file_finish(file, error);
}

int outputs_write(struct outputs *outputs, const struct comparison *comparison, tly_error *error)
{
    TRY(write_to(&outputs->results,
                 outputs->json  ? comparison_write_json
                 : outputs->csv ? comparison_write_csv
                                : comparison_write_text,
                 comparison, error));
    for (int i = 0; i < EXPORT_KINDS; i++)
        TRY(write_to(&outputs->exports[i], exporters[i], comparison, error));
    return 0;
}

void outputs_close(struct outputs *outputs)
{
    output_file_close(&outputs->results);
    for (int i = 0; i < EXPORT_KINDS; i++)
        output_file_close(&outputs->exports[i]);
}
