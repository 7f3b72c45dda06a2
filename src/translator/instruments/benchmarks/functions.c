/* Benchmarks that are functions. A thread leaves the cache at the function's first instruction, and
 * again where the call returns to, so the code between runs at full speed.
 *
 * Google Benchmark and Go call a benchmark several times, with as many iterations as the clock
 * suggests. Each number of iterations gets a label of its own, so that like is compared with like.
 */
#include "base/map.h"
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/invalidate.h"
#include "translator/core/request.h"
#include "translator/instruments/benchmarks/go_benchmark.h"
#include "translator/instruments/benchmarks/google_benchmark.h"
#include "translator/instruments/benchmarks/spans.h"
#include "translator/instruments/stacks.h"

#include <sys/mman.h>

/* An address at which a function of the runner's list begins, or to which one returns. */
struct point {
    const struct benchmark_function *function; /* or NULL */
    uint64_t label;                            /* of the function, once it has been called */
    uint64_t registration; /* the first of Google Benchmark's objects that runs it, or 0 */
    bool is_go;
    uint32_t open_calls; /* that return here */
    uint8_t is_awaited;  /* there are some */
};

static struct map points;
static uint64_t google_plain_run;

static bool start(void)
{
    return arena->benchmarks.are_wanted;
}

static struct point *point_at(uint64_t address)
{
    const uint64_t *point = map_find(&points, address);
    return point ? (struct point *)*point : NULL;
}

static struct point *add_point(uint64_t address)
{
    uint64_t *point = checked_memory(map_upsert(&points, address));
    if (!*point) {
        *point = (uint64_t)calloc(1, sizeof(struct point));
        invalidate_range(round_down(address, PAGE_BYTES), round_up(address + 1, PAGE_BYTES));
    }
    return (struct point *)*point;
}

static void mapped(const struct mapping *mapping)
{
    if (!mapping->path || *mapping->path != '/' || !(mapping->protection & PROT_EXEC))
        return;
    const struct request *answer = request_about_mapping(mapping, REQUEST_BENCHMARKS);
    const struct benchmark_function *functions =
        (const void *)((const char *)arena + answer->bounds_offset);
    for (size_t i = 0; i < answer->bounds_count; i++) {
        struct point *point = add_point(functions[i].address);
        point->function = &functions[i];
        point->label = 0;
        point->is_go = answer->is_go;
        if (functions[i].role == ROLE_GOOGLE_RUNS_FUNCTION)
            google_plain_run = functions[i].address;
    }
}

static void unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    MAP_EACH (point, &points)
        if (is_for_good && point->key >= start && point->key < end)
            ((struct point *)point->value)->function = NULL;
}

/* Go moves its stacks, so there a frame is measured from the top. */
static struct span_frame frame_at(const struct thread *thread, uint64_t pointer, bool is_go)
{
    uint64_t goroutine = thread->registers[REGISTER_GOROUTINE], bounds[2];
    if (is_go && !copy_checked(bounds, (void *)goroutine, sizeof bounds))
        return (struct span_frame){goroutine, pointer - bounds[1]};
    return (struct span_frame){(uint64_t)thread, pointer};
}

/* The innermost call of a benchmark on that stack, or NULL. */
static struct span *benchmark_on(uint64_t stack)
{
    for (size_t i = spans.list.count; i--;) {
        struct span *span = &spans.list.items[i];
        if (span->function_label && span->frame.stack == stack && !span->left_at)
            return span;
    }
    return NULL;
}

static void begin_call(const struct thread *thread, const struct point *entry, struct span span)
{
    span.kind = SPAN_CALL;
    span.thread = entry->is_go ? NULL : thread;
    span.function = entry->function->address;
    span.return_address = registers_return_address(thread);
    struct point *end = add_point(span.return_address);
    end->is_go |= entry->is_go;
    end->open_calls++;
    end->is_awaited = true;
    spans_add(thread, span);
}

/* All threads that run one of Google Benchmark's loops wait for each other before it, and again
 * after it. Each of Go's gets a label of its own, since it may be discarded. */
static uint64_t label_of_loop(const struct thread *thread, const struct span *benchmark)
{
    if (!benchmark->thread) {
        uint64_t copy = label_create_unnamed();
        *label_at(copy) = *label_at(benchmark->loop_name);
        return copy;
    }
    size_t threads = 0;
    ARRAY_EACH (span, &spans.list)
        threads += span->loop_name == benchmark->loop_name;
    return google_label_with_threads(thread, benchmark->loop_name, threads);
}

static void enter_loop(const struct thread *thread, struct span *benchmark)
{
    if (!benchmark->loop_label) {
        benchmark->loop_label = label_of_loop(thread, benchmark);
        label_at(benchmark->loop_label)->calls++;
        label_at(benchmark->loop_label)->is_unmatched = benchmark->registered_name;
    }
    spans_relabel(thread, benchmark, benchmark->loop_label);
}

static bool pause_loop(const struct thread *thread, struct span *benchmark)
{
    if (!benchmark || benchmark->label == benchmark->function_label)
        return false;
    spans_relabel(thread, benchmark, benchmark->function_label);
    return true;
}

/* Drops what it has counted so far. Returns whether it was counting. */
static bool discard_loop(const struct thread *thread, struct span *benchmark)
{
    if (benchmark && benchmark->loop_label)
        label_at(EXCHANGE(benchmark->loop_label, 0))->name_offset = 0;
    return pause_loop(thread, benchmark);
}

/* A benchmark that gave up must not pass for one that has become faster. */
static bool skip_loop(const struct thread *thread, struct span *benchmark)
{
    if (!benchmark)
        return false;
    benchmark->is_skipped = true;
    label_at(benchmark->function_label)->name_offset = 0;
    return discard_loop(thread, benchmark);
}

static void end_call(const struct thread *thread, struct span *span)
{
    struct point *end = point_at(span->return_address);
    end->is_awaited = --end->open_calls;
    struct span *benchmark = span->function_label ? NULL : benchmark_on(span->frame.stack);
    spans_remove(span);
    if (benchmark && benchmark < span && EXCHANGE(benchmark->is_resuming, false) &&
        benchmark->loop_name && !benchmark->is_skipped)
        enter_loop(thread, benchmark);
}

static uint64_t registered_name_on(uint64_t stack)
{
    ARRAY_EACH (span, &spans.list)
        if (span->frame.stack == stack && span->registered_name)
            return span->registered_name;
    return 0;
}

/* Only the loop counts from now on. It goes by the name of the function that runs it, unless the
 * harness has told its own. */
static void announce_loop(const struct thread *thread, struct span *benchmark)
{
    uint64_t registered = registered_name_on(benchmark->frame.stack);
    benchmark->loop_name = google_loop_label(
        thread, registered
                    ? label_name(registered)
                    : (const char *)arena + point_at(benchmark->function)->function->name_offset);
    benchmark->loop_label = 0;
    if (benchmark->loop_name)
        label_at(benchmark->function_label)->name_offset = 0;
}

/* It counts for nothing until its loop begins. */
static bool begin_named(const struct thread *thread, const struct point *point, struct span span)
{
    static uint64_t unnamed;
    span.label = span.function_label = unnamed = unnamed ?: label_create_unnamed();
    if (span.registered_name)
        begin_call(thread, point, span);
    return span.registered_name;
}

static bool begin_registered(const struct thread *thread, const struct point *point,
                             struct span_frame frame, uint64_t object)
{
    uint64_t name = registered_name_on(frame.stack) ? 0 : google_registered_name(thread, object);
    return begin_named(thread, point, (struct span){.frame = frame, .registered_name = name});
}

/* Go reports no time for a benchmark that runs others. */
static bool begin_go(const struct thread *thread, const struct point *point,
                     struct span_frame frame)
{
    uint64_t name = go_loop_label(thread);
    ARRAY_EACH (span, &spans.list)
        if (name && span->loop_name)
            skip_loop(thread, span);
    return begin_named(thread, point,
                       (struct span){.frame = frame, .registered_name = name, .loop_name = name});
}

/* The library may call the function without its method Run, as Debian's build does. */
static void note_registration(uint64_t object)
{
    uint64_t address = google_function_of(object, google_plain_run);
    struct point *point = address ? add_point(address) : NULL;
    if (!point || point->registration)
        return;
    point->registration = object;
    if (point->function)
        return;
    struct benchmark_function *function = calloc(1, sizeof *function);
    *function = (struct benchmark_function){address, .role = ROLE_GOOGLE_RUNS};
    point->function = function;
}

static void begin_benchmark(const struct thread *thread, struct point *point,
                            struct span_frame frame)
{
    const char *name = (const char *)arena + point->function->name_offset;
    point->label = point->label ?: label_find(name, 0);
    label_at(point->label)->calls++;
    begin_call(
        thread, point,
        (struct span){.label = point->label, .frame = frame, .function_label = point->label});
}

/* Recursion begins no new call. Calls that an exception or longjmp has left end here for good. */
static bool is_under_way(const struct thread *thread, uint64_t function, uint64_t stack)
{
    for (size_t i = spans.list.count; i--;) {
        struct span *span = &spans.list.items[i];
        if (span->frame.stack == stack && span->left_at)
            end_call(thread, span);
        else if (span->frame.stack == stack && span->function == function)
            return true;
    }
    return false;
}

/* Those of one frame end together, since a benchmark may jump to another. */
static bool end_calls(const struct thread *thread, uint64_t stack, const uint64_t *pointer)
{
    size_t count = spans.list.count;
    for (size_t i = count; i--;) {
        struct span *span = &spans.list.items[i];
        if (span->kind == SPAN_CALL && span->frame.stack == stack &&
            (!pointer || span->frame.pointer == *pointer))
            end_call(thread, span);
    }
    return spans.list.count < count;
}

/* The loop goes on when this call returns, or the one that made it. */
static bool resume_loop(const struct thread *thread, const struct point *point,
                        struct span_frame frame, struct span *benchmark)
{
    if (!benchmark || benchmark->is_resuming)
        return false;
    benchmark->is_resuming = true;
    begin_call(thread, point, (struct span){.frame = frame});
    return true;
}

/* Returns whether anything has changed. Nothing does when the thread comes a second time. */
static bool enter(const struct thread *thread, struct point *point)
{
    struct span_frame frame = frame_at(thread, registers_frame(thread), point->is_go);
    if (is_under_way(thread, point->function->address, frame.stack))
        return false;
    struct span *benchmark = benchmark_on(frame.stack);
    uint64_t argument = thread->registers[REGISTER_ARGUMENT];
    switch (point->function->role) {
    case ROLE_BENCHMARK:
        if (point->registration)
            begin_registered(thread, point, frame, point->registration);
        begin_benchmark(thread, point, frame);
        return true;
    case ROLE_GOOGLE_REGISTERS:
        note_registration(argument);
        return false;
    case ROLE_GOOGLE_RUNS:
    case ROLE_GOOGLE_RUNS_FUNCTION:
        return begin_registered(thread, point, frame, point->registration ?: argument);
    case ROLE_GOOGLE_BEGINS_LOOP:
        if (benchmark)
            announce_loop(thread, benchmark);
        return resume_loop(thread, point, frame, benchmark);
    case ROLE_RESUMES_LOOP:
        return resume_loop(thread, point, frame, benchmark);
    case ROLE_PAUSES_LOOP:
        return pause_loop(thread, benchmark);
    case ROLE_SKIPS_LOOP:
        return skip_loop(thread, benchmark);
    case ROLE_GO_RUNS:
        return begin_go(thread, point, frame);
    case ROLE_GO_RESTARTS_LOOP:
        return discard_loop(thread, benchmark) && resume_loop(thread, point, frame, benchmark);
    case ROLE_GO_ENDS_GOROUTINE:
        if (benchmark && benchmark->loop_name)
            skip_loop(thread, benchmark);
        return end_calls(thread, frame.stack, NULL);
    }
    return false;
}

static bool pass(const struct thread *thread, uint64_t address)
{
    HOLD_IMAGE_LOCK;
    struct point *point = point_at(address);
    struct span_frame frame = frame_at(thread, thread->registers[REGISTER_SP], point->is_go);
    return (point->is_awaited && end_calls(thread, frame.stack, &frame.pointer)) ||
           (point->function && enter(thread, point));
}

/* A change may have dropped the block that the thread came from. */
static const void *arrive(struct thread *thread, const struct exit *exit)
{
    if (!pass(thread, exit->address))
        return dispatch_after(thread, exit);
    spans_apply(thread);
    return dispatch_address(thread);
}

/* A thread's own stack ends below its thread pointer, except for the first thread's. */
static bool has_passed(const struct thread *thread, const struct span *call)
{
    uint64_t frame = call->frame.pointer, pointer = thread->registers[REGISTER_SP];
    /* An unwinder puts its landing pad in place of the return address, and pops that. */
    if (registers_frame(thread) == frame &&
        registers_return_address(thread) != call->return_address)
        return true;
    return pointer >= frame && (frame > thread_pointer() || pointer < thread_pointer()) &&
           (!is_on_signal_stack(thread, pointer) || is_on_signal_stack(thread, frame));
}

/* This is mostly an exception or longjmp, but a coroutine may yet come back. */
static void note_switch(const struct thread *thread)
{
    HOLD_IMAGE_LOCK;
    uint64_t pointer = thread->registers[REGISTER_SP];
    ARRAY_EACH (span, &spans.list) {
        if (span->kind != SPAN_CALL || span->thread != thread)
            continue;
        if (!span->left_at && has_passed(thread, span)) {
            span->left_at = *tls_word(thread, tls_former_stack);
            span->left_label = span->label;
            spans_relabel(thread, span, 0);
        } else if (span->left_at && pointer - span->left_at <= 2 * sizeof pointer) {
            span->left_at = 0;
            spans_relabel(thread, span, span->left_label);
        }
    }
}

static void stack_switched(struct thread *thread)
{
    if (!spans.have_begun)
        return;
    note_switch(thread);
    spans_apply(thread);
}

static bool begins_trace(const struct translation *translation)
{
    return point_at(translation->address);
}

static bool begins_block(const struct translation *translation, const struct instruction *next)
{
    (void)translation;
    return point_at(next->address);
}

static void block(struct translation *translation)
{
    const struct point *point = point_at(translation->address);
    if (point && point->function)
        emit_exit(translation, arrive);
    else if (point)
        emit_exit_unless(translation, &point->is_awaited, false, arrive);
}

const struct instrument benchmark_functions = {
    start,
    .needs_paths = true,
    .begins_block = begins_block,
    .begins_trace = begins_trace,
    .block = block,
    .stack_switched = stack_switched,
    .mapped = mapped,
    .unmapped = unmapped,
};
