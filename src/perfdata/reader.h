/* Reading any perf.data, in memory that does not grow with the file. */
#pragma once

#include "perfdata/recording.h"
#include "perfdata/stream.h"

struct perfdata_visitor {
    /* Takes each of the kernel's records, in order of time, and each whole extension that holds at
     * its place, with its kind as `misc`. An error ends the reading. */
    int (*record)(void *context, const struct perfdata_record *record, tly_error *error);
    void *context;
    /* Called now and then, unless it is NULL. `size` is 0 for a pipe. */
    void (*progress)(void *context, uint64_t done, uint64_t size);
    void *progress_context;
};

/* Reads `path`, or standard input for "-", and fills the zeroed `recording` on the way. One that
 * was cut short is no error: it gives what it holds, and gets a fault. `error` is not NULL. */
int perfdata_read(const char *path, struct recording *recording,
                  const struct perfdata_visitor *visitor, tly_error *error);

/* Gives the cause for a negative errno value from the handling of a record. -EBADMSG means that the
 * record is too short. */
int perfdata_explain(int status, const struct perfdata_record *record, tly_error *error);
