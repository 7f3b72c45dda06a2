/* Writes a perf.data that is valid after every flush, and keeps it so if a write fails. */
#pragma once

#include "os/file/output_file.h"
#include "perfdata/description.h"

struct perfdata_writer;

/* Writes all that comes before the records. The destination must outlive the writer. Even if it
 * fails, call perfdata_writer_close. */
int perfdata_writer_open(struct perfdata_writer **writer, const struct output_file *destination,
                         const struct description *description, tly_error *error);
/* The first record is never compressed, so that a reader soon knows whose file this is. */
int perfdata_write(struct perfdata_writer *writer, const struct perf_event_header *record,
                   tly_error *error);
int perfdata_flush(struct perfdata_writer *writer, tly_error *error);
/* Flushes, and adds the table of the build IDs that the mappings had. */
int perfdata_writer_finish(struct perfdata_writer *writer, tly_error *error);
uint64_t perfdata_written_size(const struct perfdata_writer *writer);
void perfdata_writer_close(struct perfdata_writer *writer);
