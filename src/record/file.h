/* The sink that writes a perf.data. */
#pragma once

#include "perfdata/writer.h"
#include "record/recorder.h"

struct record_file {
    struct output_file destination;
    struct perfdata_writer *writer;
};

/* Even if it fails, call record_file_close. */
int record_file_open(struct record_file *file, const char *path, tly_error *error);
/* Writes the header, with this process's command line, and gives the sink for the records. */
int record_file_begin(struct record_file *file, const struct record_stats *stats, bool compresses,
                      struct record_sink *sink, tly_error *error);

void record_file_close(struct record_file *file);
