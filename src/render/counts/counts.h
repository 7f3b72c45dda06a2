/* Counts for programs to read: JSON lines, CSV, and the columns of `perf stat -x`. */
#pragma once

#include "metric/metric.h"
#include "model/model_file.h"
#include "render/format/json.h"

#include <stdio.h>

/* `command` and `model` may be NULL. */
void counts_write_json_header(FILE *out, char *const *command, const struct metrics *metrics,
                              const struct event_list *events, const struct named_model *model);
/* The parts of that header, for others that are like it. */
void counts_open_json_header(struct json *json, char *const *command);
void counts_write_machine(struct json *json);
void counts_write_model(struct json *json, const struct named_model *model);

void counts_write_json(FILE *out, const row_list *rows);

void counts_write_csv_header(FILE *out);
void counts_write_csv(FILE *out, const row_list *rows);

/* As perf does, it leaves out the total if the target is split. */
void counts_write_perf(FILE *out, const row_list *rows, const char *separator, uint64_t elapsed_ns);
