#include "exact/arena.h"

#include "os/segment.h"

#include <string.h>
#include <sys/mman.h>

enum {
    FEWEST_SLABS = 4,
    SHARE_OF_ADDRESS_SPACE = 4
};

int arena_create(struct exact_engine *engine, tly_error *error)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    size_t count = MIN(MAX_SLABS, space.rlim_cur / SHARE_OF_ADDRESS_SPACE / SLAB_SIZE);
    int segment = -ENOMEM;
    void *start = NULL;
    /* Without overcommit, or under a low kernel.shmmax, only a smaller one is to be had. */
    for (; segment < 0 && count >= FEWEST_SLABS; count /= 4) {
        engine->slab_count = count;
        segment = segment_create(&start, count * SLAB_SIZE, 0600);
    }
    if (segment < 0)
        return FAIL_SYSTEM(error, segment,
                           "cannot get System V shared memory for the exact engine");
    madvise(start, (size_t)engine->slab_count * SLAB_SIZE, MADV_DONTDUMP);
    engine->arena = start;
    return segment;
}

size_t arena_last_account(const struct exact_engine *engine)
{
    size_t last = engine->arena->last_account;
    return MIN(last, MAX_ACCOUNTS - 1);
}

const void *arena_checked_slab(const struct exact_engine *engine, uint32_t number)
{
    return number && number < engine->slab_count ? arena_slab(engine->arena, number) : NULL;
}

bool arena_read_account(const struct exact_engine *engine, const struct account *account,
                        uint64_t totals[ACCOUNT_COUNTS])
{
    memset(totals, 0, sizeof account->totals);
    const struct image_slab *image = arena_checked_slab(engine, account->image_slab);
    const struct thread_slab *thread = arena_checked_slab(engine, account->thread_slab);
    if (account->state != ACCOUNT_CLOSED && image && thread) {
        size_t block_count = image->block_count;
        add_block_counts(totals, image, thread, MIN(block_count, MAX_BLOCKS));
    }
    /* If it was closed meanwhile, the slabs were being wiped. */
    atomic_thread_fence(memory_order_acquire);
    if (account->state != ACCOUNT_CLOSED)
        return false;
    memcpy(totals, account->totals, sizeof account->totals);
    return true;
}
