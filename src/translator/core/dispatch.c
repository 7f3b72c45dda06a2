#include "translator/core/dispatch.h"

#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/flush.h"
#include "translator/core/instrument.h"
#include "translator/core/interruption.h"
#include "translator/core/invalidate.h"
#include "translator/core/snapshot.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/call_writes.h"
#include "translator/linux/steady_clock.h"
#include "translator/linux/syscalls.h"
#include "translator/runtime/arena.h"

uint32_t tls_former_stack;

/* A page may have to wait for another thread of the program, which then needs the lock. */
static void touch_code(const struct thread *thread)
{
    uint8_t bytes[MAX_INSTRUCTION_LENGTH];
    if (mappings_may_block)
        copy_checked(bytes, (void *)thread->registers[REGISTER_PC], sizeof bytes);
}

/* NULL if there is no code at the thread's PC; see emulate_fetch. Needs the lock. */
static struct block *next_block(struct thread *thread, bool with_entry)
{
    flush_catch_up(thread);
    uint64_t address = thread->registers[REGISTER_PC];
    enum version version = instruments_version(thread);
    snapshot_doubt(address);
    write_protection_reach(address);
    resume_page(address);
    struct block *block = cache_find(current_cache, version, address);
    if (block || (block = translate(version, address, with_entry)))
        return block;
    emulate_fetch(thread);
    return NULL;
}

static const uint8_t *code_of(const struct block *block)
{
    return block ? current_cache->start + block->code : (const uint8_t *)resume_thread;
}

const void *dispatch_after(const struct thread *thread, const struct exit *exit)
{
    return thread->cache->start + exit->end;
}

const void *dispatch_address(struct thread *thread)
{
    touch_code(thread);
    HOLD_IMAGE_LOCK;
    return code_of(next_block(thread, false));
}

const void *dispatch_past_hooks(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    const struct block *block = next_block(thread, false);
    return code_of(block) + (block ? block->hooks_end : 0);
}

const void *dispatch_prefix(struct thread *thread, size_t *count, uint64_t *last_address)
{
    HOLD_IMAGE_LOCK;
    const struct block *whole = next_block(thread, false);
    if (!whole)
        return code_of(NULL);
    *count = MIN(*count, whole->step_count);
    *last_address = block_address_of(current_cache, whole, *count - 1);
    struct block *prefix = cache_find_prefix(current_cache, whole, *count);
    /* dispatch_stale would not find it. */
    if (prefix && prefix->is_checked)
        invalidate_block(TAKE(prefix));
    return code_of(prefix ?: translate_prefix(whole, *count));
}

/* Needs the lock. */
static const struct block *block_of(const struct thread *thread, const struct exit *exit)
{
    return cache_block_before(thread->cache, (uint64_t)dispatch_after(thread, exit) - 1);
}

/* Where counts are to repeat, the vDSO gets no entries, so that each call of it comes this way. */
static const void *enter_indirectly(struct thread *thread, bool *reads_clock)
{
    touch_code(thread);
    HOLD_IMAGE_LOCK;
    struct block *block = next_block(thread, true);
    *reads_clock = block && !arena->is_layout_random && mapping_of_code(block->address)->is_vdso;
    if (block && !*reads_clock)
        lookup_publish(current_cache, block);
    return code_of(block);
}

const void *dispatch_indirect(struct thread *thread, const struct exit *exit)
{
    (void)exit;
    bool reads_clock;
    const void *code = enter_indirectly(thread, &reads_clock);
    if (reads_clock) {
        arena->variation_sources |= VARIES_BY_CLOCK;
        steady_clock_await();
    }
    return code;
}

static const void *link_exit(struct thread *thread, struct exit *exit)
{
    touch_code(thread);
    HOLD_IMAGE_LOCK;
    uint64_t generation = thread->generation;
    struct block *block = next_block(thread, false);
    if (block && thread->generation == generation && block->version == exit->version)
        cache_link(current_cache, exit, block);
    return code_of(block);
}

const void *dispatch_stale(struct thread *thread, const struct exit *exit)
{
    HOLD_IMAGE_LOCK;
    struct block *block = cache_find(current_cache, exit->version, exit->address);
    if (block)
        invalidate_block(block);
    return code_of(next_block(thread, false));
}

const void *dispatch_stack_switch(struct thread *thread, const struct exit *exit)
{
    INSTRUMENTS_CALL(stack_switched, thread);
    return instruments_version(thread) == exit->version ? dispatch_after(thread, exit)
                                                        : dispatch_address(thread);
}

const void *dispatch_emulated(struct thread *thread, const struct exit *exit)
{
    bool has_run = emulate(thread, dispatch_after(thread, exit));
    if ((uint64_t)thread->registers[REGISTER_PC] == exit->address)
        return dispatch_after(thread, exit);
    if (!has_run) {
        HOLD_IMAGE_LOCK;
        interruption_uncount_last(thread, block_of(thread, exit));
    }
    return dispatch_address(thread);
}

long dispatch_call(struct thread *thread, long number, const long arguments[6])
{
    long copy[6], result = syscalls_make(thread, number, memcpy(copy, arguments, sizeof copy));
    if (result != CALL_NOT_BEGUN)
        INSTRUMENTS_CALL(system_call_made, thread, number, arguments, result);
    return result;
}

static long make_syscall(struct thread *thread)
{
    long *arguments = thread->call.arguments, result;
    long number = thread->call.number = syscall_describe(thread, arguments);
    syscall_begin(thread);
    call_writes_prepare(thread);
    INSTRUMENTS_CALL(catch_up, thread);
    INSTRUMENTS_WITH (system_call)
        if (instrument->system_call(thread, number, arguments, &result))
            return result;
    return dispatch_call(thread, number, arguments);
}

/* The call may take for ever, so meanwhile the thread does not keep its cache in use. */
const void *dispatch_syscall(struct thread *thread, const struct exit *cached)
{
    const struct exit exit = *cached;
    uint64_t generation = thread->generation;
    greg_t before[REGISTER_COUNT];
    __builtin_memcpy(before, thread->registers, sizeof before);
    atomic_store_explicit(&thread->is_in_cache, false, memory_order_release);
    long result = make_syscall(thread);
    thread->is_in_cache = true;
    lock_await(); /* its holder may be relying on this thread to be outside the cache */
    if (result != CALL_NOT_BEGUN && result != CALL_TO_RESTART) {
        thread->registers[REGISTER_RESULT] = result;
        return thread->cache->generation == generation && !thread->cache->wants_flush
                   ? dispatch_after(thread, &exit)
                   : dispatch_address(thread);
    }
    if (result == CALL_NOT_BEGUN) {
        memcpy(thread->registers, before, sizeof before);
        HOLD_IMAGE_LOCK;
        if (thread->cache->generation == generation)
            interruption_uncount_last(thread, block_of(thread, &exit));
    }
    thread->registers[REGISTER_PC] -= SYSCALL_LENGTH;
    return dispatch_address(thread);
}

const void *dispatch_exit(struct thread *thread)
{
    struct exit *exit = &thread->cache->exits[*tls_word(thread, TLS_EXIT)];
    thread->registers[REGISTER_PC] = exit->address;
    if (exit->is_indirect)
        registers_finish_branch(thread);
    registers_recover_from_log(thread, NULL, 0);
    exit_handler *handler = cache_exit_handler(exit);
    return handler ? handler(thread, exit) : link_exit(thread, exit);
}
