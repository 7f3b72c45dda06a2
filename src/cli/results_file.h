/* Where results go: standard error, standard output for "-", or the file of -o. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

struct results_file {
    FILE *out;
    const char *name;
    bool has_old_content, is_new;
};

/* `path` may be NULL. Opening proves that the file can be written, but an earlier result stays in
 * it until it is written over, or results_file_begin cuts off the rest. */
int results_file_open(struct results_file *file, const char *path, tly_error *error);
int results_file_begin(struct results_file *file, tly_error *error);
int results_file_flush(struct results_file *file, tly_error *error);
/* Some file systems report a full disk only now. */
int results_file_finish(struct results_file *file, tly_error *error);
/* Removes a file that was made for results that never came. */
void results_file_close(struct results_file *file);
