#include "exact/arena.h"

#include "os/process/segment.h"

#include <string.h>
#include <sys/mman.h>

enum {
    FEWEST_SLABS = FIRST_FREE_SLAB + 3,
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
        return FAIL_SYSTEM(error, segment, "cannot get System V shared memory for the translator");
    madvise(start, (size_t)engine->slab_count * SLAB_SIZE, MADV_DONTDUMP);
    /* A child of fork that stayed attached would pass for a translated process. */
    madvise(start, (size_t)engine->slab_count * SLAB_SIZE, MADV_DONTFORK);
    engine->arena = start;
    return segment;
}

size_t arena_last_task(const struct exact_engine *engine)
{
    size_t last = engine->arena->last_task;
    return MIN(last, MAX_TASKS - 1);
}

const void *arena_checked_slab(const struct exact_engine *engine, uint32_t number)
{
    return number >= FIRST_FREE_SLAB && number < engine->slab_count
               ? arena_slab(engine->arena, number)
               : NULL;
}

size_t arena_room_at(const struct exact_engine *engine, uint64_t offset, size_t alignment)
{
    if (!arena_checked_slab(engine, MIN(offset / SLAB_SIZE, MAX_SLABS)) || offset % alignment)
        return 0;
    return SLAB_SIZE - offset % SLAB_SIZE;
}

void arena_release(const void *start, size_t size)
{
    size_t page = getpagesize(), before = -(uintptr_t)start % page;
    if (size >= before + page)
        madvise((char *)start + before, (size - before) / page * page, MADV_REMOVE);
}

bool arena_read_task(const struct exact_engine *engine, const struct arena_task *task,
                     uint64_t totals[TASK_COUNTS])
{
    memset(totals, 0, sizeof task->totals);
    const struct image_slab *image = arena_checked_slab(engine, task->image_slab);
    const struct thread_slab *thread = arena_checked_slab(engine, task->thread_slab);
    if (task->state != TASK_CLOSED && image && thread) {
        size_t block_count = image->block_count;
        add_block_counts(totals, image, thread, MIN(block_count, MAX_BLOCKS));
    }
    /* If it was closed meanwhile, the slabs were being wiped. */
    atomic_thread_fence(memory_order_acquire);
    if (task->state != TASK_CLOSED)
        return false;
    memcpy(totals, task->totals, sizeof task->totals);
    return true;
}
