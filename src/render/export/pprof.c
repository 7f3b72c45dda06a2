/* Protocol buffers that follow each other read as one, with their lists joined. So each item is
 * written as a Profile of its own, and the whole is never in memory. */
#include "render/export/pprof.h"

#include "base/scope.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/notes.h"
#include "profile/table.h"

#include <fcntl.h>
#include <pprof.pb-c.h>
#include <string.h>
#include <zlib.h>

enum {
    COLUMNS_PER_EVENT = 2,
    LABELS_PER_THREAD = 3
};

struct writer {
    ProtobufCBuffer buffer; /* first, so that append() can find the rest */
    gzFile file;
    const struct profile *profile;
    struct intern texts;
    struct map functions; /* their IDs, by name and file */
    struct map owners;    /* by the address of a function's name, its object's */
    struct intern long_names;
    ARRAY(Pprof__Label) labels;
    int failure;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    struct writer *writer = (struct writer *)buffer;
    if (size && !writer->failure && !gzwrite(writer->file, bytes, size))
        writer->failure = errno ?: EIO;
}

#define WRITE_FIELDS(writer, ...)                                                                  \
    pprof__profile__pack_to_buffer(                                                                \
        &(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__},      \
        &(writer)->buffer)
#define WRITE_ITEM(writer, list, item)                                                             \
    WRITE_FIELDS(writer, .n_##list = 1, .list = (__typeof__(item)[]){item})

static int64_t text_number(struct writer *writer, const char *text)
{
    size_t known = writer->texts.by_number.count;
    ssize_t number = text ? intern_bytes(&writer->texts, text, strlen(text)) : -ENOMEM;
    if (number < 0) {
        writer->failure = ENOMEM;
    } else if ((size_t)number == known) {
        ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
        WRITE_ITEM(writer, texts, bytes);
    }
    return number;
}

static void write_column(struct writer *writer, const char *name, const char *unit)
{
    Pprof__Column column = PPROF__COLUMN__INIT;
    column.name_text = text_number(writer, name);
    column.unit_text = text_number(writer, unit);
    WRITE_ITEM(writer, columns, &column);
}

/* Calls are the same for every event, so the first that has them gives them. */
static const struct profile_event *event_with_calls(const struct profile *profile)
{
    ARRAY_EACH (event, &profile->events)
        if (event->has_calls)
            return event;
    return NULL;
}

static void write_columns(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO(intern_free) struct intern names = {0};
    ARRAY_EACH (event, &profile->events) {
        write_column(writer, event->name, strcmp(event->unit, "ns") ? "count" : "nanoseconds");
        write_column(writer, intern_format(&names, "%s samples", event->name), "count");
    }
    if (event_with_calls(profile))
        write_column(writer, "function calls", "count");
    int64_t first = profile->events.count ? text_number(writer, profile->events.items->name) : 0;
    bool has_times = profile->events.count && !profile->events.items->is_exact;
    WRITE_FIELDS(writer, .default_column_text = first,
                 .duration_ns = has_times ? (int64_t)profile->duration : 0);
}

static void write_comment(void *writer, const char *text)
{
    int64_t comment = text_number(writer, text);
    WRITE_ITEM((struct writer *)writer, comment_texts, comment);
}

static void write_mapping(struct writer *writer, size_t number)
{
    const struct profile_object *object = &writer->profile->objects.items[number];
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = number + 1;
    mapping.path_text = text_number(writer, object->path);
    mapping.build_id_text = text_number(writer, object->build_id);
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    WRITE_ITEM(writer, mappings, &mapping);
}

/* pprof sums functions by name. Of those in different objects, the heaviest keeps the bare name. */
static int choose_owners(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    ARRAY_EACH (event, &profile->events) {
        AUTO(array_free) profile_table table = {0};
        TRY(table_build(&table, profile, event, BY_FUNCTION));
        table_sort_by_total(&table);
        ARRAY_EACH (row, &table) {
            const struct profile_function *function = &profile->functions.items[row->subject];
            uint64_t *owner = map_upsert(&writer->owners, (uintptr_t)function->name);
            if (!owner)
                return -ENOMEM;
            *owner = *owner ?: (uintptr_t)profile->objects.items[function->object].name;
        }
    }
    return 0;
}

static const char *name_of(struct writer *writer, const struct profile_function *function)
{
    const char *object = writer->profile->objects.items[function->object].name;
    const uint64_t *owner = map_find(&writer->owners, (uintptr_t)function->name);
    return !owner || !strcmp((const char *)(uintptr_t)*owner, object)
               ? function->name
               : label_with_object(&writer->long_names, function->name, object);
}

/* Returns its ID. */
static uint64_t write_function(struct writer *writer, const struct profile_function *source)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name_text = text_number(writer, name_of(writer, source));
    function.file_text = text_number(writer, source->file ?: "");
    uint64_t *id = map_upsert(&writer->functions,
                              (uint64_t)function.name_text << 32 | (uint32_t)function.file_text);
    if (!id) {
        writer->failure = ENOMEM;
        return 0;
    }
    if (!*id) {
        function.id = *id = writer->functions.count;
        WRITE_ITEM(writer, functions, &function);
    }
    return *id;
}

/* Each of the profile's functions, which may stand for one line, is a location. */
static void write_location(struct writer *writer, size_t number)
{
    const struct profile_function *source = &writer->profile->functions.items[number];
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = write_function(writer, source);
    line.number = source->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = number + 1;
    location.mapping_id = source->object + 1;
    location.n_lines = 1;
    location.lines = (Pprof__Line *[]){&line};
    WRITE_ITEM(writer, locations, &location);
}

static Pprof__Label label_of(struct writer *writer, const char *key, const char *value)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key_text = text_number(writer, key);
    label.value_text = text_number(writer, value);
    return label;
}

static int label_threads(struct writer *writer)
{
    ARRAY_EACH (thread, &writer->profile->threads)
        if (!ARRAY_PUSH(&writer->labels, label_of(writer, "thread", thread->name)) ||
            !ARRAY_PUSH(&writer->labels, label_of(writer, "pid", text_real(thread->pid).text)) ||
            !ARRAY_PUSH(&writer->labels, label_of(writer, "tid", text_real(thread->tid).text)))
            return -ENOMEM;
    return 0;
}

static void write_sample(struct writer *writer, Pprof__Sample sample, size_t thread)
{
    Pprof__Label *first = &writer->labels.items[thread * LABELS_PER_THREAD];
    sample.labels = (Pprof__Label *[LABELS_PER_THREAD]){first, first + 1, first + 2};
    sample.n_labels = LABELS_PER_THREAD;
    WRITE_ITEM(writer, samples, &sample);
}

static int write_samples(struct writer *writer, size_t event_number)
{
    const struct profile *profile = writer->profile;
    const struct profile_event *event = &profile->events.items[event_number];
    AUTO(array_free) ARRAY(uint64_t) locations = {0};
    AUTO_FREE int64_t *values =
        calloc(profile->events.count + 1, COLUMNS_PER_EVENT * sizeof *values);
    if (!values)
        return -ENOMEM;

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.values = values;
    sample.n_values = profile->events.count * COLUMNS_PER_EVENT + !!event_with_calls(profile);
    ARRAY_EACH (entry, &event->entries) {
        struct profile_stack stack = profile_stack(profile, entry->stack);
        if (!ARRAY_RESERVE(&locations, stack.depth))
            return -ENOMEM;
        for (size_t i = 0; i < stack.depth; i++)
            locations.items[i] = stack.functions[i] + 1;
        sample.location_ids = locations.items;
        sample.n_location_ids = stack.depth;
        values[event_number * COLUMNS_PER_EVENT] = (int64_t)entry->weight.period;
        values[event_number * COLUMNS_PER_EVENT + 1] = (int64_t)entry->weight.samples;
        if (event == event_with_calls(profile))
            values[sample.n_values - 1] = (int64_t)entry->calls;
        write_sample(writer, sample, entry->thread);
    }
    return 0;
}

static int write_profile(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    text_number(writer, "");
    write_columns(writer);
    if (profile->command && *profile->command)
        write_comment(writer, profile->command);
    notes_visit(profile, NULL, write_comment, writer);
    ARRAY_EACH (event, &profile->events)
        notes_visit(NULL, event, write_comment, writer);
    for (size_t i = 0; i < profile->objects.count; i++)
        write_mapping(writer, i);
    TRY(choose_owners(writer));
    for (size_t i = 0; i < profile->functions.count; i++)
        write_location(writer, i);
    TRY(label_threads(writer));
    for (size_t i = 0; i < profile->events.count; i++)
        TRY(write_samples(writer, i));
    return -writer->failure;
}

int render_pprof(FILE *out, const struct profile *profile, tly_error *error)
{
    /* Level 1: the higher ones take longer than reading the recording did. */
    AUTO_CLOSE int fd = fcntl(fileno(out), F_DUPFD_CLOEXEC, 0);
    struct writer writer = {.buffer = {append}, .file = gzdopen(fd, "w1"), .profile = profile};
    if (!writer.file)
        return FAIL_SYSTEM(error, errno, "cannot write the profile");
    TAKE_FD(fd);

    int result = write_profile(&writer);
    intern_free(&writer.texts);
    map_free(&writer.functions);
    map_free(&writer.owners);
    intern_free(&writer.long_names);
    array_free(&writer.labels);
    if (gzclose(writer.file) != Z_OK && !result)
        result = -errno;
    return result ? FAIL_SYSTEM(error, result, "cannot write the profile") : 0;
}
