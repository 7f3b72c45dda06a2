/* Saved counts through to their merge, and baselines through to each output of their comparison. */
#include "fuzz/fuzz.h"

#include "compare/baseline.h"
#include "compare/explanation.h"
#include "compare/gate.h"
#include "compare/merge.h"
#include "count/result/table.h"
#include "render/compare/comparison.h"
#include "render/counts/counts.h"

#include <string.h>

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

/* No text from a baseline may become a tag. */
static void expect_markdown(struct fuzz_output *output)
{
    REQUIRE(!fflush(output->file));
    for (const char *at = output->text; (at = strchr(at, '<'));) {
        at += 1 + (at[1] == '/');
        REQUIRE(text_starts_with(at, "code>") || text_starts_with(at, "details>") ||
                text_starts_with(at, "summary>") || text_starts_with(at, "0.0001%"));
    }
    fuzz_expect_anything(output);
}

static void write_outputs(const struct comparison *comparison)
{
    AUTO(fuzz_expect_printable) struct fuzz_output text;
    comparison_write_text(fuzz_output_open(&text), comparison);
    AUTO(expect_markdown) struct fuzz_output markdown;
    comparison_write_markdown(fuzz_output_open(&markdown), comparison);
    AUTO(fuzz_expect_anything) struct fuzz_output csv;
    comparison_write_csv(fuzz_output_open(&csv), comparison);
    AUTO(fuzz_expect_json) struct fuzz_output json;
    comparison_write_json(fuzz_output_open(&json), comparison);
    comparison_write_bencher_v0(json.file, comparison);
    comparison_write_bencher_v1(json.file, comparison);
    comparison_write_github_benchmark(json.file, comparison);
}

/* As in a run, the first event explains the change, and those after the second have no row. */
static bool read_as_run(struct cursor input, struct candidate *later)
{
    struct baseline how;
    if (!fuzz_accepts(
            baseline_read(fuzz_write_file("scratch/run", input), &how, later, &fuzz_error)))
        return false;
    for (size_t i = 0; i < later->series.count; i++) {
        later->series.items[i].is_profiled = i == 0;
        later->series.items[i].is_detail = i > 1;
    }
    return later->series.count;
}

static void compare_baselines(struct cursor input)
{
    struct benchmark_limit limit = {"a*", 0.5};
    AUTO(comparison_free)
    struct comparison comparison = {
        .rules = {.margin = 0.01, .fail_above = 0.05, .limits = {.items = &limit, .count = 1}},
        .deciding_events = 1,
        .risk = RISK_OF_LAST_LOOK};
    REQUIRE(ARRAY_GROW_TO(&comparison.candidates, 1) && ARRAY_GROW_TO(&comparison.results, 1));
    struct candidate *saved = comparison.candidates.items, *later = saved + 1;
    struct baseline how;
    const char *path = fuzz_write_file("scratch/baseline", fuzz_part(&input));
    if (!fuzz_accepts(baseline_read(path, &how, saved, &fuzz_error)))
        return;
    struct candidate now = {.command = "./program /input"};
    fuzz_accepts(baseline_check(&how, saved, &now, &how.exact, &fuzz_error));
    arguments_match(saved->command, saved->surroundings.directory, now.command);
    comparison.is_exact = how.exact.is_explicit;
    comparison.model = exact_model_of(&how.exact);
    if (saved->surroundings.directory)
        fuzz_accepts(difference_find(&later->allowances.difference, &saved->surroundings,
                                     saved->command, now.command, &fuzz_error));
    if (!read_as_run(input, later) ||
        !fuzz_accepts(comparison_judge(&comparison, 1, &fuzz_error)) ||
        !fuzz_accepts(results_explain(&comparison.results.items[1], saved, later, &fuzz_error)))
        return;
    write_outputs(&comparison);
    fuzz_accepts(gate_check(&comparison, &(struct comparison_options){0}, &fuzz_error));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    bool is_baseline = fuzz_choice(&input) % 2;
    (is_baseline ? compare_baselines : merge_files)(input);
    return 0;
}
