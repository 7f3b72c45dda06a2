/* The features' contents go before the records, so only their small table has to move as the file
 * grows. While new records overwrite that table, the header lists no features. */
#include "perfdata/writer.h"

#include "base/intern.h"
#include "base/scope.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <zstd.h>

typedef ARRAY(uint8_t) byte_list;

struct perfdata_writer {
    const struct output_file *destination;
    struct perfdata_header header;
    struct perfdata_section features[PERFDATA_FEATURE_LIMIT];
    uint64_t size;
    byte_list ready;    /* as they will be in the file */
    byte_list unpacked; /* records that wait to be compressed */
    ZSTD_CCtx *compressor;
    bool has_records;
    struct intern build_ids; /* perfdata_build_id records */
};

static int append(byte_list *list, const void *bytes, size_t size, tly_error *error)
{
    if (!ARRAY_RESERVE(list, list->count + size + 1))
        return FAIL_MEMORY(error);
    memcpy(list->items + list->count, bytes, size);
    list->count += size;
    return 0;
}

static int pad(byte_list *list, size_t size, tly_error *error)
{
    return append(list, &(uint64_t){0}, -size % sizeof(uint64_t), error);
}

/* A stream ignores the offset. */
static int write_at(const struct perfdata_writer *writer, const void *bytes, size_t size,
                    uint64_t offset, tly_error *error)
{
    const struct output_file *to = writer->destination;
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)bytes + done;
        ssize_t more = to->is_stream
                           ? write(fileno(to->out), rest, size - done)
                           : pwrite(fileno(to->out), rest, size - done, (off_t)(offset + done));
        if (more < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fileno(to->out), POLLOUT, 0}, 1, -1);
        else if (more < 0 && errno != EINTR)
            return FAIL_SYSTEM(error, errno, "cannot write to %s", to->name);
        done += MAX(more, 0);
    }
    return 0;
}

/* The start */

static int add_streamed_feature(byte_list *list, uint64_t feature, const char *bytes, size_t size,
                                tly_error *error)
{
    uint32_t padded = roundup(size, sizeof(uint64_t));
    bool is_tracing = feature == PERFDATA_FEATURE_TRACING_DATA;
    struct perf_event_header header = {PERFDATA_RECORD_TRACING_DATA, 0, sizeof header + 4};
    if (!is_tracing && sizeof header + sizeof feature + padded > UINT16_MAX)
        return 0; /* no record could hold it, as with a very long command line */
    if (!is_tracing)
        header = (struct perf_event_header){PERFDATA_RECORD_FEATURE, 0,
                                            sizeof header + sizeof feature + padded};
    TRY(append(list, &header, sizeof header, error));
    TRY(is_tracing ? append(list, &padded, sizeof padded, error)
                   : append(list, &feature, sizeof feature, error));
    TRY(append(list, bytes, size, error));
    return pad(list, size, error);
}

static int add_feature(struct perfdata_writer *writer, const struct description *description,
                       enum perfdata_feature feature, bool as_record, tly_error *error)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return FAIL_MEMORY(error);
    int is_present = description_write(description, feature, out, error);
    if (ferror(out) | fclose(out))
        return FAIL_MEMORY(error);
    if (is_present <= 0)
        return is_present;
    if (as_record)
        return add_streamed_feature(&writer->ready, feature, bytes, size, error);
    writer->header.features[0] |= 1ULL << feature;
    writer->features[feature] = (struct perfdata_section){writer->ready.count, size};
    TRY(append(&writer->ready, bytes, size, error));
    return pad(&writer->ready, size, error);
}

static int begin_stream(struct perfdata_writer *writer, const struct description *description,
                        tly_error *error)
{
    writer->header.size = PERFDATA_STREAM_HEADER_SIZE;
    TRY(append(&writer->ready, &writer->header, writer->header.size, error));
    for (size_t i = 0; i < description->event_count; i++) {
        struct {
            struct perf_event_header header;
            struct perf_event_attr attr;
            uint64_t id;
        } record = {{PERFDATA_RECORD_ATTR, 0, sizeof record}, description->events[i].attr, i + 1};
        TRY(append(&writer->ready, &record, sizeof record, error));
    }
    for (int feature = 0; feature < PERFDATA_FEATURE_LIMIT; feature++)
        TRY(add_feature(writer, description, feature, true, error));
    return add_streamed_feature(&writer->ready, PERFDATA_FEATURE_LIMIT, "", 0, error);
}

static int begin_file(struct perfdata_writer *writer, const struct description *description,
                      tly_error *error)
{
    struct perfdata_header *header = &writer->header;
    struct {
        struct perf_event_attr attr;
        struct perfdata_section ids;
    } entry;
    header->size = sizeof *header;
    header->attr_size = sizeof entry;
    TRY(append(&writer->ready, header, sizeof *header, error));
    for (uint64_t id = 1; id <= description->event_count; id++)
        TRY(append(&writer->ready, &id, sizeof id, error));
    header->attrs =
        (struct perfdata_section){writer->ready.count, description->event_count * sizeof entry};
    for (size_t i = 0; i < description->event_count; i++) {
        entry.attr = description->events[i].attr;
        entry.ids = (struct perfdata_section){sizeof *header + i * sizeof(uint64_t), 8};
        TRY(append(&writer->ready, &entry, sizeof entry, error));
    }
    for (int feature = 0; feature < PERFDATA_FEATURE_LIMIT; feature++)
        TRY(add_feature(writer, description, feature, false, error));
    header->data.offset = writer->ready.count;
    TRY(write_at(writer, writer->ready.items, EXCHANGE(writer->ready.count, 0), 0, error));
    /* The records can't be read without this one, so it doesn't depend on the table. */
    return add_feature(writer, description, PERFDATA_FEATURE_COMPRESSED, true, error);
}

int perfdata_writer_open(struct perfdata_writer **opened, const struct output_file *destination,
                         const struct description *description, tly_error *error)
{
    struct perfdata_writer *writer = *opened = calloc(1, sizeof *writer);
    if (!writer)
        return FAIL_MEMORY(error);
    writer->destination = destination;
    writer->header.magic = PERFDATA_MAGIC;
    if (description->is_compressed) {
        writer->compressor = ZSTD_createCCtx();
        if (!writer->compressor)
            return FAIL_MEMORY(error);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    }
    return (destination->is_stream ? begin_stream : begin_file)(writer, description, error);
}

/* Records */

static int pack_records(struct perfdata_writer *writer, tly_error *error)
{
    ZSTD_inBuffer in = {writer->unpacked.items, EXCHANGE(writer->unpacked.count, 0), 0};
    byte_list *ready = &writer->ready;
    for (size_t left = in.size; left;) {
        struct perf_event_header header = {.type = PERFDATA_RECORD_COMPRESSED};
        if (!ARRAY_RESERVE(ready, ready->count + UINT16_MAX))
            return FAIL_MEMORY(error);
        ZSTD_outBuffer out = {ready->items + ready->count, UINT16_MAX, sizeof header};
        left = ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush);
        if (ZSTD_isError(left))
            return FAIL(error, EIO, "cannot compress: %s", ZSTD_getErrorName(left));
        header.size = out.pos;
        memcpy(out.dst, &header, sizeof header);
        ready->count += out.pos;
    }
    return 0;
}

static int write_table_and_header(struct perfdata_writer *writer, tly_error *error)
{
    const struct perfdata_header *header = &writer->header;
    struct perfdata_section table[PERFDATA_FEATURE_LIMIT];
    size_t count = 0;
    for (uint64_t bits = header->features[0]; bits; bits &= bits - 1)
        table[count++] = writer->features[__builtin_ctzll(bits)];
    uint64_t end = header->data.offset + header->data.size;
    writer->size = end + count * sizeof *table;
    TRY(write_at(writer, table, count * sizeof *table, end, error));
    return write_at(writer, header, sizeof *header, 0, error);
}

static int hide_feature_table(const struct perfdata_writer *writer, tly_error *error)
{
    struct perfdata_header bare = writer->header;
    bare.features[0] = 0;
    return write_at(writer, &bare, sizeof bare, 0, error);
}

static int extend_file(struct perfdata_writer *writer, size_t size, tly_error *error)
{
    struct perfdata_section *data = &writer->header.data;
    TRY(hide_feature_table(writer, error));
    int code = write_at(writer, writer->ready.items, size, data->offset + data->size, error);
    data->size += size;
    code = code ?: write_table_and_header(writer, error);
    if (code < 0) { /* the table's former place is still ours */
        data->size -= size;
        write_table_and_header(writer, NULL);
    }
    return code;
}

int perfdata_flush(struct perfdata_writer *writer, tly_error *error)
{
    TRY(pack_records(writer, error));
    size_t size = EXCHANGE(writer->ready.count, 0);
    if (!writer->destination->is_stream)
        return size ? extend_file(writer, size, error) : 0;
    writer->size += size;
    return write_at(writer, writer->ready.items, size, 0, error);
}

static int keep_build_id(struct perfdata_writer *writer, const struct perfdata_mapping *mapping,
                         tly_error *error)
{
    union {
        struct perfdata_build_id entry;
        char room[sizeof(struct perfdata_build_id) + PATH_MAX];
    } new = {.room = {0}};
    size_t length = strnlen(mapping->path, PATH_MAX - sizeof(uint64_t));
    uint16_t mode = mapping->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    new.entry.header =
        (struct perf_event_header){PERFDATA_RECORD_BUILD_ID, mode | PERFDATA_MISC_BUILD_ID_SIZE,
                                   roundup(sizeof new.entry + length + 1, 8)};
    new.entry.pid = -1;
    new.entry.size = mapping->build_id_size;
    memcpy(new.entry.bytes, mapping->build_id, sizeof new.entry.bytes);
    /* The kernel's mapping has a symbol's name after its own. */
    if (mode == PERF_RECORD_MISC_KERNEL)
        length = strcspn(mapping->path, "]") + 1;
    memcpy(new.room + sizeof new.entry, mapping->path, length);
    return intern_bytes(&writer->build_ids, &new, new.entry.header.size) < 0 ? FAIL_MEMORY(error)
                                                                             : 0;
}

int perfdata_write(struct perfdata_writer *writer, const struct perf_event_header *record,
                   tly_error *error)
{
    if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        TRY(keep_build_id(writer, (const struct perfdata_mapping *)record, error));
    bool is_packed = EXCHANGE(writer->has_records, true) && writer->compressor;
    byte_list *list = is_packed ? &writer->unpacked : &writer->ready;
    TRY(append(list, record, record->size, error));
    return list->count >= WRITE_BATCH_SIZE ? perfdata_flush(writer, error) : 0;
}

int perfdata_writer_finish(struct perfdata_writer *writer, tly_error *error)
{
    TRY(perfdata_flush(writer, error));
    if (writer->destination->is_stream || !writer->build_ids.by_number.count)
        return 0;
    ARRAY_EACH (entry, &writer->build_ids.by_number)
        TRY(append(&writer->ready, entry->bytes, entry->size, error));
    struct perfdata_section section = {writer->size + sizeof section,
                                       EXCHANGE(writer->ready.count, 0)};
    TRY(write_at(writer, writer->ready.items, section.size, section.offset, error));
    TRY(hide_feature_table(writer, error));
    writer->features[PERFDATA_FEATURE_BUILD_ID] = section;
    writer->header.features[0] |= 1ULL << PERFDATA_FEATURE_BUILD_ID;
    TRY(write_table_and_header(writer, error));
    writer->size += section.size;
    return 0;
}

uint64_t perfdata_written_size(const struct perfdata_writer *writer)
{
    return writer->size;
}

void perfdata_writer_close(struct perfdata_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->compressor);
    array_free(&writer->ready);
    array_free(&writer->unpacked);
    intern_free(&writer->build_ids);
    free(writer);
}
