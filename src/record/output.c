#include "record/output.h"

#include "base/scope.h"

enum {
    WORD = sizeof(uint64_t),
    EXTENSION_PIECE_SIZE = 60 << 10
};

void output_begin(struct output *output, uint32_t type, uint16_t misc)
{
    output->header = (struct perf_event_header){.type = type, .misc = misc};
    output->size = sizeof output->header;
}

static void pad(struct output *output)
{
    output_bytes(output, &(uint64_t){0}, -output->size % WORD);
}

void output_string(struct output *output, const char *text)
{
    output_bytes(output, text, strlen(text) + 1);
    pad(output);
}

static void output_cursor(struct output *output, const struct cursor *cursor)
{
    output_bytes(output, cursor->at, cursor_left(cursor));
}

static int output_end(struct output *output, size_t event)
{
    if (output->size > RECORD_SIZE_LIMIT)
        return FAIL(output->error, E2BIG, "a record of %zu bytes is too large for the file",
                    output->size);
    output->header.size = output->size;
    return output->sink.write(output->sink.context, event, &output->header, output->error);
}

int output_end_with_origin(struct output *output, size_t event, const struct sample_id *origin)
{
    output_u32_pair(output, origin->pid, origin->tid);
    output_u64(output, origin->time);
    output_u32_pair(output, origin->cpu, 0);
    output_u64(output, event + 1);
    return output_end(output, event);
}

int output_sample(struct output *output, size_t event, const struct perf_event_attr *attr,
                  uint16_t misc, const struct sample *sample)
{
    const uint64_t type = attr->sample_type;
    output_begin(output, PERF_RECORD_SAMPLE, misc);
    output_u64(output, event + 1);
    output_u64(output, sample->ip);
    output_u32_pair(output, sample->origin.pid, sample->origin.tid);
    output_u64(output, sample->origin.time);
    if (type & PERF_SAMPLE_ADDR)
        output_u64(output, sample->address);
    output_u32_pair(output, sample->origin.cpu, 0);
    output_u64(output, sample->period);
    output_cursor(output, &sample->counters);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        output_u64(output, cursor_left(&sample->callchain) / WORD);
        output_cursor(output, &sample->callchain);
    }
    if (type & PERF_SAMPLE_RAW) {
        output_bytes(output, &(uint32_t){cursor_left(&sample->raw)}, sizeof(uint32_t));
        output_cursor(output, &sample->raw);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        output_u64(output, cursor_left(&sample->branches) / sizeof(struct perf_branch_entry));
        output_cursor(output, &sample->branches);
    }
    if (type & PERF_SAMPLE_WEIGHT)
        output_u64(output, sample->weight);
    if (type & PERF_SAMPLE_DATA_SRC)
        output_u64(output, sample->data_source);
    return output_end(output, event);
}

int output_thread_name(struct output *output, const struct sample_id *origin, const char *name,
                       const char *command_line, uint16_t misc)
{
    char cut[16]; /* as the kernel's are */
    snprintf(cut, sizeof cut, "%s", name);
    output_begin(output, PERF_RECORD_COMM, misc);
    output_u32_pair(output, origin->pid, origin->tid);
    output_string(output, cut);
    if (command_line) {
        output_u64(output, PERFDATA_EXTENSION_MAGIC);
        output_string(output, command_line);
    }
    return output_end_with_origin(output, output->tracking_event, origin);
}

int output_extension(struct output *output, enum perfdata_extension_kind kind, const void *bytes,
                     size_t size)
{
    for (size_t done = 0; done < size; done += EXTENSION_PIECE_SIZE) {
        struct perfdata_extension extension = {.header.type = PERFDATA_RECORD_EVENT_TYPE,
                                               .magic = PERFDATA_EXTENSION_MAGIC,
                                               .kind = kind,
                                               .continues = size - done > EXTENSION_PIECE_SIZE,
                                               .size = MIN(size - done, EXTENSION_PIECE_SIZE)};
        output->size = 0;
        output_bytes(output, &extension, sizeof extension);
        output_bytes(output, (const uint8_t *)bytes + done, extension.size);
        pad(output);
        TRY(output_end(output, output->tracking_event));
    }
    return 0;
}

int output_names(struct output *output, struct object *object)
{
    AUTO_FREE void *bytes = NULL;
    size_t size = 0;
    TRY(object_export(object, &bytes, &size, output->error));
    return output_extension(output, PERFDATA_EXTENSION_NAMES, bytes, size);
}

int output_end_of_round(struct output *output)
{
    output_begin(output, PERFDATA_RECORD_FINISHED_ROUND, 0);
    return output_end(output, output->tracking_event);
}
