#include "translator/linux/memory_locks.h"

#include "translator/runtime/arena.h"
#include "translator/runtime/system.h"

#include <fcntl.h>
#include <sys/mman.h>

static long lock_range(struct address_range rest, bool is_on_fault)
{
    /* The last line is for the vsyscall page, which is the kernel's. */
    for (struct address_range piece; (long)rest.start >= 0 && next_program_piece(&rest, &piece);) {
        size_t size = piece.end - piece.start;
        long result = SYSTEM(mlock2, piece.start, size, MLOCK_ONFAULT);
        if (result && !SYSTEM(msync, piece.start, size, MS_ASYNC))
            return result; /* unless another thread has just unmapped it */
        /* Like mlockall, this passes over pages that can't be made present. */
        if (!is_on_fault)
            SYSTEM(mlock, piece.start, size);
    }
    return 0;
}

/* Each line starts with "START-END ". */
static long lock_listed(int maps, bool is_on_fault)
{
    char text[PAGE_BYTES];
    uint64_t bounds[2] = {0};
    size_t field = 0;
    long size;
    while ((size = SYSTEM(read, maps, text, sizeof text)) > 0)
        for (const char *next = text; next < text + size; next++) {
            if (*next == '\n') {
                TRY(lock_range((struct address_range){bounds[0], bounds[1]}, is_on_fault));
                bounds[0] = bounds[1] = field = 0;
            } else if (*next == '-' || *next == ' ') {
                field++;
            } else if (field < 2) {
                bounds[field] =
                    bounds[field] * 16 + (*next <= '9' ? *next - '0' : *next - 'a' + 10);
            }
        }
    return size;
}

static long lock_current(bool is_on_fault)
{
    int maps = SYSTEM(open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) {
        report_failure("was refused mlockall, since the translator could not read /proc/self/maps");
        return -ENOMEM;
    }
    /* Nothing else ends an earlier MCL_FUTURE. */
    SYSTEM(munlockall, 0);
    long result = lock_listed(maps, is_on_fault);
    SYSTEM(close, maps);
    if (result)
        SYSTEM(munlockall, 0);
    return result;
}

long memory_lock_all(int flags)
{
    if (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || !(flags & ~MCL_ONFAULT))
        return -EINVAL;
    HOLD_IMAGE_LOCK;
    new_memory_is_locked |= (flags & MCL_FUTURE) != 0;
    /* This checks for permission, and changes no mapping. */
    TRY(system_call(SYS_mlockall, (const long[6]){MCL_FUTURE | (flags & MCL_ONFAULT)}));
    if (!(flags & MCL_CURRENT))
        return 0;
    TRY(lock_current(flags & MCL_ONFAULT));
    return flags & MCL_FUTURE ? SYSTEM(mlockall, flags & ~MCL_CURRENT) : 0;
}
