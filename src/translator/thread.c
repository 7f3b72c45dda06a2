#include "translator/thread.h"

#include "translator/accounts.h"
#include "translator/heat.h"
#include "translator/totals.h"

#include <asm/prctl.h>

/* A signal's frame takes 11 KB with AMX. */
enum {
    STACK_BYTES = 96 << 10,
    HANDLER_STACK_BYTES = 96 << 10
};

static struct thread *all_threads;
static _Atomic size_t freed_count; /* it rises just before is_free does */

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
    return thread;
}

struct thread *thread_create(void)
{
    struct thread *thread = free_or_new_thread();
    totals_forget(thread);
    *thread = (struct thread){.next = thread->next, .exec_space = thread->exec_space};
    thread->actions = &thread->own_actions;
    return thread;
}

void thread_expect_free(void)
{
    freed_count++;
}

void thread_attach(struct thread *thread, struct account *account)
{
    thread->account = account;
    thread->slab = arena_slab(arena, account->thread_slab);
    thread->slab->scratch[SLOT_THREAD / 8] = (uint64_t)thread;
    SYSTEM(arch_prctl, ARCH_SET_GS, thread->slab);
    *thread_slot(SLOT_MINUS_FRAME) = thread->minus_frame;
    *thread_slot(SLOT_UNTIL_SAMPLE) = arena->sample_period;
    heat_restart();
    account_identify(account);
}

stack_t thread_handler_stack(const struct thread *thread)
{
    return (stack_t){.ss_sp = (char *)thread - STACK_BYTES - HANDLER_STACK_BYTES,
                     .ss_size = HANDLER_STACK_BYTES};
}
