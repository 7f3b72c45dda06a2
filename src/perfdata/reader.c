#include "perfdata/reader.h"

#include "base/scope.h"
#include "os/perf/decode.h"
#include "perfdata/costs.h"
#include "perfdata/order.h"
#include "perfdata/source.h"

#include <inttypes.h>

enum {
    /* A recorder marks the rounds after which nothing older can come. Where it does not, or where
     * they are huge, the oldest records leave the queue when it reaches this size. */
    QUEUE_LIMIT_WITHOUT_ROUNDS = 24 << 20,
    QUEUE_LIMIT = 256 << 20,
    EXTENSIONS_LIMIT_MIB = 256,
    LAST_KERNEL_RECORD = PERF_RECORD_TEXT_POKE + 1, /* AUX_OUTPUT_HW_ID, from Linux 5.16 */
    RECORDS_BETWEEN_PROGRESS = 1024
};

typedef ARRAY(uint8_t) extension_bytes;

struct reader {
    struct recording *recording;
    const struct perfdata_visitor *visitor;
    struct recording_source source;
    struct order_queue queue;
    uint64_t latest_time, last_round_time;
    bool has_rounds, has_read_extensions;
    extension_bytes extension; /* the pieces so far */
};

static void reader_free(struct reader *reader)
{
    source_close(&reader->source);
    order_free(&reader->queue);
    array_free(&reader->extension);
}

int perfdata_explain(int status, const struct perfdata_record *record, tly_error *error)
{
    if (status == -E2BIG)
        return FAIL(error, E2BIG, "at offset %" PRIu64 " it has more than the limit of %d events",
                    record->offset, RECORDING_EVENT_LIMIT);
    if (status == -EFBIG)
        return FAIL(error, E2BIG, "at offset %" PRIu64 " its names pass the limit of %d MiB",
                    record->offset, EXTENSIONS_LIMIT_MIB);
    if (status == -ELOOP)
        return FAIL(error, E2BIG,
                    "at offset %" PRIu64 " a thread's call paths pass the limit of %d frames",
                    record->offset, COSTS_FRAME_LIMIT);
    if (status == -EBADMSG && record->type == PERFDATA_RECORD_EVENT_TYPE)
        return FAIL_DAMAGED(error, record->offset,
                            "an extension does not hold what its kind needs");
    if (status == -EBADMSG)
        return FAIL_DAMAGED(error, record->offset,
                            "a record of type %u is too short for its fields", record->type);
    return status < 0 ? FAIL_SYSTEM(error, status, "cannot go on") : 0;
}

static int deliver(struct reader *reader, uint64_t until, size_t size_to_keep, tly_error *error)
{
    struct perfdata_record record;
    while (reader->queue.size > size_to_keep && order_pop(&reader->queue, until, &record))
        TRY(reader->visitor->record(reader->visitor->context, &record, error));
    return 0;
}

/* False if it is a sample of an event that the recording does not describe. */
static bool find_event(const struct recording *recording, struct perfdata_record *record)
{
    uint64_t id;
    record->event = 0;
    if (recording->events.count == 1 ||
        !sample_peek_id(&recording->events.items[0].attr, record->type, record->body, &id) || !id)
        return true;
    const uint64_t *event = map_find(&recording->event_by_id, id);
    record->event = event ? *event : 0;
    return event || record->type != PERF_RECORD_SAMPLE;
}

static uint64_t time_of(const struct perf_event_attr *attr, const struct perfdata_record *record)
{
    /* Samples can't be sorted unless the mappings between them can. */
    if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME))
        return 0;
    struct cursor body = record->body;
    struct sample_id origin;
    if (record->type != PERF_RECORD_SAMPLE)
        return sample_id_decode(attr, &body, &origin) ? origin.time : 0;
    uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    cursor_items(&body, __builtin_popcountll(attr->sample_type & before), sizeof(uint64_t));
    return cursor_u64(&body);
}

static int queue_record(struct reader *reader, struct source_part *part,
                        struct perfdata_record *record, tly_error *error)
{
    struct recording *recording = reader->recording;
    if (!recording->events.count)
        return FAIL_DAMAGED(error, record->offset, "a record comes before any event is described");
    if (!find_event(recording, record)) {
        recording->records_of_no_event++;
        return 0;
    }
    uint64_t time = time_of(&recording->events.items[record->event].attr, record);
    time = time == UINT64_MAX ? 0 : time;
    part->latest_time = time;
    reader->latest_time = MAX(reader->latest_time, time);
    if (order_push(&reader->queue, time, record) < 0)
        return FAIL_MEMORY(error);
    size_t limit = reader->has_rounds ? QUEUE_LIMIT : QUEUE_LIMIT_WITHOUT_ROUNDS;
    return reader->queue.size > limit ? deliver(reader, UINT64_MAX, limit, error) : 0;
}

static int finish_round(struct reader *reader, tly_error *error)
{
    if (reader->source.parts.count > 1)
        return 0;
    reader->has_rounds = true;
    return deliver(reader, EXCHANGE(reader->last_round_time, reader->latest_time), 0, error);
}

/* Takes the bytes that follow a record without being part of it. Returns 1 if all were there. */
static int take_payload(struct record_stream *stream, const struct perfdata_record *record,
                        FILE *copy, tly_error *error)
{
    struct cursor body = record->body;
    uint64_t size = record->type == PERFDATA_RECORD_AUXTRACE       ? cursor_u64(&body)
                    : record->type == PERFDATA_RECORD_TRACING_DATA ? cursor_u32(&body)
                                                                   : 0;
    int is_whole = stream_take(stream, size, copy, error);
    stream->ends_in_record |= !is_whole;
    return is_whole;
}

static int read_tracing_data(struct recording *recording, struct record_stream *stream,
                             const struct perfdata_record *record, tly_error *error)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    AUTO_FCLOSE FILE *copy = open_memstream(&bytes, &size);
    if (!copy)
        return FAIL_MEMORY(error);
    int is_whole = take_payload(stream, record, copy, error);
    if (is_whole <= 0)
        return is_whole;
    fflush(copy);
    struct cursor data = cursor_over(bytes, size);
    data.swapped = stream->swapped;
    return perfdata_explain(recording_add_tracepoints(recording, data), record, error);
}

static int add_described_event(struct recording *recording, struct cursor body)
{
    struct cursor start = body;
    cursor_u32(&start); /* the type */
    struct cursor attr = cursor_part(&body, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0);
    return recording_add_event(recording, attr, body);
}

static bool is_extension(const struct perfdata_record *record)
{
    struct cursor body = record->body;
    return record->type == PERFDATA_RECORD_EVENT_TYPE &&
           cursor_u64(&body) == PERFDATA_EXTENSION_MAGIC;
}

static bool holds_in_place(const struct perfdata_record *record)
{
    struct cursor body = record->body;
    cursor_u64(&body); /* the magic number */
    uint16_t kind = cursor_u16(&body);
    return kind == PERFDATA_EXTENSION_CODE || kind == PERFDATA_EXTENSION_COSTS;
}

/* Returns 1 after the last piece. The record then has the kind as `misc`, and all the contents. */
static int join_piece(const struct recording *recording, struct perfdata_record *record,
                      extension_bytes *extension)
{
    struct cursor body = record->body;
    cursor_u64(&body);
    uint16_t kind = cursor_u16(&body), continues = cursor_u16(&body);
    uint32_t size = cursor_u32(&body);
    const void *piece = cursor_bytes(&body, size);
    if (body.overrun)
        return -EBADMSG;
    if (recording->names_size + extension->count + size > (size_t)EXTENSIONS_LIMIT_MIB << 20)
        return -EFBIG;
    if (!ARRAY_RESERVE(extension, extension->count + size + 1))
        return -ENOMEM;
    memcpy(extension->items + extension->count, piece, size);
    extension->count += size;
    if (continues)
        return 0;
    record->misc = kind;
    record->body = cursor_over(extension->items, EXCHANGE(extension->count, 0));
    record->body.swapped = body.swapped;
    return 1;
}

static int add_extension_piece(struct recording *recording, struct perfdata_record record,
                               extension_bytes *extension)
{
    int is_whole = join_piece(recording, &record, extension);
    return is_whole > 0 ? recording_add_extension(recording, record.misc, record.body) : is_whole;
}

static int deliver_extension(struct reader *reader, struct perfdata_record *record,
                             tly_error *error)
{
    int is_whole = join_piece(reader->recording, record, &reader->extension);
    if (is_whole <= 0)
        return perfdata_explain(is_whole, record, error);
    TRY(deliver(reader, UINT64_MAX, 0, error));
    return reader->visitor->record(reader->visitor->context, record, error);
}

/* Names and the final statistics come after the samples, so a pass of their own fetches all
 * extensions. A pipe is copied to a file for that, and its `first` extension then comes again. */
static int read_extensions(struct reader *reader, const struct perfdata_record *first,
                           tly_error *error)
{
    struct record_stream *main = &reader->source.parts.items[0].stream;
    if (main->is_pipe)
        return stream_put_back(main, first) ? source_copy_pipe(&reader->source, error) : 0;
    if (EXCHANGE(reader->has_read_extensions, true))
        return 0;
    AUTO(stream_free)
    struct record_stream stream = {main->fd, false, main->swapped, reader->source.start, main->end};
    AUTO(array_free) extension_bytes extension = {0};
    struct perfdata_record record;
    /* The main pass reports damage when it gets there. */
    while (stream_next(&stream, &record, NULL) > 0 &&
           take_payload(&stream, &record, NULL, NULL) > 0)
        if (is_extension(&record) && !holds_in_place(&record))
            TRY(perfdata_explain(add_extension_piece(reader->recording, record, &extension),
                                 &record, error));
    return 0;
}

static int read_record(struct reader *reader, struct source_part *part,
                       struct perfdata_record *record, tly_error *error)
{
    struct recording *recording = reader->recording;
    struct cursor body = record->body;
    if (record->type && record->type <= LAST_KERNEL_RECORD)
        return queue_record(reader, part, record, error);
    switch (record->type) {
    case PERFDATA_RECORD_FINISHED_ROUND:
        return finish_round(reader, error);
    case PERFDATA_RECORD_ATTR:
        return perfdata_explain(add_described_event(recording, body), record, error);
    case PERFDATA_RECORD_EVENT_UPDATE:
        return perfdata_explain(recording_update_event(recording, body), record, error);
    case PERFDATA_RECORD_BUILD_ID:
        return perfdata_explain(recording_add_build(recording, record->misc, body), record, error);
    case PERFDATA_RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        int status = cursor_left(&body) ? recording_add_feature(recording, feature, body) : 0;
        return perfdata_explain(status, record, error);
    }
    case PERFDATA_RECORD_EVENT_TYPE:
        if (is_extension(record) && holds_in_place(record))
            return deliver_extension(reader, record, error);
        return is_extension(record) ? read_extensions(reader, record, error) : 0;
    case PERFDATA_RECORD_TRACING_DATA:
        return read_tracing_data(recording, &part->stream, record, error);
    case PERFDATA_RECORD_AUXTRACE:
        recording->trace_blocks++;
        return take_payload(&part->stream, record, NULL, error);
    default:
        recording->unknown_records +=
            record->type < PERFDATA_RECORD_ATTR || record->type > PERFDATA_RECORD_COMPRESSED2;
        return 0;
    }
}

static struct source_part *lagging_part(const struct recording_source *source)
{
    struct source_part *lagging = NULL;
    ARRAY_EACH (part, &source->parts)
        if (!part->ended && (!lagging || part->latest_time < lagging->latest_time))
            lagging = part;
    return lagging;
}

static void show_progress(const struct reader *reader)
{
    uint64_t done = 0;
    ARRAY_EACH (part, &reader->source.parts)
        done += part->stream.offset;
    if (reader->visitor->progress)
        reader->visitor->progress(reader->visitor->progress_context, done, reader->source.size);
}

/* After a crash of the machine, the unwritten end of a file reads as zeros. */
static bool is_unwritten(const struct reader *reader, const struct perfdata_record *record)
{
    return reader->source.lacks_size && !record->type && !record->misc;
}

static int read_records(struct reader *reader, tly_error *error)
{
    struct source_part *part;
    for (uint64_t count = 1; (part = lagging_part(&reader->source)); count++) {
        struct perfdata_record record;
        int found = stream_next(&part->stream, &record, error);
        if (found == -EBADMSG && is_unwritten(reader, &record)) {
            *error = (tly_error){0};
            found = 0;
        }
        TRY(found);
        part->ended = !found;
        if (found)
            TRY(read_record(reader, part, &record, error));
        if (count % RECORDS_BETWEEN_PROGRESS == 0)
            show_progress(reader);
    }
    return deliver(reader, UINT64_MAX, 0, error);
}

static int note_early_end(const struct reader *reader)
{
    const struct recording_source *source = &reader->source;
    struct recording *recording = reader->recording;
    const char *cause = source->missing ? "the file is shorter than its header says" : NULL;
    uint64_t offset = source->parts.items[0].stream.offset;
    ARRAY_EACH (part, &source->parts)
        if (!cause && part->stream.ends_in_record) {
            cause = "it ends inside a record";
            offset = part->stream.offset;
        }
    bool is_final = recording->stats.flags & PERFDATA_STATS_FINAL;
    if (source->lacks_size || (!cause && recording->is_ours && !is_final))
        cause = "the recorder did not finish";
    return cause ? recording_add_fault(recording,
                                       "The recording was cut short at offset %" PRIu64
                                       ": %s. This is what it holds.",
                                       offset, cause)
                 : 0;
}

static int note_skipped(struct recording *recording, uint64_t count, const char *what)
{
    return count ? recording_add_fault(recording, "Skipped %s: %" PRIu64 ".", what, count) : 0;
}

int perfdata_read(const char *path, struct recording *recording,
                  const struct perfdata_visitor *visitor, tly_error *error)
{
    AUTO(reader_free) struct reader reader = {recording, visitor};
    TRY(source_open(&reader.source, path, recording, error));
    TRY(read_records(&reader, error));

    const struct record_stream *main = &reader.source.parts.items[0].stream;
    if (!recording->events.count)
        return FAIL_DAMAGED(error, main->offset, "it ends before any event is described");
    if (main->ends_in_record && main->end < reader.source.size && main->offset < main->end &&
        reader.source.parts.count == 1)
        return FAIL_DAMAGED(error, main->offset, "a record runs past the end of the records");
    if (note_early_end(&reader) < 0 ||
        note_skipped(recording, recording->unknown_records, "records of unknown types") < 0 ||
        note_skipped(recording, recording->trace_blocks, "blocks of a hardware trace") < 0 ||
        note_skipped(recording, recording->unknown_features, "unknown features") < 0 ||
        note_skipped(recording, recording->records_of_no_event,
                     "samples of events that are not described") < 0)
        return FAIL_MEMORY(error);
    return 0;
}
