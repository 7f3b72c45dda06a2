#include "translator/linux/address_limit.h"

#include "translator/core/switch.h"
#include "translator/runtime/arena.h"

#include <sys/resource.h>

#define PRIVATE_RESERVATIONS (4UL << 30)

/* Under a limit from outside the command, the arena is small and nothing is added. */
static uint64_t allowance(void)
{
    return arena->slab_count == MAX_SLABS ? (uint64_t)MAX_SLABS * SLAB_SIZE + PRIVATE_RESERVATIONS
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

long address_limit_call(const long arguments[6])
{
    if ((int)arguments[0] || (int)arguments[1] != RLIMIT_AS)
        return program_call(SYS_prlimit64, arguments);
    struct rlimit limit = {0}, old = {0};
    if (arguments[2])
        TRY(copy_checked(&limit, (void *)arguments[2], sizeof limit));
    limit = (struct rlimit){raised(limit.rlim_cur), raised(limit.rlim_max)};
    TRY(SYSTEM(prlimit64, 0, RLIMIT_AS, arguments[2] ? &limit : NULL, &old));
    old = (struct rlimit){lowered(old.rlim_cur), lowered(old.rlim_max)};
    return arguments[3] ? copy_checked((void *)arguments[3], &old, sizeof old) : 0;
}
