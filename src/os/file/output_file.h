/* Every file that the tools write for users. It begins as a temporary file, and takes the place of
 * the earlier file only when it is published, so a false start, a full disk or a signal loses
 * nothing. */
#pragma once

#include "os/file/safe_path.h"

#include <stdio.h>

enum output_kind {
    OUTPUT_RESULTS,  /* keeps the earlier file's owner and mode */
    OUTPUT_FOLLOWED, /* no temporary file, so that `tail -f` can open it before there are results */
    OUTPUT_APPENDED, /* no temporary file: it adds to the earlier file, as others may at the same
                        time */
    OUTPUT_WHOLE,    /* results, but only a file whose readers never see a part will do */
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
 * `path` must outlive the file. Whatever it returns, call output_file_close. */
int output_file_open(struct output_file *file, const char *path, enum output_kind kind,
                     tly_error *error);
/* Flushes it, and gives it its name if it has none yet. Writing may go on. */
int output_file_publish(struct output_file *file, tly_error *error);
/* Publishes it for the last time. */
int output_file_finish(struct output_file *file, tly_error *error);
/* Throws away a temporary file that was never published. */
void output_file_close(struct output_file *file);
