#include "translator/linux/code_files.h"

#include "base/array.h"
#include "translator/core/mappings.h"
#include "translator/linux/memory_calls.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

struct code_file {
    uint64_t start, end;
    dev_t device;
    ino_t inode;
    struct timespec modified, changed;
    const char *lacked_text; /* the last that it was searched for in vain */
    off_t size;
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
    struct code_file file = {start,
                             end,
                             status.st_dev,
                             status.st_ino,
                             status.st_mtim,
                             status.st_ctim,
                             .size = status.st_size};
    if (path_of_descriptor(fd, file.path))
        CHECKED_PUSH(&files, file);
}

static bool is_at_its_path(const struct code_file *file, struct stat *status)
{
    return !SYSTEM(stat, file->path, status) && is_same_file(file, status);
}

/* Returns whether it has been overwritten. */
static bool report_if_overwritten(const struct code_file *file)
{
    struct stat status;
    if (!is_at_its_path(file, &status) ||
        !memcmp(&file->modified, &status.st_mtim, sizeof file->modified))
        return false;
    char reason[MAX_FAILURE_SIZE];
    format_text(reason, sizeof reason,
                "may have run old code, because %.200s was modified in place while it was mapped",
                file->path);
    report_failure(reason);
    return true;
}

bool code_files_is_untouched(uint64_t start, uint64_t end)
{
    bool is_known = false;
    ARRAY_EACH (file, &files) {
        struct stat status;
        if (end <= file->start || file->end <= start)
            continue;
        if (!is_at_its_path(file, &status) ||
            memcmp(&file->changed, &status.st_ctim, sizeof file->changed) != 0)
            return false;
        is_known = true;
    }
    return is_known;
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

static bool range_has_text(int fd, uint64_t start, uint64_t end, const char *text)
{
    static char chunk[1 << 16];
    long length = strlen(text), size;
    for (; (size = SYSTEM(pread64, fd, chunk, MIN(sizeof chunk, end - start), start)) >= length;
         start += size - length + 1) {
        BORROW_LIBC;
        if (memmem(chunk, size, text, length))
            return true;
    }
    return false;
}

static bool file_has_text(struct code_file *file, const char *text)
{
    if (file->lacked_text == text)
        return false;
    int fd = SYSTEM(open, file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header = {0};
    Elf64_Phdr segment;
    SYSTEM(pread64, fd, &header, sizeof header, 0);
    bool is_found = false;
    for (size_t i = 0; i < header.e_phnum && !is_found; i++) {
        if (SYSTEM(pread64, fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) <= 0)
            break;
        /* Older linkers put constants with the code, in the first segment. */
        if (segment.p_type == PT_LOAD && (segment.p_flags == PF_R || !segment.p_offset))
            is_found =
                range_has_text(fd, segment.p_offset, segment.p_offset + segment.p_filesz, text);
    }
    SYSTEM(close, fd);
    file->lacked_text = is_found ? NULL : text;
    return is_found;
}

bool code_files_have_text(uint64_t address, long least_size, const char *text)
{
    HOLD_IMAGE_LOCK;
    ARRAY_EACH (file, &files)
        if ((!address || (file->start <= address && address < file->end)) &&
            file->size >= least_size && file_has_text(file, text))
            return true;
    return false;
}
