/* The options of `compare` that say where its results go, and in which formats. */
#pragma once

#include "cli/command.h"
#include "compare/comparison.h"
#include "os/file/output_file.h"

enum export_kind {
    EXPORT_MARKDOWN,
    EXPORT_CSV,
    EXPORT_BENCHER_V0,
    EXPORT_BENCHER_V1,
    EXPORT_GITHUB_BENCHMARK,
    EXPORT_KINDS
};

/* A zeroed one is closed. */
struct outputs {
    bool json, csv;
    const char *path, *export_paths[EXPORT_KINDS];
    struct output_file results, exports[EXPORT_KINDS];
};

extern const struct command_option outputs_options[];

/* With `is_quiet`, only what an option asks for is written. */
int outputs_open(struct outputs *outputs, bool is_quiet, tly_error *error);
int outputs_write(struct outputs *outputs, const struct comparison *comparison, tly_error *error);
void outputs_close(struct outputs *outputs);
