#include "perfdata/source.h"

#include "base/scope.h"
#include "base/text.h"
#include "perfdata/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define FIRST_VERSION_MAGIC "PERFFILE"

enum {
    HEADER_WITHOUT_FEATURES = offsetof(struct perfdata_header, features),
    FEATURE_BITS = 256,
    FEATURE_FOLDER = 24,
    SECTION_LIMIT = 1 << 28
};

/* The file that has the header. */
struct main_file {
    struct record_stream *stream;
    struct recording *recording;
    uint64_t size;
    uint64_t loaded; /* sections do not overlap, so in all they are no larger than the file */
};

typedef ARRAY(uint8_t) section_bytes;

static struct perfdata_section read_section(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct perfdata_section){offset, cursor_u64(cursor)};
}

static bool holds(const struct main_file *file, struct perfdata_section section)
{
    return section.offset <= file->size && section.size <= file->size - section.offset;
}

static int load(struct main_file *file, struct perfdata_section section, const char *what,
                section_bytes *bytes, struct cursor *contents, tly_error *error)
{
    *contents = (struct cursor){.swapped = file->stream->swapped};
    if (!section.size)
        return 0;
    if (!holds(file, section))
        return FAIL_DAMAGED(error, section.offset, "the file ends at %" PRIu64 ", before %s do",
                            file->size, what);
    file->loaded += section.size;
    if (section.size > SECTION_LIMIT || file->loaded > file->size)
        return FAIL_DAMAGED(error, section.offset, "%s cannot take %" PRIu64 " bytes", what,
                            section.size);
    if (!ARRAY_RESERVE(bytes, section.size))
        return FAIL_MEMORY(error);
    ssize_t got = pread(file->stream->fd, bytes->items, section.size, section.offset);
    if (got < 0)
        return FAIL_SYSTEM(error, errno, "cannot read %s", what);
    contents->at = bytes->items;
    contents->end = bytes->items + got;
    return 0;
}

static int read_events(struct main_file *file, const struct perfdata_header *header,
                       tly_error *error)
{
    uint64_t attr_size = header->attr_size - sizeof(struct perfdata_section);
    if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > UINT16_MAX)
        return FAIL_DAMAGED(error, offsetof(struct perfdata_header, attr_size),
                            "an event's description cannot take %" PRIu64 " bytes",
                            header->attr_size);
    AUTO(array_free) section_bytes table = {0}, id_bytes = {0};
    struct cursor entries, ids;
    TRY(load(file, header->attrs, "the events", &table, &entries, error));
    while (cursor_left(&entries) >= header->attr_size) {
        struct cursor attr = cursor_part(&entries, attr_size);
        TRY(load(file, read_section(&entries), "an event's IDs", &id_bytes, &ids, error));
        struct perfdata_record extent = {.offset = header->attrs.offset};
        TRY(perfdata_explain(recording_add_event(file->recording, attr, ids), &extent, error));
    }
    if (!file->recording->events.count)
        return FAIL_DAMAGED(error, offsetof(struct perfdata_header, attrs), "it has no events");
    return 0;
}

static bool has_feature(const struct perfdata_header *header, unsigned feature)
{
    return header->features[feature / 64] >> feature % 64 & 1;
}

static int read_feature(struct main_file *file, unsigned feature, struct perfdata_section section,
                        tly_error *error)
{
    AUTO(array_free) section_bytes bytes = {0};
    struct cursor contents;
    int status = load(file, section, "the features", &bytes, &contents, error);
    if (!status && section.size)
        status = recording_add_feature(file->recording, feature, contents);
    if (status != -EBADMSG)
        return status == -ENOMEM ? FAIL_MEMORY(error) : status;
    *error = (tly_error){0};
    return recording_add_fault(file->recording,
                               "Feature %u is damaged at offset %" PRIu64 ", and was skipped.",
                               feature, section.offset);
}

static int note_lost_features(const struct main_file *file)
{
    return recording_add_fault(file->recording,
                               "The file was cut short at offset %" PRIu64
                               ", after its samples: names of events and build IDs may be missing.",
                               file->size);
}

static int read_features(struct main_file *file, const struct perfdata_header *header,
                         tly_error *error)
{
    struct perfdata_section extent = {header->data.offset + header->data.size};
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++)
        extent.size += has_feature(header, feature) * sizeof extent;
    if (!holds(file, extent))
        return note_lost_features(file);
    AUTO(array_free) section_bytes bytes = {0};
    struct cursor table;
    TRY(load(file, extent, "the features", &bytes, &table, error));
    bool is_cut = false;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!has_feature(header, feature))
            continue;
        struct perfdata_section section = read_section(&table);
        if (holds(file, section))
            TRY(read_feature(file, feature, section, error));
        else
            is_cut = true;
    }
    return is_cut ? note_lost_features(file) : 0;
}

/* The features are an array of longs, and a 32-bit big-endian machine stores their halves the other
 * way round. Every recorder gives its host's name, which tells. */
static void order_features(struct perfdata_header *header)
{
    if (has_feature(header, PERFDATA_FEATURE_HOSTNAME) ||
        !has_feature(header, PERFDATA_FEATURE_HOSTNAME + 32))
        return;
    for (size_t i = 0; i < LENGTH_OF(header->features); i++)
        header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static int read_header(struct record_stream *stream, struct perfdata_header *header,
                       tly_error *error)
{
    struct cursor bytes;
    TRY(stream_peek(stream, sizeof *header, &bytes, error));
    size_t available = cursor_left(&bytes);
    if (!available)
        return FAIL_DAMAGED(error, 0, "it is empty");
    header->magic = cursor_u64(&bytes);
    struct cursor size = bytes;
    if (!memcmp(&header->magic, FIRST_VERSION_MAGIC, sizeof header->magic))
        bytes.swapped = cursor_u64(&size) > UINT32_MAX;
    else if (header->magic == __builtin_bswap64(PERFDATA_MAGIC))
        bytes.swapped = true;
    else if (header->magic != PERFDATA_MAGIC)
        return FAIL(error, EBADMSG, "not a perf.data recording: no PERFILE2 at offset 0");
    stream->swapped = bytes.swapped;

    header->size = cursor_u64(&bytes);
    if (header->size == PERFDATA_STREAM_HEADER_SIZE)
        return 0;
    header->attr_size = cursor_u64(&bytes);
    header->attrs = read_section(&bytes);
    header->data = read_section(&bytes);
    header->event_types = read_section(&bytes);
    for (size_t i = 0; i < LENGTH_OF(header->features) && header->size >= sizeof *header; i++)
        header->features[i] = cursor_u64(&bytes);
    if (bytes.swapped)
        order_features(header);
    if (bytes.overrun)
        return FAIL_DAMAGED(error, available, "it ends inside its header");
    if (header->size < HEADER_WITHOUT_FEATURES || header->size > UINT16_MAX)
        return FAIL_DAMAGED(error, offsetof(struct perfdata_header, size),
                            "a header cannot take %" PRIu64 " bytes", header->size);
    return 0;
}

static void restart(struct record_stream *stream, uint64_t start, uint64_t end)
{
    struct record_stream fresh = {stream->fd, false, stream->swapped, start, end};
    stream_free(stream);
    *stream = fresh;
}

int source_copy_pipe(struct recording_source *source, tly_error *error)
{
    struct record_stream *stream = &source->parts.items[0].stream;
    source->start = stream->offset;
    /* tmpfile ignores TMPDIR, and /tmp is often too small for a recording. */
    const char *folder = secure_getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    struct long_text path = text_format("%s/tallyho-XXXXXX", folder);
    AUTO_CLOSE int fd = mkostemp(path.text, O_CLOEXEC);
    AUTO_FCLOSE FILE *copy = fd < 0 || unlink(path.text) ? NULL : fdopen(fd, "w+");
    if (copy)
        fd = -1;
    /* The bytes keep their offsets, which messages give. */
    if (!copy || fseeko(copy, (off_t)source->start, SEEK_SET))
        return FAIL_SYSTEM(error, errno, "cannot copy the input to a file in %s", folder);
    TRY(stream_take(stream, UINT64_MAX, copy, error));
    if (fflush(copy) || dup3(fileno(copy), stream->fd, O_CLOEXEC) < 0)
        return FAIL_SYSTEM(error, errno, "cannot keep a copy of the input");
    source->size = stream->offset;
    restart(stream, source->start, UINT64_MAX);
    return 0;
}

static int locate_records(struct recording_source *source, struct main_file *file,
                          const struct perfdata_header *header, tly_error *error)
{
    struct perfdata_section data = header->data;
    if (data.offset < header->size || data.offset > file->size)
        return FAIL_DAMAGED(error, offsetof(struct perfdata_header, data),
                            "the records cannot start at %" PRIu64 " in a file of %" PRIu64
                            " bytes",
                            data.offset, file->size);
    source->start = data.offset;
    source->lacks_size = !data.size;
    if (!holds(file, data))
        source->missing = data.size - (file->size - data.offset);
    bool is_whole = !source->lacks_size && !source->missing;
    restart(file->stream, data.offset, is_whole ? data.offset + data.size : file->size);
    return is_whole ? read_features(file, header, error) : 0;
}

/* Takes the descriptor, which may be the result of a failed call. */
static int add_part(struct recording_source *source, int fd, struct stat *status, tly_error *error)
{
    AUTO_CLOSE int owned = fd;
    if (fd < 0 || fstat(fd, status))
        return FAIL_SYSTEM(error, errno, "cannot open it");
    struct record_stream stream = {fd, !S_ISREG(status->st_mode), .end = UINT64_MAX};
    stream.swapped = source->parts.count && source->parts.items[0].stream.swapped;
    if (!ARRAY_PUSH(&source->parts, (struct source_part){stream}))
        return FAIL_MEMORY(error);
    owned = -1;
    source->size += stream.is_pipe ? 0 : status->st_size;
    return 0;
}

static int add_threads_parts(struct recording_source *source, int folder, tly_error *error)
{
    if (folder < 0) {
        int code = FAIL(error, EINVAL, "its samples are in the files beside it");
        error_hint(error, "name the folder that holds it");
        return code;
    }
    for (;;) {
        char name[32];
        snprintf(name, sizeof name, "data.%zu", source->parts.count - 1);
        int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0 && errno == ENOENT)
            return 0;
        TRY(add_part(source, fd, &(struct stat){0}, error));
    }
}

/* Zero where the file system does not keep it. */
static struct timespec birth_of(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
        return (struct timespec){0};
    return (struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

static int open_main_file(const char *path, int *folder)
{
    if (!strcmp(path, "-"))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    *folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = *folder < 0 ? open(path, O_RDONLY | O_CLOEXEC)
                         : openat(*folder, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && *folder >= 0 && errno == ENOENT)
        errno = EISDIR;
    return fd;
}

int source_open(struct recording_source *source, const char *path, struct recording *recording,
                tly_error *error)
{
    AUTO_CLOSE int folder = -1;
    struct stat status;
    TRY(add_part(source, open_main_file(path, &folder), &status, error));
    struct main_file file = {&source->parts.items[0].stream, recording, source->size};
    if (!file.stream->is_pipe) {
        recording->created = birth_of(file.stream->fd);
        recording->modified = status.st_mtim;
    } else if (isatty(file.stream->fd)) {
        return FAIL(error, EINVAL, "it is a terminal, not a recording");
    }

    struct perfdata_header header = {0};
    TRY(read_header(file.stream, &header, error));
    if (header.size == PERFDATA_STREAM_HEADER_SIZE) {
        source->start = header.size;
        return stream_take(file.stream, header.size, NULL, error);
    }
    /* A file's features come after the samples that need them. */
    TRY(file.stream->is_pipe ? source_copy_pipe(source, error) : 0);
    file.size = source->size;
    TRY(read_events(&file, &header, error));
    TRY(locate_records(source, &file, &header, error));
    return has_feature(&header, FEATURE_FOLDER) ? add_threads_parts(source, folder, error) : 0;
}

void source_close(struct recording_source *source)
{
    ARRAY_EACH (part, &source->parts) {
        close(part->stream.fd);
        stream_free(&part->stream);
    }
    array_free(&source->parts);
}
