/* The two kinds of file in which Node, Java, Python and others list their generated code. */
#include "object/jit_code.h"

#include "base/text.h"
#include "os/file/trust.h"

#include <fcntl.h>
#include <fnmatch.h>

#define LARGEST_FILE (16ULL << 30)
#define DUMP_MAGIC 0x4a695444 /* "JiTD" */
#define V8_PADDING 0xdeadbeef

enum {
    WINDOW_SIZE = 1 << 20, /* so much of a line or a record is read */
    CHECKED_SIZE = 256,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
    DUMP_DEBUG_INFO = 2,
    DUMP_HAS_CPU_TIMESTAMPS = 1,
    RECORD_HEADER_SIZE = 16,
    LINE_FIELDS_SIZE = 16,
    V8_LINE_SHIFT = 0x40 /* it allows for the ELF header that `perf inject` would add */
};

/* Some bytes of a file, and the times between which they were written. */
struct reading {
    struct jit_file *file;
    struct object *object;
    char *window;
    size_t size;
    uint64_t file_size, earliest, latest;
    bool is_last;
};

bool jit_path_is_dump(const char *path)
{
    return !fnmatch("jit-[0-9]*.dump", basename(path), 0);
}

int jit_file_open(struct jit_file *file, const char *root, const char *path, uid_t owner,
                  tly_error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open_in(root, path, O_NOFOLLOW, &status);
    if (fd < 0)
        return FAIL_SYSTEM(error, fd, "cannot open %s", path);
    if (!trust_user(status.st_uid) && status.st_uid != owner)
        return FAIL(error, EPERM, "%s belongs to another user", path);
    if (status.st_nlink > 1)
        return FAIL(error, EPERM, "%s is a link to another file", path);
    if ((uint64_t)status.st_size > LARGEST_FILE)
        return FAIL(error, EFBIG, "%s is larger than %llu GiB", path, LARGEST_FILE >> 30);
    *file = (struct jit_file){true, jit_path_is_dump(path), TAKE_FD(fd),
                              .looked_ns = file->looked_ns, .modified = status.st_mtim};
    return 0;
}

void jit_file_close(struct jit_file *file)
{
    if (EXCHANGE(file->is_open, false))
        close(file->fd);
}

/* A perf map. Its lines are "ADDRESS SIZE NAME", in hexadecimal. */

static int read_line(const struct reading *reading, char *line)
{
    char *size, *name;
    struct jit_load load = {{strtoull(line, &size, 16)}, reading->earliest, reading->latest};
    load.span.size = strtoull(size, &name, 16);
    name = text_trim(name);
    return load.span.size && *name ? jit_add_code(reading->object, load, name) : 0;
}

/* These two return how many bytes they have dealt with, or -ENOMEM. */
static ssize_t read_map(const struct reading *reading)
{
    struct jit_file *file = reading->file;
    char *line = reading->window, *end = line + reading->size;
    if (reading->is_last && file->offset + reading->size == reading->file_size)
        *end++ = '\n';
    for (char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
        *stop = '\0';
        TRY(EXCHANGE(file->is_in_long_line, false) ? 0 : read_line(reading, line));
    }
    size_t taken = MIN((size_t)(line - reading->window), reading->size);
    if (taken || reading->size < WINDOW_SIZE)
        return (ssize_t)taken;
    file->is_in_long_line = true;
    return WINDOW_SIZE;
}

/* A jitdump file, as tools/perf/Documentation/jitdump-specification.txt in Linux describes it */

/* The V8 of Node 20 may write stray bytes in place of a script's path, though as many as it has.
 * The code's name, "JS:*NAME PATH:LINE:COLUMN", has the path too. Gives that if the table's size is
 * that of `count` entries with it, and else "". */
static struct long_text v8_script(const char *name, size_t size, uint64_t count)
{
    const char *column = strrchr(name, ':');
    const char *end = column ? memrchr(name, ':', column - name) : NULL;
    for (const char *space = name; end && (space = memchr(space, ' ', end - space)); space++)
        if (roundup(count * (LINE_FIELDS_SIZE + end - space), sizeof(uint64_t)) == size)
            return text_format("%.*s", (int)(end - space - 1), space + 1);
    return text_format("%s", "");
}

static bool is_text(const char *text)
{
    size_t length;
    while ((unsigned char)*text >= ' ' && (length = text_character_length(text)))
        text += length;
    return !*text;
}

static int read_lines(const struct reading *reading, uint64_t offset, uint64_t code,
                      const char *name)
{
    const struct jit_file *file = reading->file;
    uint32_t header[2];
    if (pread(file->fd, header, sizeof header, (off_t)offset) != sizeof header)
        return 0;
    size_t size = MIN(file->is_swapped ? __builtin_bswap32(header[1]) : header[1], WINDOW_SIZE);
    AUTO_FREE char *bytes = malloc(size + 1);
    if (!bytes)
        return -ENOMEM;
    ssize_t got = pread(file->fd, bytes, size, (off_t)offset);
    struct cursor table = cursor_over(bytes, MAX(got, 0));
    table.swapped = file->is_swapped;
    cursor_bytes(&table, RECORD_HEADER_SIZE);
    if (cursor_u64(&table) != code)
        return 0;
    const char *path = "";
    uint64_t count = cursor_u64(&table);
    struct long_text script = v8_script(file->line_shift ? name : "", cursor_left(&table), count);
    size_t length = strlen(script.text);
    for (; count; count--) {
        uint64_t address = cursor_u64(&table) - file->line_shift;
        uint32_t line = cursor_u32(&table);
        cursor_u32(&table); /* the column */
        struct cursor field = length ? cursor_part(&table, length + 1) : table;
        const char *named = cursor_string(length ? &field : &table);
        if (length && (strlen(named) != length || !is_text(named)))
            named = script.text;
        path = strcmp(named, "\xff") ? named : path;
        if (table.overrun || (file->line_shift && !is_text(path)))
            break;
        TRY(*path ? jit_add_line(reading->object, address - code, path, line) : 0);
    }
    return 0;
}

static int read_record(const struct reading *reading, uint32_t kind, struct cursor record)
{
    struct jit_file *file = reading->file;
    uint64_t time = cursor_u64(&record);
    struct jit_load load = {.earliest = file->has_times ? time : reading->earliest,
                            .latest = file->has_times ? time : reading->latest};
    cursor_bytes(&record, 16); /* the process, the thread, and the address once more */
    uint64_t from = kind == DUMP_CODE_MOVE ? cursor_u64(&record) : 0;
    load.span.address = cursor_u64(&record);
    load.span.size = cursor_u64(&record);
    cursor_u64(&record); /* its number */
    if (record.overrun || !load.span.size)
        return 0;
    if (kind == DUMP_CODE_MOVE)
        return jit_move_code(reading->object, load, from);
    const char *name = cursor_string(&record);
    uint64_t lines = EXCHANGE(file->lines_offset, 0);
    TRY(*name ? jit_add_code(reading->object, load, name) : 0);
    return *name && lines ? read_lines(reading, lines, load.span.address, name) : 0;
}

static uint64_t read_dump_header(struct jit_file *file, struct cursor header)
{
    uint32_t magic = cursor_u32(&header);
    header.swapped = file->is_swapped = magic != DUMP_MAGIC;
    cursor_u32(&header); /* the version */
    uint32_t size = cursor_u32(&header);
    cursor_u32(&header); /* the machine */
    file->line_shift = cursor_u32(&header) == V8_PADDING ? V8_LINE_SHIFT : 0;
    cursor_bytes(&header, 12); /* the process, and the time */
    file->has_times = !(cursor_u64(&header) & DUMP_HAS_CPU_TIMESTAMPS);
    bool is_dump = magic == DUMP_MAGIC || magic == __builtin_bswap32(DUMP_MAGIC);
    return is_dump && !header.overrun ? size : 0;
}

static ssize_t read_dump(const struct reading *reading)
{
    struct jit_file *file = reading->file;
    struct cursor rest = cursor_over(reading->window, reading->size);
    if (!file->offset)
        return (ssize_t)read_dump_header(file, rest);
    rest.swapped = file->is_swapped;
    for (size_t taken = 0;;) {
        struct cursor record = rest;
        uint32_t kind = cursor_u32(&record), size = cursor_u32(&record);
        /* Only a record's start matters, so one that is larger than the window is taken too. */
        if (size < RECORD_HEADER_SIZE || file->offset + taken + size > reading->file_size ||
            (taken && size > cursor_left(&rest)))
            return (ssize_t)taken;
        record = cursor_part(&rest, MIN(size, cursor_left(&rest)));
        cursor_u64(&record);
        if (kind == DUMP_DEBUG_INFO)
            file->lines_offset = file->offset + taken;
        else if (kind == DUMP_CODE_LOAD || kind == DUMP_CODE_MOVE)
            TRY(read_record(reading, kind, record));
        taken += size;
    }
}

/* Following either */

static uint64_t checksum_of_end(const struct jit_file *file)
{
    char bytes[CHECKED_SIZE];
    size_t size = MIN(file->offset, sizeof bytes);
    ssize_t got = pread(file->fd, bytes, size, (off_t)(file->offset - size));
    return fingerprint_of(bytes, MAX(got, 0));
}

int jit_file_read(struct jit_file *file, struct object *object, uint64_t now, bool is_last)
{
    struct reading reading = {file, object, .earliest = EXCHANGE(file->looked_ns, now),
                              .latest = now, .is_last = is_last};
    struct stat status;
    if (!file->is_open || fstat(file->fd, &status))
        return 0;
    reading.file_size = MIN((uint64_t)status.st_size, LARGEST_FILE);
    struct timespec before = EXCHANGE(file->modified, status.st_mtim);
    if (reading.file_size == file->offset && before.tv_sec == status.st_mtim.tv_sec &&
        before.tv_nsec == status.st_mtim.tv_nsec)
        return 0;
    /* A JVM writes its whole map anew each time that it is asked for it. */
    if (file->offset && checksum_of_end(file) != file->checksum)
        file->offset = file->lines_offset = file->is_in_long_line = 0;
    size_t room = MIN(reading.file_size - MIN(file->offset, reading.file_size), WINDOW_SIZE);
    AUTO_FREE char *window = reading.window = malloc(room + 1);
    if (!window)
        return -ENOMEM;
    for (ssize_t taken = 1; taken && file->offset < reading.file_size; file->offset += taken) {
        ssize_t got = pread(file->fd, window, MIN(room, reading.file_size - file->offset),
                            (off_t)file->offset);
        reading.size = MAX(got, 0);
        taken = file->is_dump ? read_dump(&reading) : read_map(&reading);
        if (taken < 0)
            return (int)taken;
    }
    file->checksum = checksum_of_end(file);
    return 0;
}
