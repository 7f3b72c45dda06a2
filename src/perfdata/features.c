/* The optional sections that describe the machine, the events and the objects. */
#include "base/command_line.h"
#include "base/scope.h"
#include "base/text.h"
#include "perfdata/recording.h"

static int read_string(struct recording *recording, struct cursor *contents, const char **text)
{
    struct cursor bytes = cursor_part(contents, cursor_u32(contents));
    if (contents->overrun)
        return -EBADMSG;
    *text = recording_keep_text(recording, bytes);
    return *text ? 0 : -ENOMEM;
}

static int read_command(struct recording *recording, struct cursor contents)
{
    char line[1024] = "";
    size_t length = 0;
    for (uint32_t left = cursor_u32(&contents); left && length < sizeof line; left--) {
        const char *word;
        TRY(read_string(recording, &contents, &word));
        length +=
            snprintf(line + length, sizeof line - length, "%s", length ? word : basename(word)) + 1;
    }
    command_line_join(line, MIN(length, sizeof line - 1)); /* perf hides no secrets */
    recording->command = intern_string(&recording->strings, line);
    return recording->command ? 0 : -ENOMEM;
}

static int read_event_names(struct recording *recording, struct cursor contents)
{
    uint32_t count = cursor_u32(&contents), attr_size = cursor_u32(&contents);
    for (uint32_t i = 0; i < count; i++) {
        cursor_bytes(&contents, attr_size);
        uint64_t id_count = cursor_u32(&contents);
        const char *name;
        TRY(read_string(recording, &contents, &name));
        struct cursor ids = cursor_part(&contents, id_count * sizeof(uint64_t));
        const uint64_t *by_id = map_find(&recording->event_by_id, cursor_u64(&ids));
        size_t event = id_count && by_id ? *by_id : i;
        if (event < recording->events.count && name[0])
            recording->events.items[event].name = name;
    }
    return contents.overrun ? -EBADMSG : 0;
}

static int read_builds(struct recording *recording, struct cursor contents)
{
    while (cursor_left(&contents)) {
        cursor_u32(&contents); /* the record's type */
        uint16_t misc = cursor_u16(&contents), size = cursor_u16(&contents);
        TRY(recording_add_build(recording, misc,
                                cursor_part(&contents, size - sizeof(struct perf_event_header))));
    }
    return 0;
}

int recording_add_feature(struct recording *recording, uint64_t feature, struct cursor contents)
{
    switch (feature) {
    case PERFDATA_FEATURE_TRACING_DATA:
        return recording_add_tracepoints(recording, contents);
    case PERFDATA_FEATURE_BUILD_ID:
        return read_builds(recording, contents);
    case PERFDATA_FEATURE_HOSTNAME:
        return read_string(recording, &contents, &recording->host);
    case PERFDATA_FEATURE_OS_RELEASE:
        return read_string(recording, &contents, &recording->release);
    case PERFDATA_FEATURE_ARCH:
        return read_string(recording, &contents, &recording->architecture);
    case PERFDATA_FEATURE_COMMAND_LINE:
        return read_command(recording, contents);
    case PERFDATA_FEATURE_EVENT_DESCRIPTIONS:
        return read_event_names(recording, contents);
    default:
        /* A stream's features end with an empty one past the last that its writer knew. */
        recording->unknown_features += feature >= PERFDATA_FEATURE_LIMIT && cursor_left(&contents);
        return 0;
    }
}

static int add_tracepoint(struct recording *recording, const char *system, struct cursor text)
{
    const char *format = recording_keep_text(recording, text);
    if (!format)
        return -ENOMEM;
    const char *id = strstr(format, "\nID: ");
    if (!text_starts_with(format, "name: ") || !id)
        return -EBADMSG;
    const char *name = format + strlen("name: ");
    struct recorded_tracepoint tracepoint = {
        .id = strtoull(id + strlen("\nID: "), NULL, 10),
        .name = intern_format(&recording->strings, "%.255s:%.*s", system, (int)(id - name), name),
        .format = format};
    return tracepoint.name && ARRAY_PUSH(&recording->tracepoints, tracepoint) ? 0 : -ENOMEM;
}

static int read_system(struct recording *recording, struct cursor *data, const char *system)
{
    for (uint32_t left = cursor_u32(data); left; left--)
        TRY(add_tracepoint(recording, system, cursor_part(data, cursor_u64(data))));
    return data->overrun ? -EBADMSG : 0;
}

int recording_add_tracepoints(struct recording *recording, struct cursor tracing_data)
{
    struct cursor *data = &tracing_data;
    cursor_string(data);   /* the magic number and the version */
    cursor_bytes(data, 6); /* the byte order, the size of a long and of a page */
    for (int header = 0; header < 2; header++) {
        cursor_string(data);
        cursor_bytes(data, cursor_u64(data));
    }
    TRY(read_system(recording, data, "ftrace"));
    for (uint32_t left = cursor_u32(data); left; left--)
        TRY(read_system(recording, data, cursor_string(data)));
    return 0;
}

const struct recorded_tracepoint *recording_tracepoint(const struct recording *recording,
                                                       const struct perf_event_attr *attr)
{
    ARRAY_EACH (tracepoint, &recording->tracepoints)
        if (attr->type == PERF_TYPE_TRACEPOINT && tracepoint->id == attr->config)
            return tracepoint;
    return NULL;
}
