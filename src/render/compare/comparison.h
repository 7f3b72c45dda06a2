/* The result of `compare`. */
#pragma once

#include "compare/baseline.h"
#include "compare/comparison.h"
#include "render/format/json.h"

#include <stdio.h>

void comparison_write_text(FILE *out, const struct comparison *comparison);
void comparison_write_markdown(FILE *out, const struct comparison *comparison);
void comparison_write_csv(FILE *out, const struct comparison *comparison);
void comparison_write_json(FILE *out, const struct comparison *comparison);
void comparison_write_bencher_v0(FILE *out, const struct comparison *comparison);
void comparison_write_bencher_v1(FILE *out, const struct comparison *comparison);
void comparison_write_github_benchmark(FILE *out, const struct comparison *comparison);

/* The fields that tell which command a line is of. */
void candidate_write_json(struct json *json, const struct candidate *candidate);

/* Saves a candidate's runs. The machine of `how` is not used. */
void comparison_write_baseline(FILE *out, const struct candidate *candidate,
                               const struct baseline *how);
