#include "translator/instruments/benchmarks/spans.h"

#include "translator/core/instrument.h"

struct open_spans spans;
static uint32_t tls_enclosing, tls_is_out;

static bool start(void)
{
    if (!arena->benchmarks.are_wanted)
        return false;
    accounts_start();
    tls_enclosing = tls_allocate(sizeof(uint64_t));
    tls_is_out = tls_allocate(sizeof(uint64_t));
    return true;
}

static bool encloses(const struct span *outer, const struct span *span)
{
    return outer->label && (outer->frame.stack == span->frame.stack ||
                            outer->kind == SPAN_STRETCH || outer->number == span->enclosing);
}

static uint64_t find_account(const struct span *span)
{
    const struct span *outer = span;
    while (outer > spans.list.items)
        if (encloses(--outer, span))
            return outer->label == span->label ? outer->account
                                               : account_find(outer->account, span->label);
    return account_find(0, span->label);
}

/* The span that the thread's work counts for, or NULL. `thread` may be NULL. */
static const struct span *span_of(const struct thread *thread)
{
    const struct span *last = NULL, *stretch = NULL;
    for (size_t i = spans.list.count; i--;) {
        const struct span *span = &spans.list.items[i];
        if (!span->label || span->starter)
            continue;
        if (thread && span->thread == thread)
            return stretch ?: span;
        last = last ?: span;
        stretch = stretch ?: span->kind == SPAN_STRETCH ? span : NULL;
    }
    return last;
}

static uint64_t account_of(const struct thread *thread)
{
    const struct span *span = span_of(thread);
    return span ? span->account : 0;
}

/* The spans from `first` on may have other outer ones than they had. */
static void update(struct span *first)
{
    for (struct span *span = first; span < spans.list.items + spans.list.count; span++)
        span->account = span->label ? find_account(span) : 0;
}

void spans_relabel(const struct thread *thread, struct span *span, uint64_t label)
{
    span->label = label;
    span->starter = label && label_at(label)->beginnings++ < ISOLATED_CALLS ? thread : NULL;
    update(span);
}

void spans_add(const struct thread *thread, struct span span)
{
    static uint64_t last_number;
    span.number = ++last_number;
    span.enclosing = *tls_word(thread, tls_enclosing);
    span.frame.stack = span.frame.stack ?: (uint64_t)thread;
    CHECKED_PUSH(&spans.list, span);
    spans.have_begun = true;
    spans_relabel(thread, ARRAY_LAST(&spans.list), span.label);
}

void spans_remove(struct span *span)
{
    memmove(span, span + 1, (char *)ARRAY_LAST(&spans.list) - (char *)span);
    spans.list.count--;
    update(span);
}

static void follow(struct thread *thread)
{
    uint64_t account = 0;
    if (*tls_word(thread, tls_is_out))
        return;
    if (spans.have_begun) {
        HOLD_IMAGE_LOCK;
        account = account_of(thread);
    }
    account_switch(thread, account ?: account_of_ancestors(thread));
}

/* Tells child processes of the change. Returns whether the thread has a span that is yet to start,
 * which with `starts` it does now. */
static bool publish(const struct thread *thread, bool starts)
{
    HOLD_IMAGE_LOCK;
    bool has_any = false;
    ARRAY_EACH (span, &spans.list) {
        has_any |= span->starter == thread;
        if (starts && span->starter == thread)
            span->starter = NULL;
    }
    account_offer_to_children(thread, account_of(NULL));
    return has_any;
}

void spans_apply(struct thread *thread)
{
    if (publish(thread, false)) {
        INSTRUMENTS_CALL(before_benchmark, thread);
        publish(thread, true);
    }
    follow(thread);
}

bool spans_step_out(struct thread *thread)
{
    bool was_in = account_switch(thread, 0);
    *tls_word(thread, tls_is_out) = was_in;
    return was_in;
}

void spans_step_in(struct thread *thread)
{
    *tls_word(thread, tls_is_out) = false;
    follow(thread);
}

/* Regions */

static struct span *find_region(const struct thread *thread, uint64_t label)
{
    for (size_t i = spans.list.count; i--;) {
        struct span *span = &spans.list.items[i];
        if (span->kind == SPAN_REGION && span->thread == thread && span->label == label)
            return span;
    }
    return NULL;
}

/* As in the library, the end of a region also ends those that were left open inside it. */
static long end_region(const struct thread *thread, uint64_t label)
{
    const struct span *ended = find_region(thread, label);
    for (size_t i = spans.list.count; ended && spans.list.items + i > ended; i--)
        if (spans.list.items[i - 1].kind == SPAN_REGION && spans.list.items[i - 1].thread == thread)
            spans_remove(&spans.list.items[i - 1]);
    return ended ? 0 : -EINVAL;
}

static long mark_region(struct thread *thread, long mark, const char *text)
{
    char *name = thread->slab->request.path;
    if (copy_string_checked(name, text, MAX_PATH_SIZE) <= 0)
        return -EINVAL;
    HOLD_IMAGE_LOCK;
    uint64_t label = label_find(name, 0);
    if (mark != ENGINE_MARK_BEGIN)
        return end_region(thread, label);
    if (spans.list.count >= MAX_ACCOUNTS)
        stop_program("it has begun 65,536 regions and not ended them");
    label_at(label)->calls += !find_region(thread, label);
    spans_add(thread, (struct span){SPAN_REGION, label, thread});
    return 0;
}

/* Hooks */

/* The thread may never come back from the call. */
static bool system_call_begins(struct thread *thread, long number, const long arguments[6],
                               long *result)
{
    if (number != ENGINE_CALL_MARK) {
        account_settle(thread);
        return false;
    }
    *result = arguments[1] ? mark_region(thread, arguments[0], (const char *)arguments[1]) : 0;
    spans_apply(thread);
    return true;
}

static void system_call_made(struct thread *thread, long number, const long arguments[6],
                             long result)
{
    (void)number, (void)arguments, (void)result;
    follow(thread);
}

static void on_turn(struct thread *thread, bool begins)
{
    (begins ? follow : account_settle)(thread);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    const struct span *creators = origin == ORIGIN_THREAD ? span_of(thread_current()) : NULL;
    *tls_word(thread, tls_enclosing) = creators ? creators->number : 0;
    *tls_word(thread, tls_is_out) = false;
    if (origin == ORIGIN_FORK)
        spans.list.count = 0;
    accounts_thread_started(thread, account_of(NULL));
}

static void thread_ending(struct thread *thread)
{
    account_end_thread(thread);
    HOLD_IMAGE_LOCK;
    for (size_t i = spans.list.count; i--;)
        if (spans.list.items[i].thread == thread && spans.list.items[i].kind != SPAN_STRETCH)
            spans_remove(&spans.list.items[i]);
    if (spans.have_begun)
        account_offer_to_children(thread, account_of(NULL));
}

const struct instrument benchmark_spans = {
    start,
    .system_call = system_call_begins,
    .system_call_made = system_call_made,
    .task_created = accounts_task_created,
    .turn = on_turn,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
};
