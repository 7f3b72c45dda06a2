/* Each thread adds its counts to one account at a time (exact/account.h), or to none. Labels and
 * accounts go by their offsets in the arena. */
#pragma once

#include "exact/account.h"
#include "translator/core/thread.h"
#include "translator/runtime/arena.h"

enum {
    /* Setting a benchmark apart from what came before takes long, so later calls do without. */
    ISOLATED_CALLS = 16
};

static inline struct benchmark_label *label_at(uint64_t offset)
{
    return (struct benchmark_label *)((char *)arena + offset);
}

static inline const char *label_name(uint64_t offset)
{
    return (const char *)arena + label_at(offset)->name_offset;
}

/* These five need the lock. */

/* The same name and iterations give the same label. */
uint64_t label_find(const char *name, uint64_t iterations);
uint64_t label_create_unnamed(void);
void label_set_name(uint64_t label, const char *name);
uint64_t account_find(uint64_t outer, uint64_t label);
/* Makes it the account of the child processes that have no benchmark of their own. */
void account_offer_to_children(const struct thread *thread, uint64_t account);

/* The account that the nearest ancestor of the thread's process offers, or 0. */
uint64_t account_of_ancestors(const struct thread *thread);

/* These are for the calling thread, and must not be called with the lock. */

/* Adds what it has run since the last time to its account. */
void account_settle(struct thread *thread);
/* Returns whether that is another than it had. */
bool account_switch(struct thread *thread, uint64_t account);
/* Keeps the jump that it is about to make out of the account that it has just been given. */
void account_leave_out_jump(struct thread *thread);
/* Like account_switch, for a thread that has had no account, with all that it has run so far. */
void account_switch_from_start(struct thread *thread, uint64_t account);
void account_end_thread(struct thread *thread);

/* For the hooks of the same names. */
void accounts_start(void);
void accounts_task_created(struct thread *thread, struct arena_task *child, bool is_thread);
void accounts_thread_started(struct thread *thread, uint64_t account);
