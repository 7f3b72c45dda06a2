#include "translator/instruments/benchmarks/accounts.h"

#include "base/map.h"
#include "base/random.h"
#include "translator/core/instrument.h"
#include "translator/core/tasks.h"
#include "translator/instruments/call_graph.h"
#include "translator/instruments/counting.h"
#include "translator/instruments/simulation/simulation.h"

enum {
    ROOM_ALIGNMENT = 64
};

struct own_account {
    uint64_t account;
    uint64_t cold_account; /* the last for which its simulated processor was emptied */
    uint64_t *settled;     /* its counts at the last reading, or NULL before the first */
};

static uint32_t tls_account;
static struct map labels, accounts;

static struct account *account_at(uint64_t offset)
{
    return (struct account *)((char *)arena + offset);
}

/* The room may have been a thread's. */
static uint64_t take_zeroed(size_t size)
{
    uint64_t offset = extract_take(size);
    memset((char *)arena + offset, 0, size);
    return offset;
}

uint64_t label_create_unnamed(void)
{
    return take_zeroed(sizeof(struct benchmark_label));
}

void label_set_name(uint64_t label, const char *name)
{
    uint64_t offset = extract_take(strlen(name) + 1);
    memcpy((char *)arena + offset, name, strlen(name) + 1);
    label_at(label)->name_offset = offset;
}

/* A label may lose its name, so only their hashes are compared. */
uint64_t label_find(const char *name, uint64_t iterations)
{
    uint64_t key = mix_bits(iterations + 1);
    for (const char *at = name; *at; at++)
        key = mix_bits(key + (uint8_t)*at);
    uint64_t *label = checked_memory(map_upsert(&labels, key));
    if (!*label) {
        *label = label_create_unnamed();
        label_set_name(*label, name);
        label_at(*label)->iterations = iterations;
    }
    return *label;
}

uint64_t account_find(uint64_t outer, uint64_t label)
{
    uint64_t *offset = checked_memory(
        map_upsert(&accounts, outer / ROOM_ALIGNMENT << 32 | label / ROOM_ALIGNMENT));
    if (*offset)
        return *offset;
    if (++arena->benchmarks.account_count > MAX_ACCOUNTS)
        stop_program("it has more than the 65,536 benchmarks that the translator has room for");
    struct account *account = account_at(*offset = take_zeroed(sizeof *account));
    account->outer_offset = outer;
    account->label_offset = label;
    account->older_offset = arena->benchmarks.newest_account;
    while (!atomic_compare_exchange_weak(&arena->benchmarks.newest_account, &account->older_offset,
                                         *offset))
        continue;
    return *offset;
}

static struct arena_task *process_of(const struct thread *thread)
{
    return &arena->tasks[thread->task->first_of_process];
}

void account_offer_to_children(const struct thread *thread, uint64_t account)
{
    process_of(thread)->offered_account = account;
}

uint64_t account_of_ancestors(const struct thread *thread)
{
    uint64_t account = 0;
    for (const struct arena_task *process = process_of(thread); !account && process->parent_process;
         account = process->offered_account)
        process = &arena->tasks[process->parent_process];
    return account;
}

static struct own_account *own_of(const struct thread *thread)
{
    return tls_at(thread, tls_account);
}

static void add_new_counts(struct thread *thread, uint64_t account)
{
    struct own_account *own = own_of(thread);
    uint64_t counts[TASK_COUNTS];
    INSTRUMENTS_CALL(catch_up, thread);
    counting_read_own(thread, counts);
    if (!own->settled) {
        HOLD_IMAGE_LOCK;
        own->settled = calloc(1, sizeof counts);
    }
    for (size_t i = 0; i < TASK_COUNTS; i++) {
        uint64_t added = counts[i] - EXCHANGE(own->settled[i], counts[i]);
        if (added && account)
            account_at(account)->counts[i] += added;
    }
}

void account_settle(struct thread *thread)
{
    if (own_of(thread)->account)
        add_new_counts(thread, own_of(thread)->account);
}

static bool is_inside(uint64_t account, uint64_t outer)
{
    while (account && account != outer)
        account = account_at(account)->outer_offset;
    return account;
}

/* What earlier benchmarks left in the caches and the predictor must not change this one's counts.
 */
static void begin_cold(struct thread *thread, uint64_t account)
{
    struct own_account *own = own_of(thread);
    if (is_inside(own->cold_account, account) ||
        label_at(account_at(account)->label_offset)->calls > ISOLATED_CALLS)
        return;
    own->cold_account = account;
    simulation_restart(thread);
}

bool account_switch(struct thread *thread, uint64_t account)
{
    if (account == own_of(thread)->account)
        return false;
    add_new_counts(thread, EXCHANGE(own_of(thread)->account, account));
    if (account)
        begin_cold(thread, account);
    if (arena->keeps_call_graph) {
        HOLD_IMAGE_LOCK;
        call_graph_set_account(thread, account);
    }
    return true;
}

void account_leave_out_jump(struct thread *thread)
{
    own_of(thread)->settled[ENGINE_INSTRUCTIONS]++;
    own_of(thread)->settled[ENGINE_BRANCHES]++;
}

void account_switch_from_start(struct thread *thread, uint64_t account)
{
    if (!own_of(thread)->settled)
        add_new_counts(thread, account);
    account_switch(thread, account);
}

void account_end_thread(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    free(TAKE(own_of(thread)->settled));
}

/* A program takes the one that it replaces for its parent. */
void accounts_start(void)
{
    tls_account = tls_allocate(sizeof(struct own_account));
    if (instruments.caller)
        process_of(thread_current())->parent_process = instruments.caller->first_of_process;
}

void accounts_task_created(struct thread *thread, struct arena_task *child, bool is_thread)
{
    if (!is_thread)
        child->parent_process = thread->task->first_of_process;
}

void accounts_thread_started(struct thread *thread, uint64_t account)
{
    account = account ?: account_of_ancestors(thread);
    *own_of(thread) = (struct own_account){account};
    if (arena->keeps_call_graph)
        call_graph_set_account(thread, account);
}
