/* The file is a u64 count, a stored_span for each, and their names. */
#include "object/name_table.h"

#include "base/cursor.h"
#include "base/scope.h"
#include "object/cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct stored_span {
    struct span span;
    uint64_t name; /* its offset in the file */
};

struct contents {
    const char *items;
    size_t count, item_size;
};

static struct named_span item_at(const struct contents *contents, size_t position)
{
    struct named_span item;
    memcpy(&item, contents->items + position * contents->item_size, sizeof item);
    return item;
}

/* The bytes that an item's name adds. Half of the kernel's names add none, since "__pfx_read" comes
 * before "read". */
static size_t own_size(const struct contents *contents, size_t position)
{
    const char *name = item_at(contents, position).name;
    const char *before = position ? item_at(contents, position - 1).name : NULL;
    size_t length = strlen(name), room = before ? strlen(before) : 0;
    return before && room >= length && !strcmp(before + room - length, name) ? 0 : length + 1;
}

static bool write_table(int fd, void *context)
{
    const struct contents *contents = context;
    char buffer[1 << 16];
    AUTO_FCLOSE FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    if (!out)
        return false;
    setbuffer(out, buffer, sizeof buffer);
    fwrite_unlocked(&(uint64_t){contents->count}, sizeof(uint64_t), 1, out);
    uint64_t end = sizeof(uint64_t) + contents->count * sizeof(struct stored_span);
    for (size_t i = 0; i < contents->count; i++) {
        struct named_span item = item_at(contents, i);
        end += own_size(contents, i);
        struct stored_span stored = {item.span, end - strlen(item.name) - 1};
        fwrite_unlocked(&stored, sizeof stored, 1, out);
    }
    for (size_t i = 0; i < contents->count; i++)
        fwrite_unlocked(item_at(contents, i).name, own_size(contents, i), 1, out);
    return !fflush(out) && !ferror(out);
}

void name_table_save(const char *entry, const void *items, size_t count, size_t item_size)
{
    cache_add(entry, write_table, &(struct contents){items, count, item_size});
}

bool name_table_open(struct name_table *table, const char *entry)
{
    AUTO_CLOSE int fd = cache_open(entry);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    struct cursor file = cursor_over(bytes, status.st_size);
    *table = (struct name_table){bytes, status.st_size, cursor_u64(&file)};
    const struct stored_span *spans = cursor_items(&file, table->count, sizeof *spans);
    if (file.overrun || file.end[-1] ||
        (table->count && spans[table->count - 1].name >= table->size))
        name_table_close(table);
    return table->bytes;
}

void name_table_close(struct name_table *table)
{
    if (table->bytes)
        munmap(table->bytes, table->size);
    *table = (struct name_table){0};
}

static struct stored_span *spans_of(const struct name_table *table)
{
    return table->count ? (struct stored_span *)((uint64_t *)table->bytes + 1) : NULL;
}

static struct named_span with_name(const struct name_table *table, const struct stored_span *stored)
{
    return (struct named_span){stored->span,
                               (const char *)table->bytes + MIN(stored->name, table->size - 1)};
}

struct named_span name_table_at(const struct name_table *table, uint64_t address)
{
    const struct stored_span *found =
        spans_search(spans_of(table), table->count, sizeof *found, address);
    return found ? with_name(table, found) : (struct named_span){0};
}

struct named_span name_table_named(const struct name_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++) {
        struct named_span candidate = with_name(table, &spans_of(table)[i]);
        if (!strcmp(candidate.name, name))
            return candidate;
    }
    return (struct named_span){0};
}
