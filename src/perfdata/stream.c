#include "perfdata/stream.h"

#include "base/array.h"
#include "base/scope.h"
#include "perfdata/format.h"

enum {
    BUFFER_SIZE = 1 << 18, /* several of the largest records, and well within a level 2 cache */
    /* perf's copies of the stack, which compress best, reach a few hundred to one. */
    INFLATION_LIMIT = 4096,
    FREELY_INFLATED_SIZE = 256 << 20,
    HEADER_SIZE = sizeof(struct perf_event_header)
};

static size_t unread(const struct stream_buffer *buffer)
{
    return buffer->filled - buffer->at;
}

static bool make_room(struct stream_buffer *buffer)
{
    if (!buffer->bytes && !(buffer->bytes = malloc(BUFFER_SIZE)))
        return false;
    memmove(buffer->bytes, buffer->bytes + buffer->at, unread(buffer));
    buffer->filled -= EXCHANGE(buffer->at, 0);
    return true;
}

static int fill(struct record_stream *stream, size_t wanted, tly_error *error)
{
    struct stream_buffer *raw = &stream->raw;
    while (unread(raw) < wanted) {
        if (!make_room(raw))
            return FAIL_MEMORY(error);
        uint64_t position = stream->offset + raw->filled;
        size_t room = MIN(BUFFER_SIZE - raw->filled, stream->end - position);
        void *into = raw->bytes + raw->filled;
        ssize_t got = TEMP_FAILURE_RETRY(stream->is_pipe ? read(stream->fd, into, room)
                                                         : pread(stream->fd, into, room, position));
        if (got < 0)
            return FAIL_SYSTEM(error, errno, "cannot read at offset %llu",
                               (unsigned long long)position);
        if (!got)
            break;
        raw->filled += got;
    }
    return 0;
}

static struct cursor view(const struct record_stream *stream, const struct stream_buffer *buffer,
                          size_t size)
{
    size = MIN(size, unread(buffer));
    struct cursor bytes = cursor_over(size ? buffer->bytes + buffer->at : NULL, size);
    bytes.swapped = stream->swapped;
    return bytes;
}

int stream_peek(struct record_stream *stream, size_t size, struct cursor *bytes, tly_error *error)
{
    TRY(fill(stream, size, error));
    *bytes = view(stream, &stream->raw, size);
    return 0;
}

int stream_take(struct record_stream *stream, uint64_t size, FILE *copy, tly_error *error)
{
    while (size) {
        TRY(fill(stream, 1, error));
        size_t piece = MIN(size, unread(&stream->raw));
        if (!piece)
            return 0;
        if (copy && fwrite(stream->raw.bytes + stream->raw.at, piece, 1, copy) != 1)
            return FAIL_SYSTEM(error, errno, "cannot keep a copy of the input");
        stream->raw.at += piece;
        stream->offset += piece;
        size -= piece;
    }
    return 1;
}

/* Takes a record off the buffer and returns its size, or returns 0 if not all of it is there. */
static int take_record(const struct record_stream *stream, struct stream_buffer *buffer,
                       struct perfdata_record *record, tly_error *error)
{
    struct cursor bytes = view(stream, buffer, SIZE_MAX);
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    uint16_t size = cursor_u16(&bytes);
    if (!bytes.overrun && size < HEADER_SIZE)
        return FAIL_DAMAGED(error, record->offset,
                            "a record of %u bytes is smaller than its header", size);
    record->body = cursor_part(&bytes, size - HEADER_SIZE);
    if (bytes.overrun)
        return 0;
    buffer->at += size;
    return size;
}

static int next_raw(struct record_stream *stream, struct perfdata_record *record, tly_error *error)
{
    record->offset = stream->offset;
    for (;;) {
        int size = take_record(stream, &stream->raw, record, error);
        TRY(size);
        stream->offset += size;
        if (size)
            return 1;
        size_t before = unread(&stream->raw);
        TRY(fill(stream, before + 1, error));
        if (unread(&stream->raw) == before) {
            stream->ends_in_record = before || unread(&stream->inflated);
            return 0;
        }
    }
}

static int next_inflated(struct record_stream *stream, struct perfdata_record *record,
                         tly_error *error)
{
    struct stream_buffer *inflated = &stream->inflated;
    record->offset = stream->compressed_offset;
    for (;;) {
        int size = take_record(stream, inflated, record, error);
        if (size || !stream->inflater_has_more)
            return MIN(size, 1);
        if (!make_room(inflated))
            return FAIL_MEMORY(error);
        ZSTD_outBuffer output = {inflated->bytes, BUFFER_SIZE, inflated->filled};
        size_t status = ZSTD_decompressStream(stream->inflater, &output, &stream->compressed);
        if (ZSTD_isError(status))
            return FAIL_DAMAGED(error, record->offset, "a record does not decompress: %s",
                                ZSTD_getErrorName(status));
        stream->inflated_size += output.pos - EXCHANGE(inflated->filled, output.pos);
        if (stream->inflated_size > FREELY_INFLATED_SIZE &&
            stream->inflated_size / INFLATION_LIMIT > stream->offset)
            return FAIL(error, E2BIG,
                        "its records inflate to more than the limit of %d times "
                        "their size",
                        INFLATION_LIMIT);
        stream->inflater_has_more =
            stream->compressed.pos < stream->compressed.size || output.pos == output.size;
    }
}

static int start_inflating(struct record_stream *stream, const struct perfdata_record *record,
                           tly_error *error)
{
    struct cursor bytes = record->body;
    if (record->type == PERFDATA_RECORD_COMPRESSED2)
        bytes = cursor_part(&bytes, cursor_u64(&bytes));
    if (bytes.overrun)
        return FAIL_DAMAGED(error, record->offset, "compressed data is longer than its record");
    if (!stream->inflater && !(stream->inflater = ZSTD_createDStream()))
        return FAIL_MEMORY(error);
    stream->compressed = (ZSTD_inBuffer){bytes.at, cursor_left(&bytes), 0};
    stream->compressed_offset = record->offset;
    stream->inflater_has_more = true;
    return 0;
}

/* These use the bytes that follow them, while the inflater is still reading the buffer. */
static bool must_be_raw(uint32_t type)
{
    return type == PERFDATA_RECORD_AUXTRACE || type == PERFDATA_RECORD_TRACING_DATA;
}

int stream_next(struct record_stream *stream, struct perfdata_record *record, tly_error *error)
{
    for (;;) {
        int found = stream->inflater ? next_inflated(stream, record, error) : 0;
        if (found > 0 && must_be_raw(record->type))
            return FAIL_DAMAGED(error, record->offset, "trace data is inside a compressed record");
        if (found)
            return found;
        found = next_raw(stream, record, error);
        if (found <= 0 || (record->type != PERFDATA_RECORD_COMPRESSED &&
                           record->type != PERFDATA_RECORD_COMPRESSED2))
            return found;
        TRY(start_inflating(stream, record, error));
    }
}

bool stream_put_back(struct record_stream *stream, const struct perfdata_record *record)
{
    if (stream->inflater)
        return false;
    stream->raw.at -= stream->offset - record->offset;
    stream->offset = record->offset;
    return true;
}

void stream_free(struct record_stream *stream)
{
    free(stream->raw.bytes);
    free(stream->inflated.bytes);
    ZSTD_freeDStream(stream->inflater);
    *stream = (struct record_stream){0};
}
