#include "translator/linux/address_limit.h"

#include "base/array.h"
#include "translator/core/switch.h"
#include "translator/linux/seccomp.h"
#include "translator/runtime/arena.h"

#include <fcntl.h>
#include <sys/resource.h>

#define PRIVATE_RESERVATIONS (4UL << 30)

/* Spares a program with no limit any further system call. */
static bool may_be_limited;

uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return SYSTEM(prlimit64, 0, resource, NULL, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

void address_limit_start(void)
{
    may_be_limited = soft_limit(RLIMIT_AS) != RLIM_INFINITY;
}

/* Under a limit from outside the command, the arena is small and nothing is added. */
static uint64_t allowance(void)
{
    return !arena || arena->slab_count == MAX_SLABS
               ? (uint64_t)MAX_SLABS * SLAB_SIZE + PRIVATE_RESERVATIONS
               : 0;
}

static rlim_t raised(rlim_t limit)
{
    return limit < RLIM_INFINITY - allowance() ? limit + allowance() : RLIM_INFINITY;
}

static rlim_t lowered(rlim_t limit)
{
    return limit != RLIM_INFINITY && limit >= allowance() ? limit - allowance() : limit;
}

static long exchange_limit(const void *given, void *former)
{
    struct rlimit limit = {0}, old = {0};
    if (given)
        TRY(copy_checked(&limit, given, sizeof limit));
    limit = (struct rlimit){raised(limit.rlim_cur), raised(limit.rlim_max)};
    TRY(system_call(SYS_prlimit64,
                    (const long[6]){0, RLIMIT_AS, given ? (long)&limit : 0, (long)&old}));
    may_be_limited |= given != NULL;
    old = (struct rlimit){lowered(old.rlim_cur), lowered(old.rlim_max)};
    return former ? copy_checked(former, &old, sizeof old) : 0;
}

long address_limit_call(long number, const long arguments[6])
{
    int first = arguments[0];
    if (number == SYS_getrlimit && first == RLIMIT_AS)
        return exchange_limit(NULL, (void *)arguments[1]);
    if (number == SYS_setrlimit && first == RLIMIT_AS)
        return exchange_limit((void *)arguments[1], NULL);
    if (number == SYS_prlimit64 && (int)arguments[1] == RLIMIT_AS &&
        (!first || first == thread_current()->task->pid))
        return exchange_limit((void *)arguments[2], (void *)arguments[3]);
    return program_call(number, arguments);
}

/* 0 if /proc doesn't tell. */
static uint64_t mapped_size(void)
{
    char text[24] = "";
    int fd = SYSTEM(open, "/proc/thread-self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    SYSTEM(read, fd, text, sizeof text - 1);
    SYSTEM(close, fd);
    uint64_t pages = 0;
    for (const char *digit = text; *digit >= '0'; digit++)
        pages = pages * 10 + *digit - '0';
    return pages * PAGE_BYTES;
}

static bool fits(uint64_t used, uint64_t size, uint64_t limit)
{
    return size <= limit && used <= limit - size;
}

bool address_limit_allows(uint64_t size)
{
    if (!may_be_limited || seccomp_forbids_translator)
        return true;
    uint64_t limit = lowered(soft_limit(RLIMIT_AS)), own = own_memory_size();
    if (limit == RLIM_INFINITY)
        return true;
    uint64_t mapped = mapped_size();
    return fits(mapped - MIN(own, mapped), size, limit);
}

void address_limit_explain(uint64_t size)
{
    if (!may_be_limited || seccomp_forbids_translator)
        return;
    uint64_t limit = soft_limit(RLIMIT_AS);
    if (limit != RLIM_INFINITY && !fits(mapped_size(), size, limit))
        report_failure("was refused memory, since the translator takes part of its ulimit -v");
}

void address_limit_hand_over(bool is_native)
{
    struct rlimit limit;
    if (!may_be_limited || SYSTEM(prlimit64, 0, RLIMIT_AS, NULL, &limit))
        return;
    limit.rlim_cur = is_native ? lowered(limit.rlim_cur) : raised(limit.rlim_cur);
    SYSTEM(prlimit64, 0, RLIMIT_AS, &limit);
}
