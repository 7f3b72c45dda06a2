#include "translator/core/flush.h"

#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/tasks.h"

/* A thread that has just left for a system call may yet come back to correct a count. So in a
 * program with threads, a cache rests until the next flush. */
static struct cache *unused_cache(void)
{
    if (threads_count() == 1)
        return current_cache;
    for (struct cache *cache = current_cache->next; cache != current_cache; cache = cache->next)
        if (!threads_are_in(cache))
            return cache;
    return NULL;
}

static void flush(void)
{
    if (threads_count() > 1)
        evict_threads();
    cache_begin(unused_cache(), image_create(NULL));
}

static void move_over(struct thread *thread)
{
    struct arena_task *former = thread->task, *next = task_open(current_cache->image, former);
    const struct instrument *const *known = thread->instruments;
    INSTRUMENTS_CALL(task_replaced, thread, next);
    thread_assign(thread, next, thread->slab->tls);
    thread_attach(thread);
    returns_forget(thread);
    task_close(former);
    instruments_meet(thread, known);
}

void flush_catch_up(struct thread *thread)
{
    thread->is_in_cache = true;
    while (cache_is_full(current_cache) || thread->generation != current_cache->generation) {
        bool flushes = cache_is_full(current_cache);
        if (flushes)
            flush();
        move_over(thread);
        if (flushes)
            threads_hold_image_of(thread);
    }
}
