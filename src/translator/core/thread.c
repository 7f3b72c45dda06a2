#include "translator/core/thread.h"

#include "translator/core/arch.h"
#include "translator/core/hotness.h"
#include "translator/core/instrument.h"
#include "translator/core/tasks.h"
#include "translator/runtime/arena.h"

/* A signal's frame takes 11 KB with AMX. */
enum {
    STACK_BYTES = 96 << 10,
    HANDLER_STACK_BYTES = 96 << 10
};

static struct thread *all_threads;
static size_t thread_count;
static _Atomic size_t freed_count; /* it rises just before is_free does */

uint32_t tls_allocate(size_t size)
{
    static uint32_t used = TLS_RESERVED;
    return EXCHANGE(used, used + round_up(size, sizeof(uint64_t)));
}

static struct thread *free_or_new_thread(void)
{
    for (struct thread *thread = all_threads; freed_count && thread; thread = thread->next)
        if (thread->is_free) {
            freed_count--;
            return thread;
        }
    char *stacks = reserve(HANDLER_STACK_BYTES + STACK_BYTES + sizeof(struct thread));
    struct thread *thread = (struct thread *)(stacks + HANDLER_STACK_BYTES + STACK_BYTES);
    thread->next = all_threads;
    all_threads = thread;
    thread_count++;
    return thread;
}

struct thread *thread_create(void)
{
    struct thread *thread = free_or_new_thread();
    *thread = (struct thread){.next = thread->next, .exec_space = thread->exec_space};
    thread->actions = &thread->own_actions;
    return thread;
}

void thread_expect_free(void)
{
    freed_count++;
}

void thread_assign(struct thread *thread, struct arena_task *task, const void *tls)
{
    struct thread_slab *slab = arena_slab(arena, task->thread_slab);
    if (tls)
        memcpy(slab->tls, tls, sizeof slab->tls);
    else
        memset(slab->tls, 0, sizeof slab->tls);
    slab->tls[TLS_THREAD / sizeof *slab->tls] = (uint64_t)thread;
    thread->task = task;
    thread->slab = slab;
    thread->cache = current_cache;
    thread->generation = current_cache ? current_cache->generation : 0;
    thread->instruments = instruments.list;
}

void thread_attach(struct thread *thread)
{
    if (tls_install(thread->slab) < 0)
        stop_program("this system does not let the translator have a thread pointer of its own");
    task_identify(thread->task);
    cache_bring_near(thread->slab);
}

void thread_start(struct thread *thread, enum thread_origin origin)
{
    thread->cache = current_cache;
    thread->generation = current_cache->generation;
    hotness_restart(thread);
    returns_forget(thread);
    INSTRUMENTS_CALL(thread_started, thread, origin);
}

void thread_note_signal(struct thread *thread, bool is_entry)
{
    INSTRUMENTS_WITH (signal) {
        HOLD_IMAGE_LOCK;
        instrument->signal(thread, is_entry);
    }
}

void threads_forget_others(const struct thread *survivor)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next) {
        if (thread != survivor) {
            thread->is_in_cache = false;
            thread->task = NULL;
        }
    }
}

void threads_hold_image_of(const struct thread *first_user)
{
    for (const struct thread *thread = all_threads; thread; thread = thread->next)
        if (thread != first_user && thread->task && !thread->is_free)
            task_hold_next_image(thread->task, first_user->task);
}

size_t threads_count(void)
{
    return thread_count - freed_count;
}

bool threads_are_in(const struct cache *cache)
{
    const struct thread *caller = thread_current();
    for (const struct thread *thread = all_threads; thread; thread = thread->next)
        if (thread->is_in_cache && thread->cache == cache && thread != caller && !thread->is_free)
            return true;
    return false;
}

const struct thread *threads_next_in_call(const struct thread *previous)
{
    const struct thread *thread = previous ? previous->next : all_threads;
    while (thread && (thread->is_in_cache || thread->is_free || !thread->task))
        thread = thread->next;
    return thread;
}

stack_t thread_handler_stack(const struct thread *thread)
{
    return (stack_t){.ss_sp = (char *)thread - STACK_BYTES - HANDLER_STACK_BYTES,
                     .ss_size = HANDLER_STACK_BYTES};
}
