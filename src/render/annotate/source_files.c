#include "render/annotate/source_files.h"

#include "base/scope.h"
#include "object/object.h"
#include "os/file/trust.h"

#include <string.h>

enum {
    LARGEST_SOURCE = 64 << 20,
    LONGEST_SHOWN_LINE = 300,
    TAB_WIDTH = 8
};

static int read_text(struct source_file *file, const char *path, uid_t named_by)
{
    struct stat status;
    AUTO_CLOSE int fd = regular_file_open(path, 0, &status);
    if (fd < 0)
        return fd == -ENOEXEC ? -EINVAL : fd;
    /* Another user's program could name any of root's secrets as its source. */
    if (!geteuid() && named_by && named_by != status.st_uid && !(status.st_mode & S_IROTH))
        return -EACCES;
    if (status.st_size > LARGEST_SOURCE)
        return -EFBIG;
    file->modified = status.st_mtime;
    file->text = calloc(status.st_size + 1, 1);
    if (!file->text)
        return -ENOMEM;
    return read(fd, file->text, status.st_size) < 0 ? -errno : 0;
}

static int read_lines(struct source_file *file, const char *path, uid_t named_by)
{
    TRY(read_text(file, path, named_by));
    for (char *rest = file->text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        if (!ARRAY_PUSH(&file->lines, line))
            return -ENOMEM;
    }
    return 0;
}

const struct source_file *source_files_get(struct source_files *set, const char *path,
                                           uid_t named_by)
{
    size_t known = set->files.count;
    ssize_t number =
        INTERN_ITEM(&set->paths, path, strlen(path), &set->files, (struct source_file){0});
    struct source_file *file = number < 0 ? NULL : &set->files.items[number];
    if (file && set->files.count > known)
        file->problem = read_lines(file, path, named_by);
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

struct long_text source_file_warning(const struct source_file *file, const char *path,
                                     const struct object *object)
{
    struct stat program;
    if (file->problem)
        return text_format("Cannot read %s: %s.", path, strerror(-file->problem));
    if (!stat(object_path(object), &program) && file->modified > program.st_mtime)
        return text_format("%s is newer than the program, so its lines may have moved.", path);
    return (struct long_text){""};
}

struct long_text source_file_line(const struct source_file *file, unsigned line)
{
    struct long_text shown = {""};
    if (!file || !line || line > file->lines.count)
        return shown;
    size_t length = 0;
    for (const char *at = file->lines.items[line - 1]; *at && length < LONGEST_SHOWN_LINE; at++) {
        size_t width = *at == '\t' ? TAB_WIDTH - length % TAB_WIDTH : 1;
        memset(shown.text + length, *at == '\t' ? ' ' : *at, width);
        length += width;
    }
    return shown;
}
