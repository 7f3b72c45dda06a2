#include "record/file.h"

#include "base/scope.h"

int record_file_open(struct record_file *file, const char *path, tly_error *error)
{
    *file = (struct record_file){0};
    return output_file_open(&file->destination, path, OUTPUT_RECORDING, error);
}

static int write_record(void *writer, size_t event, const struct perf_event_header *record,
                        tly_error *error)
{
    (void)event;
    return perfdata_write(writer, record, error);
}

static int flush(void *writer, tly_error *error)
{
    return perfdata_flush(writer, error);
}

int record_file_begin(struct record_file *file, const struct record_stats *stats, bool compresses,
                      struct record_sink *sink, tly_error *error)
{
    const struct description description = {stats->layouts, stats->totals.event_count, compresses};
    TRY(perfdata_writer_open(&file->writer, &file->destination, &description, error));
    *sink = (struct record_sink){write_record, flush, file->writer};
    return 0;
}

void record_file_close(struct record_file *file)
{
    perfdata_writer_close(TAKE(file->writer));
    output_file_close(&file->destination);
}
