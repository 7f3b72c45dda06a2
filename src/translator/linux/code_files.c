#include "translator/linux/code_files.h"

#include "base/array.h"
#include "translator/core/mappings.h"
#include "translator/linux/memory_calls.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <fcntl.h>
#include <sys/stat.h>

struct code_file {
    uint64_t start, end;
    dev_t device;
    ino_t inode;
    struct timespec modified;
    char path[MAX_PATH_SIZE];
};

static ARRAY(struct code_file) files;

static bool is_same_file(const struct code_file *file, const struct stat *status)
{
    return file->device == status->st_dev && file->inode == status->st_ino;
}

void code_files_add(int fd, uint64_t start, uint64_t end)
{
    struct stat status;
    if (SYSTEM(fstat, fd, &status))
        return;
    struct code_file file = {start, end, status.st_dev, status.st_ino, status.st_mtim};
    if (path_of_descriptor(fd, file.path))
        checked_memory(ARRAY_PUSH(&files, file) ? files.items : NULL);
}

/* Returns whether it has been overwritten. */
static bool report_if_overwritten(const struct code_file *file)
{
    struct stat status;
    if (SYSTEM(stat, file->path, &status) || !is_same_file(file, &status) ||
        !memcmp(&file->modified, &status.st_mtim, sizeof file->modified))
        return false;
    char reason[MAX_FAILURE_SIZE];
    format_text(reason, sizeof reason,
                "may have run old code, because %.200s was modified in place while it was mapped",
                file->path);
    report_failure(reason);
    return true;
}

static void forget(size_t index)
{
    files.items[index] = files.items[--files.count];
}

void code_files_remove(uint64_t start, uint64_t end)
{
    for (size_t i = files.count; i--;)
        if (start <= files.items[i].start && files.items[i].end <= end) {
            report_if_overwritten(&files.items[i]);
            forget(i);
        }
}

long code_files_opened(long fd, long flags)
{
    struct stat status;
    if (fd < 0 || (flags & O_ACCMODE) == O_RDONLY || SYSTEM(fstat, fd, &status))
        return fd;
    HOLD_IMAGE_LOCK;
    for (size_t i = files.count; i--;)
        if (is_same_file(&files.items[i], &status)) {
            if (!(flags & O_TRUNC))
                report_if_overwritten(&files.items[i]);
            mappings_mark_shared(files.items[i].start, files.items[i].end);
            forget(i);
        }
    return fd;
}

void code_files_check(void)
{
    HOLD_IMAGE_LOCK;
    for (size_t i = files.count; i--;)
        if (report_if_overwritten(&files.items[i]))
            forget(i);
}
