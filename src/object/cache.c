#include "object/cache.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file/trust.h"

#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>

#define NAMES_FOLDER "names"

enum {
    UNUSED_SECONDS_LIMIT = 7 * 24 * 60 * 60
};

/* Opens a file or a folder only if no other user could have written it. Under sudo, that keeps root
 * out of the caller's home. */
static int open_own(int parent, const char *path, int flags)
{
    AUTO_CLOSE int fd = openat(parent, path, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    bool is_own = fd >= 0 && !fstat(fd, &status) && status.st_uid == geteuid() &&
                  !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_own ? TAKE_FD(fd) : -1;
}

static int enter(int parent, const char *name)
{
    mkdirat(parent, name, 0700);
    return open_own(parent, name, O_DIRECTORY);
}

/* As with open_own, root makes nothing in another user's folder. */
static void make_if_missing(const char *path)
{
    struct long_text copy = text_format("%s", path);
    struct stat parent;
    if (!stat(dirname(copy.text), &parent) && (geteuid() || !parent.st_uid))
        mkdir(path, 0700);
}

int cache_open_folder(const char *name)
{
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool is_named = caches && caches[0] == '/';
    if (is_named)
        make_if_missing(caches);
    AUTO_CLOSE int base = open_own(AT_FDCWD, is_named ? caches : home ?: "", O_DIRECTORY);
    AUTO_CLOSE int parent = is_named ? TAKE_FD(base) : enter(base, ".cache");
    AUTO_CLOSE int ours = enter(parent, "tallyho");
    return enter(ours, name);
}

bool cache_is_usable(void)
{
    AUTO_CLOSE int folder = cache_open_folder(NAMES_FOLDER);
    return !faccessat(folder, ".", W_OK, AT_EACCESS);
}

int cache_open(const char *name)
{
    AUTO_CLOSE int folder = cache_open_folder(NAMES_FOLDER);
    int fd = open_own(folder, name, O_NOFOLLOW);
    if (fd >= 0)
        futimens(fd, NULL);
    return fd;
}

static void remove_unused(int folder)
{
    AUTO_CLOSEDIR DIR *listing = fdopendir(open_own(folder, ".", O_DIRECTORY));
    struct stat status;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            status.st_mtime + UNUSED_SECONDS_LIMIT < time(NULL))
            unlinkat(folder, entry->d_name, 0);
}

void cache_add(const char *name, bool (*write)(int fd, void *context), void *context)
{
    AUTO_CLOSE int folder = cache_open_folder(NAMES_FOLDER);
    AUTO_CLOSE int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 || !write(fd, context) || fdatasync(fd))
        return;
    remove_unused(folder);
    unlinkat(folder, name, 0);
    linkat(AT_FDCWD, descriptor_path(fd).text, folder, name, AT_SYMLINK_FOLLOW);
}
