/* Leaves the dynamic linker's lazy binding out of benchmarks. It falls to whichever calls a
 * function first, so a change in one would move another. */
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/instruments/benchmarks/spans.h"

static uint64_t last_jump;         /* of the dynamic linker's resolver, once a stub has led there */
static uint32_t tls_stack_pointer; /* at the stub, while the thread is binding; else 0 */

static bool start(void)
{
    tls_stack_pointer = tls_allocate(sizeof(uint64_t));
    return arena->benchmarks.are_wanted;
}

/* The resolver may have been translated before its last jump was known. */
static void watch_last_jump(void)
{
    static bool is_watched;
    HOLD_IMAGE_LOCK;
    if (!EXCHANGE(is_watched, true))
        invalidate_range(round_down(last_jump, PAGE_BYTES), round_up(last_jump + 1, PAGE_BYTES));
}

/* A resolver of an IFUNC may bind other functions meanwhile. */
static const void *begin_binding(struct thread *thread, const struct exit *exit)
{
    watch_last_jump();
    if (!*tls_word(thread, tls_stack_pointer) && spans_step_out(thread))
        *tls_word(thread, tls_stack_pointer) = thread->registers[REGISTER_SP];
    return dispatch_after(thread, exit);
}

static const void *end_binding(struct thread *thread, const struct exit *exit)
{
    uint64_t *pointer = tls_word(thread, tls_stack_pointer);
    if (*pointer == (uint64_t)thread->registers[REGISTER_SP]) {
        *pointer = 0;
        spans_step_in(thread);
        account_leave_out_jump(thread);
    }
    return dispatch_after(thread, exit);
}

static bool begins_block(const struct translation *translation, const struct instruction *next)
{
    (void)translation;
    return next->address == last_jump;
}

static bool begins_trace(const struct translation *translation)
{
    return translation->address == last_jump ||
           (spans.have_begun && lazy_binding_end(translation->instructions));
}

/* A process's first benchmark has all code translated anew. */
static void block(struct translation *translation)
{
    uint64_t end = spans.have_begun ? lazy_binding_end(translation->instructions) : 0;
    last_jump = last_jump ?: end;
    if (end && end == last_jump)
        emit_exit(translation, begin_binding);
    else if (translation->address == last_jump)
        emit_exit(translation, end_binding);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    (void)origin;
    *tls_word(thread, tls_stack_pointer) = 0;
}

const struct instrument benchmark_bindings = {
    start,          .begins_block = begins_block,     .begins_trace = begins_trace,
    .block = block, .thread_started = thread_started,
};
