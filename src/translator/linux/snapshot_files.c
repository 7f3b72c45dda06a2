#include "translator/linux/snapshot_files.h"

#include "base/random.h"
#include "translator/core/instrument.h"
#include "translator/core/snapshot.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/exec.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    MAX_SNAPSHOT_BYTES = MAX_SNAPSHOT_FOLDER_BYTES / 4,
    OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

static uint64_t files_digest, key; /* or 0 */
static char name[sizeof "ffffffffffffffff"];

static void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        SYSTEM(close, *fd);
}

static bool is_own(int fd, struct stat *status)
{
    return fd >= 0 && !SYSTEM(fstat, fd, status) && status->st_uid == SYSTEM(geteuid, 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* The program may have changed its user or its root since the runner checked the folder. */
static int open_folder(void)
{
    const struct arena_snapshots *snapshots = &arena->snapshots;
    AUTO(close_descriptor) int fd = SYSTEM(open, snapshots->folder, OPEN_FLAGS | O_DIRECTORY);
    struct stat status;
    bool is_same = is_own(fd, &status) && status.st_dev == snapshots->device &&
                   status.st_ino == snapshots->inode;
    return is_same ? TAKE_FD(fd) : -1;
}

static uint64_t with_file(uint64_t digest, const struct stat *status)
{
    const uint64_t words[] = {status->st_dev, status->st_ino, status->st_size,
                              status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return mix_bits(digest_of_words(digest, words, sizeof words / sizeof *words));
}

void snapshot_files_start(int program)
{
    struct stat own, programs;
    if (!arena->snapshots.is_usable || !instruments.are_plain ||
        SYSTEM(stat, translator_path, &own) || SYSTEM(fstat, program, &programs))
        return;
    files_digest = with_file(with_file(arena->snapshots.boot, &own), &programs);
    snapshot_files_load();
}

void snapshot_files_load(void)
{
    uint64_t settings = files_digest && arena->snapshots.is_usable ? snapshot_settings() : 0;
    key = settings ? mix_bits(settings ^ files_digest) | 1 : 0;
    if (!key)
        return;
    format_text(name, sizeof name, "%lx", key);
    AUTO(close_descriptor) int folder = open_folder();
    AUTO(close_descriptor) int fd = SYSTEM(openat, folder, name, OPEN_FLAGS);
    struct stat status;
    if (is_own(fd, &status) && status.st_size && !snapshot_restore(fd, key))
        SYSTEM(unlinkat, folder, name, 0);
}

/* A failure may mean that code was changed behind the translator's back, and so may a tracer. */
static bool may_save(void)
{
    return key && arena->snapshots.is_usable && !arena->failures && !arena->has_tracer &&
           soft_limit(RLIMIT_FSIZE) == RLIM_INFINITY;
}

void snapshot_files_save(void)
{
    HOLD_IMAGE_LOCK;
    size_t size = may_save() ? snapshot_prepare() : 0;
    if (!size || size > MAX_SNAPSHOT_BYTES)
        return;
    AUTO(close_descriptor) int folder = open_folder();
    struct stat former;
    bool has_run_before = !SYSTEM(newfstatat, folder, name, &former, AT_SYMLINK_NOFOLLOW);
    size_t added = has_run_before ? size : PAGE_BYTES;
    if (folder < 0 || (has_run_before && size - size / GROWTH_SHARE < (size_t)former.st_size) ||
        atomic_fetch_add(&arena->snapshots.added_bytes, added) + added > MAX_SNAPSHOT_FOLDER_BYTES)
        return;
    char temporary[2 * sizeof name];
    format_text(temporary, sizeof temporary, "%s.%d", name, thread_current()->task->pid);
    AUTO(close_descriptor)
    int fd = SYSTEM(openat, folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    bool is_written = !has_run_before || snapshot_write(fd, key);
    SYSTEM(unlinkat, folder, name, 0); /* ext4 writes a file out at once if it replaces another */
    if (!is_written || SYSTEM(renameat, folder, temporary, folder, name))
        SYSTEM(unlinkat, folder, temporary, 0);
}
