/* Saved counts through to their merge, and baselines through to a verdict. */
#include "fuzz/fuzz.h"

#include "compare/baseline.h"
#include "compare/explanation.h"
#include "compare/merge.h"
#include "count/result/table.h"
#include "render/counts/counts.h"

enum {
    MOST_FILES = 4
};

static void merge_files(struct cursor input)
{
    AUTO(merge_free) struct merge merge = {0};
    for (int i = 0; i < MOST_FILES && cursor_left(&input); i++) {
        const char *path = fuzz_write_file("scratch/counts", fuzz_part(&input));
        if (!fuzz_accepts(merge_add_file(&merge, path, &fuzz_error)))
            return;
    }
    AUTO(array_free) row_list rows = {0};
    REQUIRE(fuzz_accepts(merge_rows(&merge, &rows, &fuzz_error)));
    AUTO(fuzz_expect_json) struct fuzz_output json;
    counts_write_json(fuzz_output_open(&json), &rows);
    AUTO(fuzz_expect_anything) struct fuzz_output csv;
    counts_write_csv(fuzz_output_open(&csv), &rows);
    AUTO(fuzz_expect_printable) struct fuzz_output table;
    table_print(fuzz_output_open(&table), &rows, (struct table_style){0});
    table_print_notes(table.file, &rows, (struct table_style){0});
}

static void compare_baselines(struct cursor input)
{
    AUTO(candidate_free) struct candidate saved = {0}, later = {0};
    struct baseline how;
    const char *path = fuzz_write_file("scratch/baseline", fuzz_part(&input));
    if (!fuzz_accepts(baseline_read(path, &how, &saved, &fuzz_error)))
        return;
    struct candidate now = {.command = "./program input"};
    fuzz_accepts(baseline_check(&how, &saved, &now, &how.exact, &fuzz_error));
    if (!fuzz_accepts(baseline_read(fuzz_write_file(path, input), &how, &later, &fuzz_error)))
        return;
    AUTO(results_free) result_list results = {0};
    struct verdict_rules rules = {.margin = 0.01, .fail_above = 0.05};
    if (later.series.count && fuzz_accepts(results_judge(&results, &saved, &later, &rules, 1,
                                                         RISK_OF_LAST_LOOK, &fuzz_error)))
        fuzz_accepts(results_explain(&results, &saved, &later, &fuzz_error));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    bool is_baseline = fuzz_choice(&input) % 2;
    (is_baseline ? compare_baselines : merge_files)(input);
    return 0;
}
