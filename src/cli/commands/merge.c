#include "compare/merge.h"
#include "base/scope.h"
#include "cli/command.h"
#include "count/result/table.h"
#include "render/counts/counts.h"

struct settings {
    bool json, csv;
};

static const struct command_option options[] = {
    {"json", 'j', NULL, option_flag, offsetof(struct settings, json),
     "write one JSON object per line"},
    {"csv", 0, NULL, option_flag, offsetof(struct settings, csv), "write CSV, with a header"},
    {0},
};

static void print_missing(FILE *out, const struct merge *merge, const char *before)
{
    int first = merge_next_missing(merge, -1);
    if (first < 0)
        return;
    fprintf(out, "%smissing ranks:", before);
    for (int last; first >= 0; first = merge_next_missing(merge, last)) {
        for (last = first; merge_next_missing(merge, last) == last + 1;)
            last++;
        fprintf(out, " %d", first);
        if (last > first)
            fprintf(out, "-%d", last);
    }
    fputc('\n', out);
}

static void print_json_header(const struct merge *merge)
{
    struct json json = {stdout};
    counts_open_json_header(&json, merge->command.items);
    json_unsigned(&json, "merged", merge->files);
    if (merge->ranks)
        json_signed(&json, "ranks", merge->ranks);
    counts_write_model(&json, merge->model.label[0] ? &merge->model : NULL);
    json_open_array(&json, "missing_ranks");
    for (int rank = -1; (rank = merge_next_missing(merge, rank)) >= 0;)
        json_signed(&json, NULL, rank);
    json_close_array(&json);
    json_close_object(&json);
}

static int run(void *context, char **operands, tly_error *error)
{
    const struct settings *settings = context;
    if (!operands[0] || (settings->json && settings->csv))
        return FAIL(error, EINVAL,
                    operands[0] ? "give one of --json and --csv"
                                : "give the files that 'tallyho stat --json -o' saved");
    AUTO(merge_free) struct merge merge = {0};
    for (char **path = operands; *path; path++)
        TRY(merge_add_file(&merge, *path, error));
    AUTO(array_free) row_list rows = {0};
    TRY(merge_rows(&merge, &rows, error));
    if (settings->json) {
        print_json_header(&merge);
        counts_write_json(stdout, &rows);
    } else if (settings->csv) {
        print_missing(stderr, &merge, "tallyho: ");
        counts_write_csv_header(stdout);
        counts_write_csv(stdout, &rows);
    } else {
        printf(" The sum of %zu file%s%s\n", merge.files, merge.files == 1 ? "" : "s",
               ARRAY_LAST(&rows)->is_metric ? ", and the metrics of those sums" : "");
        print_missing(stdout, &merge, " ");
        putchar('\n');
        table_print(stdout, &rows, table_style_for(stdout));
        table_print_notes(stdout, &rows, table_style_for(stdout));
    }
    return 0;
}

const struct command merge_command = {
    .name = "merge",
    .summary = "Add up the counts of a parallel job's ranks",
    .usage = "[--json | --csv] FILE...",
    .examples = "  mpiexec -n 4 tallyho stat --json -o counts.%r -- ./solver\n"
                "  tallyho merge counts.*\n",
    .groups = {{NULL, options, 0}},
    .settings_size = sizeof(struct settings),
    .failure_status = EXIT_ERROR,
    .run = run,
};
