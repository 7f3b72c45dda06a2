/* Callgrind's options that act where a function is entered or left, such as --toggle-collect.
 * Marked functions may nest, so each thread lists those that it is in. Recursive calls do nothing.
 */
#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/instruments/call_graph.h"
#include "translator/instruments/client_requests.h"
#include "translator/instruments/stacks.h"
#include "translator/instruments/triggers.h"
#include "translator/runtime/arena.h"

enum {
    MARKS = ACTION_TOGGLE | ACTION_ZERO_BEFORE | ACTION_DUMP_BEFORE | ACTION_DUMP_AFTER
};

#define NO_FRAME (UINT64_C(1) << 63)

struct marked_call {
    uint64_t function, frame; /* the frame is the stack pointer that its return leaves */
    unsigned actions;
};

struct marked_calls {
    uint64_t minus_limit; /* for emit_frame_check */
    ARRAY(struct marked_call) active;
};

static uint32_t tls_calls;

static bool start(void)
{
    tls_calls = tls_allocate(sizeof(struct marked_calls));
    return arena->clients.tool && arena->triggers.has_names;
}

static struct marked_calls *calls_of(const struct thread *thread)
{
    return tls_at(thread, tls_calls);
}

/* The limit lies just below the frame, so that even a plain return leaves the cache. */
static void set_limit(struct marked_calls *calls)
{
    calls->minus_limit = calls->active.count ? 1 - ARRAY_LAST(&calls->active)->frame : NO_FRAME;
}

/* The actions of the innermost call if it has ended, or 0. A signal's stack may lie above it. */
static unsigned ended_actions(const struct thread *thread)
{
    const struct marked_calls *calls = calls_of(thread);
    const struct marked_call *call = calls->active.count ? ARRAY_LAST(&calls->active) : NULL;
    uint64_t pointer = thread->registers[REGISTER_SP];
    return call && pointer >= call->frame &&
                   (!is_on_signal_stack(thread, pointer) || is_on_signal_stack(thread, call->frame))
               ? call->actions
               : 0;
}

/* Returns the function. */
static uint64_t end_call(const struct thread *thread)
{
    struct marked_calls *calls = calls_of(thread);
    struct marked_call call = calls->active.items[--calls->active.count];
    set_limit(calls);
    if (call.actions & ACTION_TOGGLE)
        client_toggle_collection(thread);
    return call.function;
}

static void dump(struct thread *thread, enum request_kind kind, uint64_t function)
{
    thread->slab->request.start = function;
    client_tell_runner(thread, kind);
}

static void end_calls(struct thread *thread)
{
    for (unsigned actions; (actions = ended_actions(thread));) {
        uint64_t function = end_call(thread);
        if (actions & ACTION_DUMP_AFTER)
            dump(thread, REQUEST_DUMP_AFTER, function);
    }
}

/* A longjmp or an exception leaves the cache for the call graph, before the check of the frame. */
static enum version version(const struct thread *thread)
{
    for (unsigned actions; (actions = ended_actions(thread)) && !(actions & ACTION_DUMP_AFTER);)
        end_call(thread);
    return VERSION_COUNTED;
}

static const void *leave(struct thread *thread, const struct exit *exit)
{
    end_calls(thread);
    return dispatch_indirect(thread, exit);
}

static struct marked_call begin_call(struct thread *thread, uint64_t function)
{
    HOLD_IMAGE_LOCK;
    struct marked_calls *calls = calls_of(thread);
    struct marked_call call = {function, registers_frame(thread), triggers_at(function) & MARKS};
    CHECKED_PUSH(&calls->active, call);
    set_limit(calls);
    return call;
}

/* The thread comes here a second time, and then finds the function active. */
static const void *enter(struct thread *thread, const struct exit *exit)
{
    uint64_t function = exit->address;
    bool was_counted = exit->version == VERSION_COUNTED;
    ARRAY_EACH (call, &calls_of(thread)->active)
        if (call->function == function)
            return dispatch_after(thread, exit);
    unsigned actions = begin_call(thread, function).actions;
    if (actions & ACTION_DUMP_BEFORE)
        dump(thread, REQUEST_DUMP_BEFORE, function);
    else if (actions & ACTION_ZERO_BEFORE)
        client_tell_runner(thread, REQUEST_ZERO);
    if (actions & ACTION_TOGGLE)
        client_toggle_collection(thread);
    if (!was_counted && instruments_version(thread) == VERSION_COUNTED)
        call_graph_count_current_call(thread);
    return dispatch_address(thread);
}

static void block(struct translation *translation)
{
    if (triggers_at(translation->address) & MARKS)
        emit_exit(translation, enter);
}

static void branch(struct translation *translation, const struct instruction *instruction,
                   uint64_t target)
{
    (void)target;
    if (is_indirect(instruction->info.kind))
        emit_frame_check(translation, tls_calls, leave);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    if (origin != ORIGIN_FORK)
        *calls_of(thread) = (struct marked_calls){NO_FRAME};
}

static void thread_ending(struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    array_free(&calls_of(thread)->active);
}

const struct instrument function_marks = {
    start,
    .block = block,
    .branch = branch,
    .version = version,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
};
