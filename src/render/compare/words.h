/* The parts of a comparison that read the same in a terminal and in Markdown. */
#pragma once

#include "base/text.h"
#include "render/compare/comparison.h"

enum {
    PATHS_SHOWN = 5,
    FUNCTIONS_SHOWN = 10,
};

struct long_text words_amount(const struct series *series, double value);
struct long_text words_signed(int64_t count);

/* A judgement's row of a table. */
struct judgement_words {
    struct long_text before, after, change, interval, verdict;
};

struct judgement_words words_judgement(const struct result *result,
                                       const struct judgement *judgement);
/* "past the limit", with the benchmark's own if it has one. */
struct long_text words_past_limit(const struct comparison *comparison, const struct result *result);
/* What a benchmark's values are of, if not of all its work, such as "per call"; or "". */
struct long_text words_basis(const struct result *result);

/* How many of the causes are large enough to be named. */
size_t words_cause_count(const struct causes *causes);
const char *words_cause(const struct cause *cause);
/* "main > parse > lex", from the benchmark or main if that is on it. NULL if memory ran out. */
char *words_path(const struct result *result, const struct path_change *path);
struct long_text words_function(const struct changes *changes, size_t row);
/* The event by which functions and paths are listed. */
const char *words_profiled_event(const struct candidate *candidate);

/* The benchmarks that have changed: first those that fail, and then by the size of the change. The
 * caller frees the array, which is cut short if memory runs out. */
typedef ARRAY(const struct result *) result_pointers;
result_pointers words_changed_benchmarks(const result_list *results);
/* How many of those are worth explaining. */
size_t words_explained_count(const result_pointers *changed);
/* Whether the whole command's difference is worth explaining, beside those of its benchmarks. */
bool words_explain_whole(const result_list *results, const result_pointers *changed);
/* A sentence on what the gate left unjudged, or NULL. */
const char *words_unjudged(const result_list *results);

/* The first of a candidate's events whose counts miss some work, or NULL. */
const struct series *words_first_partial(const struct candidate *candidate);
struct long_text words_failures(const struct candidate *candidate);
bool words_has_allowance(const struct comparison *comparison, size_t position);
/* These two go on from the command's name, and end their last line. */
void words_write_allowance(FILE *out, const struct comparison *comparison, size_t position,
                           const char *indent);
void words_write_variation(FILE *out, const struct candidate *candidate, const char *bullet);
void words_write_method(FILE *out, const struct comparison *comparison);
