#include "render/source_files.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LARGEST_SOURCE = 64 << 20,
    LONGEST_SHOWN_LINE = 300,
    TAB_WIDTH = 8
};

/* The path comes from someone's binary, so it may name a pipe or a device. */
static int read_text(struct source_file *file, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    if (status.st_size > LARGEST_SOURCE)
        return -EFBIG;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    file->modified = status.st_mtime;
    file->text = calloc(status.st_size + 1, 1);
    if (!file->text)
        return -ENOMEM;
    return read(fd, file->text, status.st_size) < 0 ? -errno : 0;
}

static int read_lines(struct source_file *file, const char *path)
{
    TRY(read_text(file, path));
    for (char *rest = file->text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        if (!ARRAY_PUSH(&file->lines, line))
            return -ENOMEM;
    }
    return 0;
}

const struct source_file *source_files_get(struct source_files *set, const char *path)
{
    if (!ARRAY_RESERVE(&set->files, set->files.count + 1))
        return NULL;
    ssize_t number = intern_bytes(&set->paths, path, strlen(path));
    if (number < 0)
        return NULL;
    struct source_file *file = &set->files.items[number];
    if ((size_t)number == set->files.count) {
        set->files.count++;
        *file = (struct source_file){0};
        file->problem = read_lines(file, path);
    }
    return file;
}

void source_files_free(struct source_files *set)
{
    ARRAY_EACH (file, &set->files) {
        free(file->text);
        array_free(&file->lines);
    }
    array_free(&set->files);
    intern_free(&set->paths);
}

void source_file_write_line(FILE *out, const struct source_file *file, unsigned line)
{
    if (!file || !line || line > file->lines.count)
        return;
    char shown[LONGEST_SHOWN_LINE + TAB_WIDTH];
    size_t length = 0;
    for (const char *at = file->lines.items[line - 1]; *at && length < LONGEST_SHOWN_LINE; at++) {
        size_t width = *at == '\t' ? TAB_WIDTH - length % TAB_WIDTH : 1;
        memset(shown + length, *at == '\t' ? ' ' : *at, width);
        length += width;
    }
    shown[length] = '\0';
    text_write_printable(out, shown);
}
