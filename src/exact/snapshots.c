#include "exact/snapshots.h"

#include "base/array.h"
#include "base/scope.h"
#include "object/cache.h"
#include "os/file/trust.h"
#include "os/proc/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

enum {
    LEAST_FILE_BYTES = 128 << 10, /* which each is taken to have, so that they stay few */
    LONGEST_SAVE_SECONDS = 60,
};

int snapshots_offer(struct arena_snapshots *snapshots)
{
    AUTO_CLOSE int folder = cache_open_folder("code");
    char boot[40];
    struct stat status;
    if (fstat(folder, &status) ||
        sysfs_read(boot, sizeof boot, "/proc/sys/kernel/random/boot_id") <= 0 ||
        readlink(descriptor_path(folder).text, snapshots->folder, sizeof snapshots->folder - 1) <=
            0)
        return -1;
    snapshots->boot = XXH3_64bits(boot, strlen(boot));
    snapshots->device = status.st_dev;
    snapshots->inode = status.st_ino;
    snapshots->is_usable = true;
    return TAKE_FD(folder);
}

struct file {
    time_t changed;
    off_t size;
    char name[NAME_MAX + 1];
};

static int newest_first(const void *a, const void *b)
{
    const struct file *one = a, *other = b;
    return (one->changed < other->changed) - (one->changed > other->changed);
}

/* A process that is killed while it saves leaves its temporary file, whose name has a dot. */
static bool is_abandoned(const struct file *file)
{
    return strchr(file->name, '.') && file->changed < time(NULL) - LONGEST_SAVE_SECONDS;
}

void snapshots_trim(int folder)
{
    AUTO_CLOSEDIR DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
    AUTO(array_free) ARRAY(struct file) files = {0};
    struct stat status;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode) &&
            ARRAY_PUSH(&files,
                       (struct file){status.st_mtime, MAX(status.st_size, LEAST_FILE_BYTES)}))
            snprintf(ARRAY_LAST(&files)->name, NAME_MAX + 1, "%s", entry->d_name);
    ARRAY_SORT(&files, newest_first);
    off_t kept = 0;
    ARRAY_EACH (file, &files)
        if (is_abandoned(file) || (kept += file->size) > MAX_SNAPSHOT_FOLDER_BYTES)
            unlinkat(folder, file->name, 0);
}
