/* With userfaultfd, most of these calls can wait for another thread, so the lock is taken only
 * after them. */
#include "translator/linux/memory_calls.h"

#include "base/array.h"
#include "translator/core/instrument.h"

#include <sys/mman.h>
#include <sys/shm.h>

enum {
    EXECUTABLE_STACK_BYTES = 64 << 20,
    PATH_SPACE_BYTES = 1 << 20
};

bool path_of_descriptor(int fd, char *path)
{
    char link[32];
    format_text(link, sizeof link, "/proc/self/fd/%d", fd);
    long length = SYSTEM(readlink, link, path, MAX_PATH_SIZE - 1);
    path[MAX(length, 0)] = '\0';
    return length > 0;
}

static const char *keep_path(int fd)
{
    static char *space, *space_end, *last;
    if (space_end - space < MAX_PATH_SIZE) {
        space = reserve(PATH_SPACE_BYTES);
        space_end = space + PATH_SPACE_BYTES;
    }
    if (!path_of_descriptor(fd, space))
        return NULL;
    size_t size = strlen(space) + 1;
    if (!last || memcmp(last, space, size) != 0)
        last = EXCHANGE(space, space + size);
    return last;
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
    return start + round_up(size, PAGE_BYTES);
}

/* Code is read to be translated, and protection keys make PROT_EXEC alone unreadable. */
static long readable(long protection)
{
    return protection & PROT_EXEC ? protection | PROT_READ : protection;
}

long memory_mmap(const long arguments[6])
{
    long size = arguments[1], protection = readable(arguments[2]), flags = arguments[3];
    long fd = arguments[4], offset = arguments[5];
    long start = SYSTEM(mmap, arguments[0], size, protection, flags, fd, offset);
    if (is_failure(start))
        return start;
    HOLD_IMAGE_LOCK;
    bool is_file = !(flags & MAP_ANONYMOUS);
    mappings_add((struct mapping){start, end_of(start, size), offset,
                                  is_file && instruments.need_paths ? keep_path(fd) : NULL,
                                  .protection = protection, .is_shared = flags & MAP_SHARED,
                                  .is_pristine = is_file});
    return start;
}

long memory_munmap(const long arguments[6])
{
    uint64_t age = mappings_age();
    TRY(system_call(SYS_munmap, arguments));
    HOLD_IMAGE_LOCK;
    mappings_remove(arguments[0], end_of(arguments[0], arguments[1]), age);
    return 0;
}

/* The kernel stops at the first page that it can't change, and keeps the changes before it. So that
 * much is the longest start of the range for which the same call succeeds. */
static uint64_t changed_size(long number, long arguments[6])
{
    uint64_t good = 0, bad = round_up(arguments[1], PAGE_BYTES);
    while (bad - good > PAGE_BYTES) {
        arguments[1] = round_down(good + (bad - good) / 2, PAGE_BYTES);
        *(system_call(number, arguments) ? &bad : &good) = arguments[1];
    }
    return good;
}

long memory_mprotect(long number, const long given[6])
{
    long arguments[6] = {given[0], given[1], readable(given[2]), given[3]};
    uint64_t start = given[0], end = end_of(start, given[1]);
    int protection = arguments[2] & (PROT_READ | PROT_WRITE | PROT_EXEC);
    if (start % PAGE_BYTES || end <= start)
        return system_call(number, arguments);
    HOLD_IMAGE_LOCK;
    uint64_t first = arguments[2] & PROT_GROWSDOWN ? start - EXECUTABLE_STACK_BYTES : start;
    mappings_before_protect(first, end, protection);
    long result = system_call(number, arguments);
    uint64_t changed = result ? changed_size(number, arguments) : end - start;
    mappings_after_protect(first, changed ? start + changed : first, end, protection);
    return result;
}

static struct mapping mapping_from(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    const struct mapping *known = mapping_at(address);
    struct mapping rest = known ? *known : (struct mapping){address, address};
    rest.offset += address - EXCHANGE(rest.start, address);
    return rest;
}

long memory_mremap(const long arguments[6])
{
    uint64_t former = arguments[0], age = mappings_age();
    struct mapping moved = mapping_from(former);
    long start = system_call(SYS_mremap, arguments);
    if (is_failure(start))
        return start;
    HOLD_IMAGE_LOCK;
    moved.start = start;
    moved.end = end_of(start, arguments[2]);
    if (arguments[3] & MREMAP_DONTUNMAP)
        mappings_invalidate(former, end_of(former, arguments[1]));
    else
        mappings_remove(former, end_of(former, arguments[1]), age);
    mappings_add(moved);
    return start;
}

/* It goes on past a gap, and fails only at the end. */
long memory_madvise(const long arguments[6])
{
    long result = system_call(SYS_madvise, arguments);
    if (arguments[2] != MADV_DONTNEED || (result && result != -ENOMEM))
        return result;
    HOLD_IMAGE_LOCK;
    mappings_invalidate(arguments[0], end_of(arguments[0], arguments[1]));
    return result;
}

long memory_shmat(const long arguments[6])
{
    long start = system_call(SYS_shmat, arguments);
    struct shmid_ds segment = {0};
    HOLD_IMAGE_LOCK;
    if (!is_failure(start) && !SYSTEM(shmctl, arguments[0], IPC_STAT, &segment))
        mappings_add((struct mapping){start, end_of(start, segment.shm_segsz), .is_shared = true,
                                      .protection = arguments[2] & SHM_EXEC ? PROT_EXEC : 0});
    return start;
}

long memory_shmdt(const long arguments[6])
{
    uint64_t age = mappings_age();
    struct mapping segment = mapping_from(arguments[0]);
    TRY(system_call(SYS_shmdt, arguments));
    HOLD_IMAGE_LOCK;
    mappings_remove(segment.start, segment.end, age);
    return 0;
}
