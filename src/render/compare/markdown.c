/* A comparison in Markdown, for a pull request. */
#include "base/scope.h"
#include "base/text.h"
#include "render/compare/words.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_ROWS = 100 /* of each list of benchmarks, since GitHub limits the size of a comment */
};

/* No character that Markdown or HTML gives a meaning to is left. "www." would begin a link. */
static void write_text(FILE *out, const char *text)
{
    size_t length;
    for (const char *at = text; *at; at += length ?: 1) {
        unsigned char byte = *at, before = at > text ? at[-1] : 0;
        length = text_character_length(at);
        bool is_in_word = byte == '_' && isalnum(before) && isalnum((unsigned char)at[1]);
        bool is_in_link = at - text >= 3 && text_starts_with(at - 3, "www.");
        if (length > 1 || isalnum(byte) || (strchr(" -./,=+", byte) && !is_in_link) || is_in_word)
            fwrite(at, 1, length, out);
        else
            fprintf(out, "&#%d;", !length ? 0xfffd : MAX(byte, ' '));
    }
}

static void write_code(FILE *out, const char *text)
{
    fputs("<code>", out);
    write_text(out, text);
    fputs("</code>", out);
}

/* Its unit may come from a baseline or a catalog. */
static void write_amount(FILE *out, struct long_text amount)
{
    fputs(" | ", out);
    write_text(out, amount.text);
}

static void write_name(FILE *out, const struct result *result, const struct judgement *judgement,
                       bool has_event)
{
    fputs("| ", out);
    write_code(out, result->benchmark ?: judgement->b->event);
    if (*words_basis(result).text)
        fprintf(out, " (%s)", words_basis(result).text);
    if (has_event) {
        fputs(" | ", out);
        write_code(out, judgement->b->event);
    }
}

static void write_header(FILE *out, bool is_of_benchmarks)
{
    fprintf(out,
            "\n%s| Event | Before | After | Change | 95%% interval | Verdict |\n"
            "%s|---|--:|--:|--:|---|---|\n",
            is_of_benchmarks ? "| Benchmark " : "", is_of_benchmarks ? "|---" : "");
}

/* A benchmark has rows only for the events that decide. */
static void write_rows(FILE *out, const struct comparison *comparison, const struct result *result)
{
    ARRAY_EACH (judgement, &result->judgements) {
        if (result->benchmark && !judgement->decides)
            continue;
        struct judgement_words words = words_judgement(result, judgement);
        write_name(out, result, judgement, result->benchmark);
        write_amount(out, words.before);
        write_amount(out, words.after);
        fprintf(out, " | %s | %s | %s", words.change.text, words.interval.text, words.verdict.text);
        if (judgement->fails)
            fprintf(out, ", **%s**", words_past_limit(comparison, result).text);
        fputs(" |\n", out);
    }
}

static void write_changes_header(FILE *out, const char *event, const char *subject)
{
    fputs("\n| ", out);
    write_text(out, event);
    fprintf(out, " | %s |\n|--:|---|\n", subject);
}

static void write_change(FILE *out, int64_t change, const char *name)
{
    fprintf(out, "| %s | ", words_signed(change).text);
    write_code(out, name ?: "");
    fputs(" |\n", out);
}

static void write_paths(FILE *out, const struct result *result, const struct changes *changes,
                        const char *event)
{
    if (changes->paths.count)
        write_changes_header(out, event, "Call path");
    for (size_t i = 0; i < MIN(changes->paths.count, PATHS_SHOWN); i++) {
        AUTO_FREE char *path = words_path(result, &changes->paths.items[i]);
        write_change(out, changes->paths.items[i].cost, path);
    }
}

static void write_explanation(FILE *out, const struct candidate *later, const struct result *result)
{
    const struct changes *changes = &result->changes;
    size_t causes = result_has_changed(result) ? words_cause_count(&result->causes) : 0;
    if (result->benchmark && (causes || changes->paths.count || result->rep_changes.paths.count)) {
        fputs("\n#### ", out);
        write_code(out, result->benchmark);
        fputc('\n', out);
    }
    if (causes)
        fputs("\n| cycles | Cause |\n|--:|---|\n", out);
    for (const struct cause *cause = result->causes.list; cause < result->causes.list + causes;
         cause++)
        fprintf(out, "| %s | %s |\n", words_signed(cause->cycles).text, words_cause(cause));
    size_t functions = result->benchmark ? 0 : MIN(changes->functions.count, FUNCTIONS_SHOWN);
    if (functions)
        write_changes_header(out, words_profiled_event(later), "Function");
    for (size_t i = 0; i < functions; i++)
        write_change(out, changes->functions.items[i].cost, words_function(changes, i).text);
    write_paths(out, result, changes, words_profiled_event(later));
    write_paths(out, result, &result->rep_changes, REP_EVENT);
}

static bool is_new(const struct result *result)
{
    return result->judgements.items->verdict == VERDICT_NEW;
}

static bool is_removed(const struct result *result)
{
    return result->judgements.items->verdict == VERDICT_REMOVED;
}

static bool is_unchanged(const struct result *result)
{
    return !result_has_changed(result);
}

static size_t count_benchmarks(const result_list *results, bool test(const struct result *))
{
    size_t count = 0;
    ARRAY_EACH (result, results)
        count += result->benchmark && test(result);
    return count;
}

static void write_rest(FILE *out, size_t count)
{
    if (count > MOST_ROWS)
        fprintf(out, "\nand %zu more\n", count - MOST_ROWS);
}

static void write_names(FILE *out, const result_list *results, const char *heading,
                        bool test(const struct result *))
{
    size_t count = 0;
    ARRAY_EACH (result, results)
        if (result->benchmark && test(result) && count++ < MOST_ROWS) {
            fputs(count == 1 ? heading : ", ", out);
            write_code(out, result->benchmark);
        }
    fputs(count && count <= MOST_ROWS ? "\n" : "", out);
    write_rest(out, count);
}

static void write_unchanged(FILE *out, const struct comparison *comparison,
                            const result_list *results)
{
    size_t count = count_benchmarks(results, is_unchanged), written = 0;
    if (!count)
        return;
    fprintf(out, "\n<details><summary>%zu unchanged</summary>\n", count);
    write_header(out, true);
    ARRAY_EACH (result, results)
        if (result->benchmark && is_unchanged(result) && written++ < MOST_ROWS)
            write_rows(out, comparison, result);
    write_rest(out, count);
    fputs("\n</details>\n", out);
}

static void write_benchmarks(FILE *out, const struct comparison *comparison, size_t position,
                             const result_pointers *changed)
{
    const result_list *results = &comparison->results.items[position];
    size_t compared = count_benchmarks(results, result_is_compared);
    size_t failing = count_benchmarks(results, result_fails);
    fprintf(out, "\n%zu of %zu benchmark%s changed", changed->count, compared,
            compared == 1 ? "" : "s");
    if (failing)
        fprintf(out, ", and **%zu %s past the limit**", failing, failing == 1 ? "is" : "are");
    fputs(result_fails(results->items) ? ". The rest of the command is **past the limit**.\n"
                                       : ".\n",
          out);
    if (changed->count)
        write_header(out, true);
    for (size_t i = 0; i < MIN(changed->count, MOST_ROWS); i++)
        write_rows(out, comparison, changed->items[i]);
    write_rest(out, changed->count);
    write_names(out, results, "\nNew: ", is_new);
    write_names(out, results, "\nRemoved: ", is_removed);
    for (size_t i = 0; i < words_explained_count(changed); i++)
        write_explanation(out, &comparison->candidates.items[position], changed->items[i]);
    write_unchanged(out, comparison, results);
    fputs("\n#### The whole command\n", out);
}

static void write_comparison(FILE *out, const struct comparison *comparison, size_t position)
{
    const struct candidate *later = &comparison->candidates.items[position];
    const result_list *results = &comparison->results.items[position];
    fputs("### ", out);
    write_code(out, later->name);
    fputs(comparison->rules.is_paired ? " against " : " against the baseline of ", out);
    write_code(out, comparison->candidates.items->name);
    fputc('\n', out);
    AUTO(array_free) result_pointers changed = words_changed_benchmarks(results);
    if (results->count > 1)
        write_benchmarks(out, comparison, position, &changed);
    write_header(out, false);
    write_rows(out, comparison, results->items);
    if (words_explain_whole(results, &changed))
        write_explanation(out, later, results->items);
    if (words_unjudged(results))
        fprintf(out, "\n%s\n", words_unjudged(results));
    fputc('\n', out);
}

static void write_summary(FILE *out, const struct comparison *comparison)
{
    const result_list *results = comparison->results.items;
    fputs("### ", out);
    write_code(out, comparison->candidates.items->name);
    fputc('\n', out);
    for (size_t i = 0; i < MIN(results->count, 1 + MOST_ROWS); i++) {
        if (i < 2)
            fprintf(out,
                    "\n%s| Event | Median | Mean | Std. dev. | Min | Max "
                    "|\n%s|---|--:|--:|--:|--:|--:|\n",
                    i ? "| Benchmark " : "", i ? "|---" : "");
        ARRAY_EACH (judgement, &results->items[i].judgements) {
            if (i && !judgement->decides)
                continue;
            const struct series *series = judgement->b;
            struct summary of = series_summary(series);
            write_name(out, &results->items[i], judgement, i);
            const double amounts[] = {of.median, of.mean, of.stddev, of.min, of.max};
            for (size_t j = 0; j < LENGTH_OF(amounts); j++)
                write_amount(out, words_amount(series, amounts[j]));
            fputs(" |\n", out);
        }
    }
    write_rest(out, results->count - 1);
    fputc('\n', out);
}

void comparison_write_markdown(FILE *out, const struct comparison *comparison)
{
    if (comparison->candidates.count == 1)
        write_summary(out, comparison);
    for (size_t position = 1; position < comparison->candidates.count; position++)
        write_comparison(out, comparison, position);
    ARRAY_EACH (candidate, &comparison->candidates) {
        const struct series *series = words_first_partial(candidate);
        if (series) {
            write_code(out, series->event);
            fputs(" of ", out);
            write_code(out, candidate->name);
            fputs(" is ", out);
            write_code(out, series->partial);
            fputs("\n\n", out);
        }
        if (candidate->failed_runs) {
            write_code(out, candidate->name);
            fprintf(out, " %s.\n\n", words_failures(candidate).text);
        }
        size_t position = candidate - comparison->candidates.items;
        if (words_has_allowance(comparison, position)) {
            write_code(out, candidate->name);
            fputc(' ', out);
            words_write_allowance(out, comparison, position, "");
            fputc('\n', out);
        }
        if (candidate_varies(candidate) && (position || comparison->rules.is_paired)) {
            write_code(out, candidate->name);
            fputs("'s ", out);
            words_write_variation(out, candidate, "- ");
            fputc('\n', out);
        }
    }
    words_write_method(out, comparison);
}
