#include "os/proc/sysfs.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/perf/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#define OPEN_FORMATTED(format, flags)                                                              \
    ({                                                                                             \
        char formatted[PATH_MAX];                                                                  \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int path_length = vsnprintf(formatted, sizeof formatted, format, arguments);               \
        va_end(arguments);                                                                         \
        path_length < PATH_MAX ? kernel_open(formatted, flags) : -ENAMETOOLONG;                    \
    })

static ssize_t read_text(int fd, char *text, size_t size)
{
    text[0] = '\0';
    TRY(fd);
    size_t length = 0;
    for (ssize_t got = 1; got && length < size - 1; length += got) {
        got = read(fd, text + length, size - 1 - length);
        if (got < 0) {
            text[0] = '\0';
            return -errno;
        }
    }
    length -= length && text[length - 1] == '\n';
    text[length] = '\0';
    return (ssize_t)length;
}

ssize_t sysfs_read(char *text, size_t size, const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(path, 0);
    return read_text(fd, text, size);
}

int sysfs_read_number(int64_t *value, const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(path, 0);
    char text[32], *end;
    TRY((int)read_text(fd, text, sizeof text));
    *value = strtoll(text, &end, 0);
    return end == text ? -EINVAL : 0;
}

bool sysfs_exists(const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(path, O_PATH);
    return fd >= 0;
}

FILE *sysfs_open(const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(path, 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (file)
        fd = -1;
    else if (fd < 0)
        errno = -fd;
    return file;
}

int sysfs_list(sysfs_visitor *visit, void *context, const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(path, O_DIRECTORY);
    TRY(fd);
    AUTO_CLOSEDIR DIR *folder = fdopendir(fd);
    if (!folder)
        return -errno;
    fd = -1;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return -errno;
        int result = entry->d_name[0] == '.' ? 0 : visit(entry->d_name, context);
        if (result)
            return result;
    }
}

const char *sysfs_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) != 0)
            continue;
        const char *colon = line + length + strspn(line + length, " \t");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return NULL;
}

uint64_t sysfs_field_number(const char *text, const char *key, int base)
{
    return strtoull(sysfs_field(text, key) ?: "0", NULL, base);
}

bool sysfs_may_be_core_pmu(const char *name)
{
    static const char others[] = "software tracepoint breakpoint kprobe uprobe msr power";
    return !text_starts_with(name, "uncore_") && text_index_in(others, ' ', name, strlen(name)) < 0;
}
