/* Writes each output as a temporary file, which replaces the earlier file only when it is
 * published. A failed start, a full disk or a signal therefore loses nothing. */
#pragma once

#include "os/file/safe_path.h"

#include <stdio.h>

enum output_kind {
    OUTPUT_RESULTS,  /* keeps the earlier file's owner and mode */
    OUTPUT_FOLLOWED, /* no temporary file, so that `tail -f` can open it before there are results */
    OUTPUT_APPENDED, /* adds to the earlier file, as other processes may at the same time */
    OUTPUT_WHOLE,    /* must be replaced atomically, so that readers never see a part */
    OUTPUT_RECORDING, /* private to its owner; the earlier file becomes NAME.old */
};

/* A zeroed one is closed. */
struct output_file {
    FILE *out;
    const char *name; /* for messages */
    bool is_stream;   /* a standard stream, a pipe or a device, so not for seeking */

    enum output_kind kind;
    struct safe_path resolved;
    bool is_temporary, has_old_content;
    bool is_placeholder;     /* made empty for those who follow it, and not yet published */
    char temporary_name[48]; /* empty while it has none */
};

/* "-" is standard output, and NULL is standard error. Opening proves that the file can be written.
 * `path` must outlive the file. Even if it fails, call output_file_close. */
int output_file_open(struct output_file *file, const char *path, enum output_kind kind,
                     tly_error *error);
/* Flushes it, and gives it its name if it has none yet. Writing may go on. */
int output_file_publish(struct output_file *file, tly_error *error);
/* Publishes it for the last time. */
int output_file_finish(struct output_file *file, tly_error *error);
/* Throws away a temporary file that was never published. */
void output_file_close(struct output_file *file);
