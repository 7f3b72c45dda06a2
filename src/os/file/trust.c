#include "os/file/trust.h"

#include "base/scope.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

bool trust_user(uid_t user)
{
    return !user || user == geteuid();
}

const char *trust_folder_in(const char *variable)
{
    const char *folder = secure_getenv(variable);
    struct stat status;
    return folder && !stat(folder, &status) && trust_user(status.st_uid) ? folder : NULL;
}

bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct short_text descriptor_path(int fd)
{
    struct short_text path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int descriptor_reopen(int held, int flags)
{
    int fd = open(descriptor_path(held).text, flags | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? error_negative(-errno) : fd;
}

static int hold(const char *root, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (text_starts_with(root, "/proc/")) {
        AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
        struct open_how how = {flags, .resolve = RESOLVE_IN_ROOT};
        int fd = folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
        /* It came in Linux 5.6, and older seccomp profiles refuse it. */
        if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
            return fd;
    }
    return open(*root ? FORMATTED("%s/%s", root, path) : path, flags);
}

int regular_file_open(const char *path, int flags, struct stat *status)
{
    return regular_file_open_in("", path, flags, status);
}

int regular_file_open_in(const char *root, const char *path, int flags, struct stat *status)
{
    AUTO_CLOSE int held = hold(root, path, flags);
    if (held < 0 || fstat(held, status))
        return error_negative(-errno);
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? -ELOOP : -ENOEXEC;
    return descriptor_reopen(held, O_RDONLY |
                                       O_NONBLOCK); /* or its owner could hold it up with a lease */
}
