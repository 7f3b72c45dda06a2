/* With userfaultfd, most of these calls can wait for another thread, so the lock is taken only
 * after them. */
#include "translator/linux/memory_calls.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/code_files.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/uio.h>

enum {
    EXECUTABLE_STACK_BYTES = 64 << 20,
    PATH_SPACE_BYTES = 1 << 20,
    /* Newer than the oldest headers that we build with. */
    ADVICE_DONTNEED_LOCKED = 24,
    ADVICE_GUARD_INSTALL = 102
};

/* Holds all that a fork does not copy. */
static struct address_range uninherited = {UINT64_MAX, 0};

bool path_of_descriptor(int fd, char *path)
{
    char link[32];
    format_text(link, sizeof link, "/proc/self/fd/%d", fd);
    return read_link(AT_FDCWD, link, path);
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

/* A range that is not aligned is the kernel's to refuse. */
static bool reaches_translator(uint64_t start, uint64_t size)
{
    return start % PAGE_BYTES == 0 && own_memory_overlaps(start, end_of(start, size));
}

/* Makes a call on a range, but leaves out the translator's memory. It goes on past gaps. */
static long call_around_translator(long number, const long given[6])
{
    if (!reaches_translator(given[0], given[1]))
        return system_call(number, given);
    long result = number == SYS_madvise ? -ENOMEM : number == SYS_mmap ? given[0] : 0;
    struct address_range rest = {given[0], end_of(given[0], given[1])}, piece;
    /* The kernel changes nothing if the range ends beyond the address space. */
    if (number != SYS_madvise && rest.end > MACHINE_ADDRESS_END)
        return number == SYS_mmap ? -ENOMEM : -EINVAL;
    while (next_program_piece(&rest, &piece)) {
        long part = system_call(number, (const long[6]){piece.start, piece.end - piece.start,
                                                        given[2], given[3], given[4]});
        if (is_failure(part) && part != result)
            return part;
    }
    return result;
}

static long refuse_place(void)
{
    report_failure("was refused a mapping at an address that the translator uses");
    return -ENOMEM;
}

/* Makes a call that adds that many bytes to the address space. */
static long grow(long number, const long arguments[6], uint64_t size)
{
    if (size && !address_limit_allows(size))
        return -ENOMEM;
    long result = system_call(number, arguments);
    if (size && result == -ENOMEM)
        address_limit_explain(size);
    return result;
}

static long map(const long arguments[6])
{
    if (!(arguments[3] & MAP_FIXED) || arguments[3] & MAP_FIXED_NOREPLACE)
        return grow(SYS_mmap, arguments, arguments[1]);
    if (!reaches_translator(arguments[0], arguments[1]))
        return system_call(SYS_mmap, arguments);
    bool only_reserves = arguments[2] == PROT_NONE && arguments[3] & MAP_ANONYMOUS;
    return only_reserves ? call_around_translator(SYS_mmap, arguments) : refuse_place();
}

long memory_mmap(const long arguments[6])
{
    long size = arguments[1], protection = readable(arguments[2]), flags = arguments[3];
    long fd = arguments[4], offset = arguments[5];
    long start = map((const long[6]){arguments[0], size, protection, flags, fd, offset});
    if (is_failure(start))
        return start;
    bool is_file = !(flags & MAP_ANONYMOUS);
    /* A private mapping shows writes to its file too, in the pages that have not been copied. */
    bool is_shared =
        flags & MAP_SHARED || (is_file && (SYSTEM(fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDWR);
    HOLD_IMAGE_LOCK;
    if (flags & MAP_FIXED)
        code_files_remove(start, end_of(start, size));
    if (is_file && !is_shared && protection & PROT_EXEC)
        code_files_add(fd, start, end_of(start, size));
    mappings_add((struct mapping){start, end_of(start, size), offset,
                                  is_file && instruments.need_paths ? keep_path(fd) : NULL,
                                  .protection = protection, .is_shared = is_shared,
                                  .has_one_view = is_shared && !is_file, .is_pristine = is_file});
    return start;
}

long memory_munmap(const long arguments[6])
{
    uint64_t age = mappings_age();
    TRY(call_around_translator(SYS_munmap, arguments));
    HOLD_IMAGE_LOCK;
    code_files_remove(arguments[0], end_of(arguments[0], arguments[1]));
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
    if (own_memory_overlaps(start, end)) {
        /* To the program that is a gap, and the call ends at the first. */
        struct address_range piece;
        if (next_program_piece(&(struct address_range){start, end}, &piece) && piece.start == start)
            TRY(memory_mprotect(number,
                                (const long[6]){start, piece.end - start, given[2], given[3]}));
        return -ENOMEM;
    }
    HOLD_IMAGE_LOCK;
    uint64_t first = arguments[2] & PROT_GROWSDOWN ? start - EXECUTABLE_STACK_BYTES : start;
    mappings_before_protect(first, end, protection);
    long result = system_call(number, arguments);
    uint64_t changed = result ? changed_size(number, arguments) : end - start;
    mappings_after_protect(first, changed ? start + changed : first, protection);
    return result;
}

/* A call that takes it may also duplicate it. */
static struct mapping mapping_from(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    const struct mapping *known = mapping_at(address);
    if (known && known->has_one_view)
        mappings_expect_views();
    struct mapping rest = known ? *known : (struct mapping){address, address};
    rest.offset += address - EXCHANGE(rest.start, address);
    return rest;
}

long memory_mremap(const long arguments[6])
{
    uint64_t former = arguments[0], age = mappings_age();
    struct mapping moved = mapping_from(former);
    uint64_t former_size = arguments[1], size = arguments[2];
    if (reaches_translator(former, former_size))
        return -EFAULT;
    if (arguments[3] & MREMAP_FIXED && reaches_translator(arguments[4], size))
        return refuse_place();
    long start = grow(SYS_mremap, arguments, size - MIN(size, former_size));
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

long memory_remap_file_pages(const long arguments[6])
{
    mapping_from(arguments[0]);
    return system_call(SYS_remap_file_pages, arguments);
}

static bool discards_pages(int advice)
{
    return advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED || advice == MADV_FREE ||
           advice == MADV_REMOVE || advice == ADVICE_GUARD_INSTALL;
}

/* It goes on past a gap, and fails only at the end. */
long memory_madvise(const long arguments[6])
{
    long result = call_around_translator(SYS_madvise, arguments);
    int advice = arguments[2];
    bool is_for_forks = advice == MADV_WIPEONFORK || advice == MADV_DONTFORK;
    if ((!discards_pages(advice) && !is_for_forks) || (result && result != -ENOMEM))
        return result;
    uint64_t start = arguments[0], end = end_of(start, arguments[1]);
    HOLD_IMAGE_LOCK;
    if (is_for_forks)
        uninherited =
            (struct address_range){MIN(uninherited.start, start), MAX(uninherited.end, end)};
    else
        mappings_invalidate(start, end);
    return result;
}

/* The kernel discards pages only for the caller's own process. */
long memory_process_madvise(long number, const long arguments[6])
{
    long size = program_call(number, arguments);
    struct iovec range, *ranges = (struct iovec *)arguments[1];
    for (long i = 0; size > 0 && discards_pages(arguments[3]) && i < arguments[2] &&
                     !copy_checked(&range, ranges + i, sizeof range);
         i++) {
        HOLD_IMAGE_LOCK;
        mappings_invalidate((uint64_t)range.iov_base,
                            end_of((uint64_t)range.iov_base, range.iov_len));
    }
    return size;
}

/* The child must not take a page that it lacks for a write-protected one. */
void memory_before_fork(void)
{
    mappings_expect_views();
    if (uninherited.end)
        write_protection_lift(uninherited.start, uninherited.end);
}

void memory_after_fork(void)
{
    if (uninherited.end)
        mappings_invalidate(uninherited.start, uninherited.end);
}

long memory_brk(const long arguments[6])
{
    static uint64_t known_break;
    uint64_t wanted = arguments[0];
    bool is_refused =
        known_break && wanted > known_break && !address_limit_allows(wanted - known_break);
    return known_break = system_call(SYS_brk, (const long[6]){is_refused ? 0 : wanted});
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
