/* Counting only inside chosen functions. A thread that is outside runs uncounted blocks, and
 * crosses over where such a function begins. Returns, exceptions and longjmp all leave it by an
 * indirect branch, with the stack pointer at or above its frame.
 *
 * The function belongs to its stack. A coroutine that yields inside it is outside until it is
 * resumed. A call that it makes on another stack, as Go does to call C, is inside. */
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/stacks.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

struct scope {
    uint64_t minus_frame;    /* the stack pointer that ends the function, negated; 0 outside one */
    uint64_t borrowed_frame; /* equal to that frame during a call on another stack */
};

static uint32_t tls_scope;
static struct parked_stacks parked;

static bool start(void)
{
    tls_scope = tls_allocate(sizeof(struct scope));
    return arena->triggers.has_functions && !program_is_ignored;
}

static struct scope *scope_of(const struct thread *thread)
{
    return tls_at(thread, tls_scope);
}

static enum version version(const struct thread *thread)
{
    return scope_of(thread)->minus_frame ? VERSION_COUNTED : VERSION_UNCOUNTED;
}

static void block(struct translation *translation)
{
    if (translation->source.version == VERSION_COUNTED ||
        !(triggers_at(translation->address) & ACTION_FUNCTION))
        return;
    emit_note_frame(translation, tls_scope);
    emit_jump_to(translation, VERSION_COUNTED, translation->address);
}

static const void *escape(struct thread *thread, const struct exit *exit)
{
    struct scope *scope = scope_of(thread);
    /* A signal handler's own stack may lie above the frame. */
    if (!is_on_signal_stack(thread, thread->registers[REGISTER_SP]) ||
        is_on_signal_stack(thread, -scope->minus_frame))
        scope->minus_frame = 0;
    return dispatch_indirect(thread, exit);
}

static void branch(struct translation *translation, const struct instruction *instruction,
                   uint64_t target)
{
    (void)target;
    if (translation->source.version == VERSION_COUNTED && is_indirect(instruction->info.kind))
        emit_frame_check(translation, tls_scope, escape);
}

static void stack_switched(struct thread *thread)
{
    const struct stack_switch *change = stacks_last_switch(thread);
    struct scope *scope = scope_of(thread);
    uint64_t frame = -scope->minus_frame;
    if (frame && stacks_stay_below(change, frame))
        return;
    HOLD_IMAGE_LOCK;
    int64_t distance;
    uint64_t resumed = stacks_resume(&parked, &change->to, &distance);
    if (frame && frame != scope->borrowed_frame)
        stacks_park(&parked, &change->from, frame, frame);
    scope->borrowed_frame = frame && !resumed && !change->suspends ? change->to.pointer : 0;
    scope->minus_frame = -(resumed ? resumed + distance : scope->borrowed_frame);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    if (origin == ORIGIN_THREAD)
        *scope_of(thread) = (struct scope){0};
}

const struct instrument function_scope = {
    start,
    .block = block,
    .branch = branch,
    .version = version,
    .stack_switched = stack_switched,
    .thread_started = thread_started,
};
