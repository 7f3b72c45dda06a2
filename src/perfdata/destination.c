#include "perfdata/destination.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int open_standard_output(struct destination *destination, tly_error *error)
{
    if (isatty(STDOUT_FILENO))
        return FAIL(error, EINVAL, "a recording is binary, and standard output is a terminal");
    destination->is_stream = true;
    destination->path = strdup("standard output");
    destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (destination->fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot write to standard output");
    return destination->path ? 0 : FAIL_MEMORY(error);
}

static int create_file(struct destination *destination, tly_error *error)
{
    AUTO_FREE char *pattern = NULL;
    if (asprintf(&pattern, "%s.XXXXXX", destination->path) < 0)
        return FAIL_MEMORY(error);
    destination->fd = mkostemp(pattern, O_CLOEXEC);
    if (destination->fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot create %s", destination->path);
    destination->temporary_path = TAKE(pattern);
    return 0;
}

int destination_open(struct destination *destination, const char *path, tly_error *error)
{
    *destination = (struct destination){.fd = -1};
    if (!*path)
        return FAIL(error, EINVAL, "the output's name is empty");
    if (!strcmp(path, "-"))
        return open_standard_output(destination, error);
    struct stat entry, file;
    bool exists = !lstat(path, &entry) && !stat(path, &file);
    if (exists && !S_ISREG(entry.st_mode) && entry.st_uid && entry.st_uid != geteuid())
        return FAIL(error, EPERM, "%s belongs to another user, and is not a plain file", path);
    destination->is_stream = exists && !S_ISREG(file.st_mode);
    destination->path = exists && !destination->is_stream ? realpath(path, NULL) : strdup(path);
    if (!destination->path)
        return FAIL_SYSTEM(error, errno, "cannot write to %s", path);
    if (!destination->is_stream)
        return create_file(destination, error);
    if (S_ISBLK(file.st_mode))
        return FAIL(error, EINVAL, "%s is a block device", path);
    destination->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return destination->fd < 0 ? FAIL_SYSTEM(error, errno, "cannot write to %s", path) : 0;
}

int destination_commit(struct destination *destination, tly_error *error)
{
    AUTO_FREE char *temporary = TAKE(destination->temporary_path);
    AUTO_FREE char *old = NULL;
    const char *path = destination->path;
    if (!temporary)
        return 0;
    if (asprintf(&old, "%s.old", path) < 0)
        return FAIL_MEMORY(error);
    struct stat earlier;
    bool has_earlier = !lstat(path, &earlier) && earlier.st_size;
    if ((has_earlier && rename(path, old)) || rename(temporary, path)) {
        int code = FAIL_SYSTEM(error, errno, "cannot move the earlier %s aside", path);
        destination->temporary_path = TAKE(temporary);
        return code;
    }
    return 0;
}

void destination_close(struct destination *destination)
{
    if (destination->temporary_path)
        unlink(destination->temporary_path);
    guard_close(&destination->fd);
    free(TAKE(destination->temporary_path));
    free(TAKE(destination->path));
}
