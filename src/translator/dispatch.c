/* What a thread does each time that it leaves the cache. */
#include "translator/accounts.h"
#include "translator/cpu_level.h"
#include "translator/gate.h"
#include "translator/interruption.h"
#include "translator/lookup.h"
#include "translator/marks.h"
#include "translator/sampling.h"
#include "translator/signals.h"
#include "translator/steady_clock.h"
#include "translator/switch.h"
#include "translator/syscalls.h"
#include "translator/trace.h"
#include "translator/translate.h"
#include "translator/variables.h"
#include "translator/window.h"

#define VSYSCALL_PAGE 0xffffffffff600000

static struct block *current_block(const struct thread *thread)
{
    cache_is_muted = gate_is_closed();
    return cache_find(thread->registers[REG_RIP]);
}

/* NULL, with a signal waiting, if the program can't go on there. Needs the lock. */
static struct block *next_block(struct thread *thread, bool with_entry)
{
    uint64_t address = thread->registers[REG_RIP];
    struct block *block = current_block(thread) ?: translate(address, with_entry);
    if (block)
        return block;
    if (round_down(address, PAGE_BYTES) == VSYSCALL_PAGE)
        stop_program("it calls the vsyscall page, which the exact engine can't follow");
    const struct region *region = region_of_code(address);
    signals_raise_fetch_fault(thread, region ? region->end : address);
    return NULL;
}

static const void *code_of(const struct block *block)
{
    return block ? cache_code(block->code) : NULL;
}

const void *dispatch_address(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    return code_of(next_block(thread, false));
}

/* Where counts are to repeat, the vDSO gets no entries, so that each call of it comes this way. */
static const void *enter_indirectly(struct thread *thread, bool *reads_clock)
{
    HOLD_IMAGE_LOCK;
    struct block *block = next_block(thread, true);
    *reads_clock = block && !arena->is_layout_random && region_of_code(block->address)->is_vdso;
    if (block && !*reads_clock)
        lookup_publish(block);
    return code_of(block);
}

static const void *finish_lookup(struct thread *thread)
{
    greg_t *registers = thread->registers;
    registers[REG_RIP] = EXCHANGE(registers[REG_RCX], *thread_slot(SLOT_RCX));
    registers[REG_R11] = *thread_slot(SLOT_R11);
    bool reads_clock;
    const void *code = enter_indirectly(thread, &reads_clock);
    if (reads_clock)
        steady_clock_await();
    return code;
}

static const void *link_exit(struct thread *thread, struct exit *exit)
{
    HOLD_IMAGE_LOCK;
    struct block *block = next_block(thread, false);
    if (block)
        cache_link(exit, block);
    return code_of(block);
}

static const void *replace_stale(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    struct block *block = current_block(thread);
    if (block)
        cache_drop(block);
    return code_of(next_block(thread, false));
}

static const void *code_past_marks(const struct block *block)
{
    return block ? cache_code(block->code + block->marks_end) : NULL;
}

static const void *pass_mark(struct thread *thread, const struct exit *exit, unsigned actions)
{
    if (!window_act(thread, actions))
        return cache_code(exit->end);
    HOLD_IMAGE_LOCK;
    return code_past_marks(next_block(thread, false));
}

static const void *take_samples(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    struct block *block = next_block(thread, false);
    if (block && !thread->has_signal)
        sampling_take(block);
    return code_past_marks(block);
}

static const void *make_syscall(struct thread *thread, const struct exit *exit)
{
    greg_t *registers = thread->registers;
    const uint8_t *next = cache_code(exit->end);
    greg_t former_rcx = EXCHANGE(registers[REG_RCX], registers[REG_RIP]);
    greg_t former_r11 = EXCHANGE(registers[REG_R11], registers[REG_EFL]);
    long result = syscalls_make(thread);
    if (result != CALL_NOT_BEGUN && result != CALL_TO_RESTART) {
        registers[REG_RAX] = result;
        return next;
    }
    registers[REG_RIP] -= SYSCALL_LENGTH;
    if (result == CALL_NOT_BEGUN) {
        registers[REG_RCX] = former_rcx;
        registers[REG_R11] = former_r11;
        HOLD_IMAGE_LOCK;
        interruption_uncount_last(cache_block_before((uint64_t)next));
    }
    return dispatch_address(thread);
}

const void *dispatch_exit(struct thread *thread)
{
    struct exit *exit = cache_exit(*thread_slot(SLOT_EXIT));
    thread->registers[REG_RIP] = exit->address;
    switch (exit->kind) {
    case EXIT_LOOKUP:
        return finish_lookup(thread);
    case EXIT_LINK:
        return link_exit(thread, exit);
    case EXIT_SYSCALL:
        return make_syscall(thread, exit);
    case EXIT_CPU_QUERY:
        cpu_level_answer(thread->registers);
        return cache_code(exit->end);
    case EXIT_STALE:
        return replace_stale(thread);
    case EXIT_MARK:
        return pass_mark(thread, exit, marks_arrive(thread));
    case EXIT_ACCESS:
        return pass_mark(thread, exit, variables_actions(thread));
    case EXIT_HEAT:
        trace_hot_code();
        return dispatch_address(thread);
    case EXIT_ESCAPE:
        gate_escape(thread);
        return finish_lookup(thread);
    default:
        return take_samples(thread);
    }
}
