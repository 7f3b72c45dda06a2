#include "object/build_id.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "os/perf/kernel.h"

#include <elf.h>
#include <endian.h>
#include <zlib.h>

static const char fingerprint_mark[4] = {'c', 'r', 'c', ':'};

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = MIN(size, BUILD_ID_LIMIT)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return !memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

/* Of a large file only the ends are read. They hold the headers and the symbols. */
uint64_t fingerprint_of(const void *bytes, size_t size)
{
    const size_t most = 4 << 20, head = MIN(size, most), tail = MIN(size - head, most);
    uint32_t checksum = crc32_z(crc32_z(0, bytes, head), (const Bytef *)bytes + size - tail, tail);
    return (uint64_t)size << 32 | checksum | 1ULL << 63;
}

struct build_id build_id_from_fingerprint(uint64_t fingerprint)
{
    struct build_id id = build_id_from(fingerprint_mark, sizeof fingerprint_mark);
    memcpy(id.bytes + id.size, &(uint64_t){htobe64(fingerprint)}, sizeof fingerprint);
    id.size += sizeof fingerprint;
    return id;
}

uint64_t build_id_fingerprint(const struct build_id *id)
{
    uint64_t fingerprint;
    memcpy(&fingerprint, id->bytes + sizeof fingerprint_mark, sizeof fingerprint);
    return id->size == sizeof fingerprint_mark + sizeof fingerprint &&
                   !memcmp(id->bytes, fingerprint_mark, sizeof fingerprint_mark)
               ? be64toh(fingerprint)
               : 0;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text hex = {0};
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}

struct build_id build_id_of_kernel(void)
{
    AUTO_CLOSE int fd = kernel_open("/sys/kernel/notes", 0);
    uint8_t bytes[4096];
    ssize_t size = fd < 0 ? 0 : read(fd, bytes, sizeof bytes);
    for (struct cursor notes = cursor_over(bytes, MAX(size, 0)); cursor_left(&notes);) {
        uint64_t name_size = cursor_u32(&notes);
        uint64_t value_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const char *name = cursor_bytes(&notes, roundup(name_size, 4));
        const void *value = cursor_bytes(&notes, roundup(value_size, 4));
        if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            !memcmp(name, ELF_NOTE_GNU, name_size))
            return build_id_from(value, value_size);
    }
    return (struct build_id){0};
}
