#include "translator/core/write_protection.h"

#include "base/array.h"
#include "translator/core/dispatch.h"
#include "translator/core/emit.h"
#include "translator/core/invalidate.h"
#include "translator/linux/call_writes.h"
#include "translator/runtime/arena.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    RUNS_FOR_A_SAMPLE = 251, /* a prime, so that no loop hides from the samples */
    FIRST_SAMPLES = 2,
    MAX_DOUBLINGS = 12,
    MAX_RETURNS = 32,
    MAX_PROTECTED_PAGES = 8192, /* each may split a mapping, and a process can have only 65,530 */
};

/* Of a page in which checked code has been sampled. */
struct page_state {
    uint16_t samples;
    uint8_t doublings; /* of the samples that it takes to be protected again */
    uint8_t returns;   /* how many more times it is protected as soon as a thread reaches it */
    bool is_protected, was_protected, is_forbidden;
} __attribute__((may_alias));

static struct map states;
static size_t protected_count;
static _Atomic bool is_in_use, is_stopped;
static uint32_t tls_until_sample;

void write_protection_start(void)
{
    tls_until_sample = tls_allocate(sizeof(uint64_t));
}

bool write_protection_is_in_use(void)
{
    return is_in_use;
}

static struct page_state *find_state(uint64_t address)
{
    return (struct page_state *)map_find(&states, address / PAGE_BYTES);
}

static struct page_state *add_state(uint64_t address)
{
    return checked_memory(map_upsert(&states, address / PAGE_BYTES));
}

bool write_protection_leaves_volatile(const struct mapping *mapping, uint64_t address)
{
    if (!mapping_is_volatile(mapping))
        return false;
    const struct page_state *state = find_state(address);
    return !state || !state->is_protected;
}

static bool may_protect(const struct mapping *mapping)
{
    return mapping && mapping->protection & PROT_WRITE && !mapping_has_other_views(mapping) &&
           !is_stopped;
}

static void sample(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    struct page_state *state = add_state(address);
    if (state->is_protected || ++state->samples < FIRST_SAMPLES << state->doublings)
        return;
    state->samples = 0;
    state->doublings += state->doublings < MAX_DOUBLINGS;
    state->returns = MAX_RETURNS;
}

static const void *take_sample(struct thread *thread, const struct exit *exit)
{
    *tls_word(thread, tls_until_sample) = RUNS_FOR_A_SAMPLE;
    sample(exit->address);
    return dispatch_address(thread);
}

/* Every loop has a block that does more than run on or skip ahead. */
void write_protection_emit_countdown(struct translation *translation)
{
    const struct instruction *last = translation_last(translation);
    if (!translation->source.is_volatile || translation->is_prefix ||
        !may_protect(translation->source.mapping) ||
        (translation_runs_on(translation) && !closes_loop(last)))
        return;
    is_in_use = true;
    emit_branch_countdown(translation, tls_until_sample, translation->address, take_sample);
}

/* A stack grows with the protection of its lowest page, so a read first gives it a lower one. */
static bool protect(uint64_t page, int protection)
{
    uint8_t byte;
    if (SYSTEM(msync, page - PAGE_BYTES, PAGE_BYTES, MS_ASYNC) == -ENOMEM)
        copy_checked(&byte, (void *)(page - 1), sizeof byte);
    return !SYSTEM(mprotect, page, PAGE_BYTES, protection & ~PROT_WRITE);
}

void write_protection_reach(uint64_t address)
{
    struct page_state *state = find_state(address);
    if (!state || state->is_protected || !state->returns)
        return;
    uint64_t page = round_down(address, PAGE_BYTES);
    const struct mapping *mapping = mapping_of_code(page);
    state->is_protected = may_protect(mapping) && !state->is_forbidden &&
                          protected_count < MAX_PROTECTED_PAGES && !call_writes_are_pending(page) &&
                          protect(page, mapping->protection);
    state->returns = state->is_protected ? state->returns - 1 : 0;
    if (!state->is_protected)
        return;
    state->was_protected = true;
    protected_count++;
    invalidate_checked(page, page + PAGE_BYTES);
}

/* The range is protected throughout, and lies in one mapping. */
static long lift(uint64_t start, uint64_t end, bool is_caller_inside)
{
    for (uint64_t page = start; page < end; page += PAGE_BYTES, protected_count--)
        find_state(page)->is_protected = false;
    suspend_range(start, end, is_caller_inside);
    return SYSTEM(mprotect, start, end - start, mapping_at(start)->protection);
}

/* Another thread may have lifted the protection since the fault. */
bool write_protection_take_fault(uint64_t address)
{
    HOLD_IMAGE_LOCK;
    const struct page_state *state = find_state(address);
    const struct mapping *mapping = mapping_at(address);
    if (!state || !state->was_protected || !mapping || !(mapping->protection & PROT_WRITE))
        return false;
    uint64_t page = round_down(address, PAGE_BYTES);
    if (state->is_protected && lift(page, page + PAGE_BYTES, true))
        stop_program("the kernel would not make its code writable again");
    return true;
}

static void lift_in_mapping(uint64_t start, uint64_t end)
{
    for (uint64_t page = start; protected_count && page <= end; page += PAGE_BYTES) {
        const struct page_state *state = page < end ? find_state(page) : NULL;
        if (state && state->is_protected)
            continue;
        if (start < page)
            lift(start, page, false);
        start = page + PAGE_BYTES;
    }
}

void write_protection_lift(uint64_t start, uint64_t end)
{
    mappings_each_writable_code(round_down(start, PAGE_BYTES), round_up(end, PAGE_BYTES),
                                lift_in_mapping);
}

static void forbid_in_mapping(uint64_t start, uint64_t end)
{
    lift_in_mapping(start, end);
    for (uint64_t page = start; page < end; page += PAGE_BYTES)
        add_state(page)->is_forbidden = true;
}

void write_protection_forbid(uint64_t start, uint64_t size)
{
    if (!is_in_use)
        return;
    HOLD_IMAGE_LOCK;
    mappings_each_writable_code(round_down(start, PAGE_BYTES), round_up(start + size, PAGE_BYTES),
                                forbid_in_mapping);
}

void write_protection_withdraw(void)
{
    HOLD_IMAGE_LOCK;
    write_protection_lift(0, MACHINE_ADDRESS_END);
    MAP_EACH (entry, &states)
        ((struct page_state *)&entry->value)->returns = 0;
}

void write_protection_stop(void)
{
    is_stopped = true;
    write_protection_withdraw();
    is_in_use = false;
}
