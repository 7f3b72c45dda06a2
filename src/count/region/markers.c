/* tly_region_begin and tly_region_end. Both run the same instructions before their first reading
 * and after their last, so one measured cost serves for a stretch between any two. */
#include "count/region/thread.h"

#include "base/scope.h"

#include <tallyho.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

enum marker {
    MARKER_BEGIN,
    MARKER_END
};

enum {
    CALIBRATION_ROUNDS = 4
};

static THREAD_LOCAL struct region_thread *current;
static THREAD_LOCAL int current_failure;
static pthread_key_t thread_key;
static int thread_key_failure;

static inline void begin_stretch(struct region_thread *thread)
{
    struct anchors *anchors = thread->own.shortcut.anchors;
    size_t count = thread->event_count;
    for (bool may_retry = true;; may_retry = false) {
        size_t i = 0;
        if (anchors_are_registers(anchors, count))
            while (anchor_read_register(&anchors->each[i], &thread->gauges[i].mark))
                if (++i == count)
                    return;
        stretch_begin(thread);
        if (!may_retry || !anchors->register_count)
            return;
    }
}

static inline void end_stretch(struct region_thread *thread)
{
    struct anchors *anchors = thread->own.shortcut.anchors;
    size_t count = thread->event_count, i = 0;
    int64_t *sums = thread->top->sums;
    if (anchors_are_registers(anchors, count)) {
        for (uint64_t raw; anchor_read_register(&anchors->each[i], &raw);) {
            sums[i] += raw - thread->gauges[i].mark - thread->gauges[i].cost[PATH_SHORT];
            if (++i == count)
                return;
        }
    }
    stretch_end(thread, i);
}

static inline int open_region(struct region_thread *thread, const char *name)
{
    /* The same address may hold another name by now. */
    const uint64_t *hint = map_find(&thread->by_address, (uintptr_t)name);
    struct region_entry *region = hint ? (struct region_entry *)*hint : NULL;
    if (UNLIKELY(!region || strcmp(name, region_name(thread, region)) != 0))
        region = region_thread_find(thread, name);
    if (UNLIKELY(!region))
        return -EINVAL;
    STORE(region->begun, region->begun + 1);
    if (UNLIKELY(thread->top == thread->deepest)) {
        thread->unrecorded++;
        return -E2BIG;
    }
    thread->top = frame_at(thread, thread->top, 1);
    thread->top->region = region;
    thread->top->name = region_name(thread, region);
    return 0;
}

static void record_times(struct timed *stored, struct timed timed)
{
    timed_add(&timed, stored);
    STORE(stored->raw, timed.raw);
    STORE(stored->running_ns, timed.running_ns);
    STORE(stored->waiting_ns, timed.waiting_ns);
}

static void pass_times_on(struct region_thread *thread, struct frame *frame, bool is_recorded)
{
    struct frame *outer = frame_at(thread, frame, -1);
    for (size_t i = 0; i < thread->event_count; i++) {
        struct timed timed = EXCHANGE(frame_timed(thread, frame)[i], (struct timed){0});
        timed_add(&frame_timed(thread, outer)[i], &timed);
        if (is_recorded)
            record_times(&frame->region->figures[i].timed, timed);
    }
    frame->is_timed = false;
    outer->is_timed = true;
}

static inline void record_call(struct figure *figure, uint64_t value)
{
    __uint128_t squares =
        ((__uint128_t)figure->squares_high << 64 | figure->squares_low) + (__uint128_t)value * value;
    STORE(figure->sum, figure->sum + value);
    STORE(figure->squares_low, (uint64_t)squares);
    STORE(figure->squares_high, (uint64_t)(squares >> 64));
    if (UNLIKELY(value < figure->min))
        STORE(figure->min, value);
    if (UNLIKELY(value > figure->max))
        STORE(figure->max, value);
}

/* Hands the innermost frame's counts to the one around it, and leaves it zeroed. */
static inline void pop_frame(struct region_thread *thread, bool is_recorded)
{
    struct frame *frame = thread->top, *outer = frame_at(thread, frame, -1);
    struct region_entry *region = frame->region;
    for (size_t i = 0, count = thread->event_count; i < count; i++) {
        uint64_t value = MAX(frame->sums[i], 0);
        frame->sums[i] = 0;
        outer->sums[i] = (int64_t)(outer->sums[i] + value);
        if (is_recorded)
            record_call(&region->figures[i], value);
    }
    if (UNLIKELY(frame->is_timed))
        pass_times_on(thread, frame, is_recorded);
    if (is_recorded)
        STORE(region->ended, region->ended + 1);
    thread->top = outer;
}

/* Ending an outer region drops the ones inside it, so that a forgotten end costs only its own. */
__attribute__((cold)) static int close_other_region(struct region_thread *thread, const char *name)
{
    if (thread->unrecorded) {
        thread->unrecorded--;
        return -E2BIG;
    }
    struct frame *frame = thread->top;
    while (frame != thread->outside && (!name || strcmp(name, frame->name) != 0))
        frame = frame_at(thread, frame, -1);
    if (frame != thread->outside) {
        while (thread->top >= frame)
            pop_frame(thread, thread->top == frame);
    } else if (thread->inherited && thread->top == thread->outside) {
        thread->inherited--;
        return 0;
    } else {
        struct region_entry *region = region_thread_find(thread, name);
        if (region)
            STORE(region->stray_ends, region->stray_ends + 1);
    }
    return -EINVAL;
}

static inline int close_region(struct region_thread *thread, const char *name)
{
    if (UNLIKELY(thread->top == thread->outside || thread->unrecorded || !name ||
                 strcmp(name, thread->top->name) != 0))
        return close_other_region(thread, name);
    pop_frame(thread, true);
    return 0;
}

/* No region can have an empty name, and no program this address. */
static const char trial_name[] = "";

/* These two are kept apart, so that no other instruction falls between their markers. The fences
 * keep the last call from becoming a jump. */
__attribute__((noinline)) static void run_empty_region(void)
{
    tly_region_begin(trial_name);
    tly_region_end(trial_name);
    SIGNAL_FENCE();
}

/* Its end finds the anchor out of date, as after a switch. */
__attribute__((noinline)) static void run_interrupted_region(uint32_t *lock)
{
    tly_region_begin(trial_name);
    *lock = LOCK_NEVER_SEEN;
    tly_region_end(trial_name);
    SIGNAL_FENCE();
}

/* The least that an empty region counts is the markers' own cost. */
static int calibrate(struct region_thread *thread, tly_error *error)
{
    size_t count = thread->event_count;
    AUTO_FREE struct region_entry *trial = calloc(1, region_name_offset(count) + 1);
    if (!trial || !map_put(&thread->by_address, (uintptr_t)trial_name, (uintptr_t)trial))
        return FAIL_MEMORY(error);
    uint64_t costs[PATHS][count];
    for (enum path path = 0; path < PATHS; path++) {
        for (size_t i = 0; i < count; i++)
            trial->figures[i].min = UINT64_MAX;
        for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
            if (path == PATH_SHORT)
                run_empty_region();
            else
                run_interrupted_region(anchors_first_lock(thread->own.shortcut.anchors));
        }
        for (size_t i = 0; i < count; i++)
            costs[path][i] = thread->collection->each[i].is_predictable ? trial->figures[i].min : 0;
    }
    for (size_t i = 0; i < count; i++)
        for (enum path path = 0; path < PATHS; path++)
            thread->gauges[i].cost[path] = costs[path][i];
    map_free(&thread->by_address);
    return 0;
}

static void end_thread(void *thread)
{
    current = NULL; /* a marker in a later destructor starts again */
    /* In a child of fork, the numbers of the parent's descriptors may be in other use by now. */
    if (own_thread_is_original(&((struct region_thread *)thread)->own))
        region_thread_close(thread);
}

static void create_thread_key(void)
{
    self_stay_loaded();
    thread_key_failure = pthread_key_create(&thread_key, end_thread);
}

static int start_thread(struct collection *collection, tly_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_thread_key);
    struct region_thread *parents = TAKE(current), *thread;
    int code = region_thread_open(&thread, collection, error);
    current = thread;
    code = code ?: calibrate(thread, error);
    if (code == 0 && (thread_key_failure || pthread_setspecific(thread_key, thread)))
        code = FAIL(error, EAGAIN, "there is no room for thread-specific data");
    if (code < 0) {
        region_thread_close(TAKE(current));
        return code;
    }
    if (parents)
        thread->inherited = parents->inherited + parents->unrecorded +
                            ((char *)parents->top - (char *)parents->outside) / parents->frame_size;
    return 0;
}

/* Before a thread's first marker, and before the first in a child of fork. */
__attribute__((cold, noinline)) static int prepare_thread(void)
{
    if (current_failure)
        return current_failure;
    int saved_errno = errno;
    struct collection *collection = collection_for_markers();
    tly_error error;
    if (collection && (current_failure = start_thread(collection, &error)))
        collection_note_failure(collection->store, &error);
    errno = saved_errno;
    return current_failure;
}

__attribute__((noinline)) static int mark(const char *name, enum marker marker)
{
    if (UNLIKELY(!current || !own_thread_is_original(&current->own))) {
        int code = prepare_thread();
        if (!current)
            return code;
    }
    struct region_thread *thread = current;
    if (thread->top != thread->outside)
        end_stretch(thread);
    int code = marker == MARKER_BEGIN ? open_region(thread, name) : close_region(thread, name);
    if (thread->top != thread->outside)
        begin_stretch(thread);
    return code;
}

int tly_region_begin(const char *name)
{
    return LOAD(regions_are_idle) ? 0 : mark(name, MARKER_BEGIN);
}

int tly_region_end(const char *name)
{
    return LOAD(regions_are_idle) ? 0 : mark(name, MARKER_END);
}
