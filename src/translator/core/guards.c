#include "translator/core/guards.h"

#include "base/array.h"
#include "translator/core/dispatch.h"
#include "translator/core/emit.h"
#include "translator/core/invalidate.h"
#include "translator/linux/call_writes.h"
#include "translator/runtime/arena.h"

#include <sys/mman.h>

enum {
    RUNS_FOR_A_SAMPLE = 251, /* a prime, so that no loop hides from the samples */
    FIRST_SAMPLES = 2,
    MAX_DOUBLINGS = 12,
    RETURNS_OF_A_GUARD = 32,
    MAX_GUARDS = 8192, /* each may split a mapping, and a process can have only 65,530 */
};

/* Of a page in which checked code has been sampled. */
struct guard {
    uint16_t samples;
    uint8_t doublings; /* of the samples that it takes to be guarded again */
    uint8_t returns;   /* how many more times it is guarded as soon as a thread reaches it */
    bool is_set, was_ever_set, is_forbidden;
} __attribute__((may_alias));

static struct map guards;
static size_t set_count;
static _Atomic bool are_in_use, are_stopped;
static uint32_t tls_until_sample;

void guards_start(void)
{
    tls_until_sample = tls_allocate(sizeof(uint64_t));
}

bool guards_are_in_use(void)
{
    return are_in_use;
}

static struct guard *find_guard(uint64_t address)
{
    return (struct guard *)map_find(&guards, address / PAGE_BYTES);
}

static struct guard *add_guard(uint64_t address)
{
    return checked_memory(map_upsert(&guards, address / PAGE_BYTES));
}

bool guards_leave_volatile(const struct mapping *mapping, uint64_t address)
{
    if (!mapping_is_volatile(mapping))
        return false;
    const struct guard *guard = find_guard(address);
    return !guard || !guard->is_set;
}

static bool may_guard(const struct mapping *mapping)
{
    return mapping && mapping->protection & PROT_WRITE && !mapping_has_other_views(mapping) &&
           !are_stopped;
}

static void sample(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    struct guard *guard = add_guard(address);
    if (guard->is_set || ++guard->samples < FIRST_SAMPLES << guard->doublings)
        return;
    guard->samples = 0;
    guard->doublings += guard->doublings < MAX_DOUBLINGS;
    guard->returns = RETURNS_OF_A_GUARD;
}

static const void *take_sample(struct thread *thread, const struct exit *exit)
{
    *tls_word(thread, tls_until_sample) = RUNS_FOR_A_SAMPLE;
    sample(exit->address);
    return dispatch_address(thread);
}

/* Every loop has a block that does more than run on or skip ahead. */
void guards_emit_countdown(struct translation *translation)
{
    const struct instruction *last = translation_last(translation);
    if (!translation->source.is_volatile || translation->is_prefix ||
        !may_guard(translation->source.mapping) ||
        (translation_runs_on(translation) && !closes_loop(last)))
        return;
    are_in_use = true;
    emit_branch_countdown(translation, tls_until_sample, translation->address, take_sample);
}

void guards_reach(uint64_t address)
{
    struct guard *guard = find_guard(address);
    if (!guard || guard->is_set || !guard->returns)
        return;
    uint64_t page = round_down(address, PAGE_BYTES);
    const struct mapping *mapping = mapping_of_code(page);
    guard->is_set = may_guard(mapping) && !guard->is_forbidden && set_count < MAX_GUARDS &&
                    !call_writes_are_pending(page) &&
                    !SYSTEM(mprotect, page, PAGE_BYTES, mapping->protection & ~PROT_WRITE);
    guard->returns = guard->is_set ? guard->returns - 1 : 0;
    if (!guard->is_set)
        return;
    guard->was_ever_set = true;
    set_count++;
    invalidate_checked(page, page + PAGE_BYTES);
}

/* The range is guarded throughout, and lies in one mapping. */
static long lift(uint64_t start, uint64_t end, bool is_caller_inside)
{
    for (uint64_t page = start; page < end; page += PAGE_BYTES, set_count--)
        find_guard(page)->is_set = false;
    suspend_range(start, end, is_caller_inside);
    return SYSTEM(mprotect, start, end - start, mapping_at(start)->protection);
}

/* Another thread may have lifted the guard since the fault. */
bool guards_take_fault(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    const struct guard *guard = find_guard(address);
    const struct mapping *mapping = mapping_at(address);
    if (!guard || !guard->was_ever_set || !mapping || !(mapping->protection & PROT_WRITE))
        return false;
    uint64_t page = round_down(address, PAGE_BYTES);
    if (guard->is_set && lift(page, page + PAGE_BYTES, true))
        stop_program("the kernel would not make its code writable again");
    return true;
}

static void lift_in_mapping(uint64_t start, uint64_t end)
{
    for (uint64_t page = start; set_count && page <= end; page += PAGE_BYTES) {
        const struct guard *guard = page < end ? find_guard(page) : NULL;
        if (guard && guard->is_set)
            continue;
        if (start < page)
            lift(start, page, false);
        start = page + PAGE_BYTES;
    }
}

void guards_lift(uint64_t start, uint64_t end)
{
    mappings_each_writable_code(round_down(start, PAGE_BYTES), round_up(end, PAGE_BYTES),
                                lift_in_mapping);
}

static void forbid_in_mapping(uint64_t start, uint64_t end)
{
    lift_in_mapping(start, end);
    for (uint64_t page = start; page < end; page += PAGE_BYTES)
        add_guard(page)->is_forbidden = true;
}

void guards_forbid(uint64_t start, uint64_t size)
{
    if (!are_in_use)
        return;
    HOLD_IMAGE_LOCK;
    mappings_each_writable_code(round_down(start, PAGE_BYTES), round_up(start + size, PAGE_BYTES),
                                forbid_in_mapping);
}

void guards_withdraw(void)
{
    HOLD_IMAGE_LOCK;
    guards_lift(0, MACHINE_ADDRESS_END);
    MAP_EACH (entry, &guards)
        ((struct guard *)&entry->value)->returns = 0;
}

void guards_stop(void)
{
    are_stopped = true;
    guards_withdraw();
    are_in_use = false;
}
