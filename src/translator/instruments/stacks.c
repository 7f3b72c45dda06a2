#include "translator/instruments/stacks.h"

#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

enum {
    BYTES_PER_KEY = 256,
    /* longjmp comes back to where setjmp was called, a few frames above where the thread left. */
    MAX_RESUME_HEIGHT = 2048,
    MAX_ALLOCA_STEP = 2 * PAGE_BYTES,
};

/* The start of Go's `g`. */
struct goroutine {
    uint64_t stack_bottom, stack_top, unused[6], saved_pc;
};

static uint32_t tls_last_switch;

static bool start(void)
{
    tls_last_switch = tls_allocate(sizeof(struct stack_switch));
    return (arena->triggers.has_functions || arena->keeps_call_graph) && !program_is_ignored;
}

static uint64_t word_at(uint64_t address)
{
    uint64_t word;
    return copy_checked(&word, (void *)address, sizeof word) ? 0 : word;
}

static bool find_goroutine(struct stack_place *place, uint64_t candidate)
{
    struct goroutine found;
    if (!candidate || copy_checked(&found, (void *)candidate, sizeof found) ||
        place->pointer < found.stack_bottom || place->pointer > found.stack_top)
        return false;
    place->goroutine = candidate;
    place->top = found.stack_top;
    return true;
}

/* Go saves the address of a real call only if the scheduler is to bring the goroutine back. */
static bool is_suspended(const struct stack_place *place)
{
    uint64_t saved = word_at(place->goroutine + offsetof(struct goroutine, saved_pc));
    return saved == word_at(place->pointer) || saved == word_at(place->pointer + sizeof saved);
}

bool is_on_signal_stack(const struct thread *thread, uint64_t address)
{
    return address - (uint64_t)thread->signal_stack.ss_sp < thread->signal_stack.ss_size;
}

static void stack_switched(struct thread *thread)
{
    struct stack_switch *change = tls_at(thread, tls_last_switch);
    uint64_t last_goroutine = change->to.goroutine;
    uint64_t former = *tls_word(thread, tls_former_stack), now = thread->registers[REGISTER_SP];
    *change = (struct stack_switch){{former, is_on_signal_stack(thread, former)},
                                    {now, is_on_signal_stack(thread, now)}};
    if (!program_has_go)
        return;
    uint64_t running = word_at(thread_pointer() - sizeof running);
    if (!find_goroutine(&change->to, running))
        find_goroutine(&change->to, thread->registers[REGISTER_GOROUTINE]);
    if (find_goroutine(&change->from, last_goroutine))
        change->suspends = is_suspended(&change->from);
    else /* A thread's first switch may only move within its stack, as a call of the vDSO does. */
        find_goroutine(&change->from, change->to.goroutine);
}

const struct instrument stack_tracking = {start, .stack_switched = stack_switched};

const struct stack_switch *stacks_last_switch(const struct thread *thread)
{
    return tls_at(thread, tls_last_switch);
}

bool stacks_stay_below(const struct stack_switch *change, uint64_t frame)
{
    if (change->from.is_signal_stack && change->to.is_signal_stack)
        return true;
    if (change->to.pointer >= frame || change->from.goroutine != change->to.goroutine)
        return false;
    return change->from.is_signal_stack ||
           change->to.pointer + MAX_ALLOCA_STEP >= change->from.pointer;
}

/* Goroutines' addresses are even. */
static uint64_t key_of(const struct stack_place *place, uint64_t pointer)
{
    return place->goroutine ?: pointer / BYTES_PER_KEY * 2 + 1;
}

uint64_t stacks_park(struct parked_stacks *parked, const struct stack_place *place, uint64_t frame,
                     uint64_t value)
{
    uint64_t *number = checked_memory(map_upsert(&parked->by_place, key_of(place, place->pointer)));
    if (!*number) {
        CHECKED_PUSH(&parked->all, (struct parked_stack){0});
        *number = parked->all.count;
    }
    struct parked_stack stack = {*place, frame, word_at(frame - sizeof frame), value};
    return EXCHANGE(parked->all.items[*number - 1], stack).value;
}

/* A stack that an exception has unwound stays parked, but its return address gets overwritten. */
uint64_t stacks_resume(struct parked_stacks *parked, const struct stack_place *place,
                       int64_t *distance)
{
    uint64_t max_height = place->goroutine ? 0 : MAX_RESUME_HEIGHT;
    for (uint64_t height = 0; height <= max_height; height += BYTES_PER_KEY) {
        const uint64_t *number =
            map_find(&parked->by_place, key_of(place, place->pointer - height));
        struct parked_stack *stack = number ? &parked->all.items[*number - 1] : NULL;
        if (!stack || !stack->value)
            continue;
        *distance = place->top - stack->place.top;
        uint64_t frame = stack->frame + *distance;
        if (place->pointer <= frame && word_at(frame - sizeof frame) == stack->return_address)
            return EXCHANGE(stack->value, 0);
    }
    return 0;
}
