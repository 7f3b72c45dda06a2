/* A recording's metadata: its events, build IDs and notes. A zeroed one is empty. A stream has
 * these among its first records, so the struct grows while the stream is read. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "object/build_id.h"
#include "perfdata/format.h"

enum {
    RECORDING_EVENT_LIMIT = 4096
};

struct described_event {
    struct perf_event_attr attr; /* in this machine's byte order; `size` is as it was recorded */
    const char *name;            /* NULL if the recording gives none; see recording_event_name */
    struct perfdata_event_stats stats; /* if the recording `is_ours` */
};

struct recorded_tracepoint {
    uint64_t id;
    const char *name;   /* "sched:sched_switch" */
    const char *format; /* the text of its format file */
};

struct recording {
    bool is_ours;                                        /* it has extensions, and so `stats` */
    const char *architecture, *host, *release, *command; /* each NULL if unknown */
    const char *model;                                   /* that simulated its events, or NULL */
    struct timespec created, modified;                   /* zero for a pipe */
    ARRAY(struct described_event) events;
    struct map event_by_id;
    struct map build_by_path; /* from a path to a struct build_id, both in `strings` */
    ARRAY(struct recorded_tracepoint) tracepoints;
    struct perfdata_stats stats;
    ARRAY(struct interned) names; /* for object_import, oldest first */
    size_t names_size;            /* the memory that those take */
    ARRAY(const char *) notes;    /* sentences that the recorder left for the reader */
    ARRAY(const char *) faults;   /* sentences on what is missing from it, or was skipped */
    uint64_t unknown_records, unknown_features, records_of_no_event, trace_blocks;
    struct intern strings;
};

/* These return 0, -ENOMEM, or -EBADMSG if the bytes are too few. */

/* `ids` holds a u64 for each of the event's descriptors. Gives -E2BIG past the limit. */
int recording_add_event(struct recording *recording, struct cursor attr, struct cursor ids);
int recording_add_feature(struct recording *recording, uint64_t feature, struct cursor contents);
int recording_add_tracepoints(struct recording *recording, struct cursor tracing_data);
/* These take a record's body. */
int recording_add_build(struct recording *recording, uint16_t misc, struct cursor body);
int recording_update_event(struct recording *recording, struct cursor body);
int recording_add_extension(struct recording *recording, unsigned kind, struct cursor contents);
PRINTF_LIKE(2) int recording_add_fault(struct recording *recording, const char *format, ...);

/* The recorded name, or the one that perf would make of the attribute. NULL if memory ran out. */
const char *recording_event_name(struct recording *recording, size_t event);
/* Each is NULL if the recording has none. */
const struct build_id *recording_build_id(const struct recording *recording, const char *path);
const struct recorded_tracepoint *recording_tracepoint(const struct recording *recording,
                                                       const struct perf_event_attr *attr);

/* A copy of the text, up to a NUL if it has one. NULL if memory ran out. */
const char *recording_keep_text(struct recording *recording, struct cursor text);
void recording_free(struct recording *recording);
