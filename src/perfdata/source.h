/* Opening a recording: a file, a stream, or the folder that `perf record --threads` writes. */
#pragma once

#include "perfdata/recording.h"
#include "perfdata/stream.h"

struct source_part {
    struct record_stream stream; /* whose descriptor the source owns */
    uint64_t latest_time;        /* for the reader, who takes from the part that lags */
    bool ended;
};

struct recording_source {
    ARRAY(struct source_part) parts; /* more than one only for a folder */
    uint64_t start;                  /* of the first part's records */
    uint64_t size;                   /* of all the files; 0 for a pipe */
    uint64_t missing;                /* bytes of records that the header promises in vain */
    bool lacks_size;                 /* the recorder never came back to finish the header */
};

/* Reads the header and the features into `recording`. "-" is standard input. */
int source_open(struct recording_source *source, const char *path, struct recording *recording,
                tly_error *error);
/* Moves the rest of the first part, which is a pipe, to a temporary file that can be read twice. */
int source_copy_pipe(struct recording_source *source, tly_error *error);
/* Takes a zeroed one, and one that failed to open. */
void source_close(struct recording_source *source);
