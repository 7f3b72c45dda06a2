/* Builds records and hands them to the sink. */
#pragma once

#include "object/object.h"
#include "os/perf/decode.h"
#include "os/perf/ring.h"
#include "record/recorder.h"

struct output {
    struct record_sink sink;
    size_t tracking_event;
    tly_error *error; /* of the call that is under way */
    size_t size;      /* of the record being built; above the limit if it overflowed */
    union {
        struct perf_event_header header;
        uint64_t alignment;
        uint8_t bytes[RECORD_SIZE_LIMIT + 1];
    };
};

void output_begin(struct output *output, uint32_t type, uint16_t misc);

static inline void output_bytes(struct output *output, const void *bytes, size_t size)
{
    if (size && output->size + size <= sizeof output->bytes)
        memcpy(output->bytes + output->size, bytes, size);
    output->size += size;
}

static inline void output_u64(struct output *output, uint64_t value)
{
    output_bytes(output, &value, sizeof value);
}

static inline void output_u32_pair(struct output *output, uint32_t first, uint32_t second)
{
    output_bytes(output, (uint32_t[]){first, second}, sizeof(uint64_t));
}

/* With its NUL, and padding. */
void output_string(struct output *output, const char *text);

/* Appends a sample_id to the record that has been built, and sends it. Not for samples. */
int output_end_with_origin(struct output *output, size_t event, const struct sample_id *origin);

/* Each of the rest builds a whole record and sends it. */
/* The sample's counters and call chain must be in the attribute's layout already. */
int output_sample(struct output *output, size_t event, const struct perf_event_attr *attr,
                  uint16_t misc, const struct sample *sample);
/* `command_line` may be NULL. */
int output_thread_name(struct output *output, const struct sample_id *origin, const char *name,
                       const char *command_line, uint16_t misc);
int output_extension(struct output *output, enum perfdata_extension_kind kind, const void *bytes,
                     size_t size);
/* The functions that were marked in the object since its last export, if there are any. */
int output_names(struct output *output, struct object *object);
int output_end_of_round(struct output *output);
