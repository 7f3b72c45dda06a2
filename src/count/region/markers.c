/* tly_region_begin and tly_region_end. Both run the same instructions before their first reading
 * and after their last, so one measured cost serves for a lap between any two. */
#include "count/region/thread.h"

#include "base/engine_call.h"
#include "base/scope.h"
#include "count/region/overhead.h"

#include <tallyho.h>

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

static inline bool mark_registers(struct region_thread *thread)
{
    struct checkpoints *checkpoints = thread->own.fast_read.checkpoints;
    size_t left = checkpoints_on_registers(checkpoints);
    struct lap_state *lap = thread->lap_states;
    for (struct checkpoint *checkpoint = checkpoints->each;
         left && checkpoint_read_register(checkpoint, &lap->start); checkpoint++, lap++)
        if (!--left)
            return true;
    return false;
}

static inline void begin_lap(struct region_thread *thread)
{
    /* A full reading sets the checkpoints, and the lap then begins as any other does. */
    while (UNLIKELY(!mark_registers(thread)) && lap_begin(thread))
        continue;
}

static inline void end_lap(struct region_thread *thread)
{
    struct checkpoints *checkpoints = thread->own.fast_read.checkpoints;
    size_t left = checkpoints_on_registers(checkpoints);
    int64_t *sum = thread->top->sums;
    const struct lap_state *lap = thread->lap_states;
    uint64_t raw;
    for (struct checkpoint *checkpoint = checkpoints->each;
         left && checkpoint_read_register(checkpoint, &raw); checkpoint++, lap++) {
        *sum++ += raw - lap->start - lap->cost[PATH_SHORT];
        if (!--left)
            return;
    }
    lap_end(thread, sum - thread->top->sums);
}

static inline int open_region(struct region_thread *thread, const char *name)
{
    struct named_region named = *literal_place(thread, name);
    if (UNLIKELY(named.name != name || !name)) {
        named = region_thread_find(thread, name);
        if (!named.region)
            return -EINVAL;
    }
    STORE(named.region->begun, named.region->begun + 1);
    if (UNLIKELY(thread->top == thread->deepest)) {
        thread->unrecorded++;
        return -E2BIG;
    }
    thread->top = frame_at(thread, thread->top, 1);
    thread->top->named = named;
    return 0;
}

static void record_times(struct timed *stored, struct timed timed)
{
    timed_add(&timed, stored);
    STORE(stored->raw, timed.raw);
    STORE(stored->running_ns, timed.running_ns);
    STORE(stored->waiting_ns, timed.waiting_ns);
}

__attribute__((cold, noinline)) static void pass_times_on(struct region_thread *thread,
                                                          struct frame *frame, bool is_recorded)
{
    struct frame *outer = frame_at(thread, frame, -1);
    for (size_t i = 0; i < thread->event_count; i++) {
        struct timed timed = EXCHANGE(frame_timed(thread, frame)[i], (struct timed){0});
        timed_add(&frame_timed(thread, outer)[i], &timed);
        if (is_recorded)
            record_times(&frame->named.region->figures[i].timed, timed);
    }
    if (is_recorded)
        region_thread_add_call(thread, frame->named.region);
    frame->is_timed = false;
    outer->is_timed = true;
}

static inline void record_call(struct figure *figure, uint64_t value)
{
    __uint128_t squares = ((__uint128_t)figure->squares_high << 64 | figure->squares_low) +
                          (__uint128_t)value * value;
    STORE(figure->sum, figure->sum + value);
    STORE(figure->squares_low, (uint64_t)squares);
    STORE(figure->squares_high, (uint64_t)(squares >> 64));
    if (UNLIKELY(value < figure->min))
        STORE(figure->min, value);
    if (UNLIKELY(value > figure->max))
        STORE(figure->max, value);
}

/* A call is about to be recorded. Any open call of the same region must then leave it out, or the
 * region's sum would have it twice; but the frames around that one must not. */
__attribute__((cold, noinline)) static void bypass_outer_calls(struct region_thread *thread)
{
    struct frame *ending = thread->top;
    for (struct frame *frame = frame_at(thread, ending, -1); frame != thread->outside;) {
        struct frame *outer = frame_at(thread, frame, -1);
        for (size_t i = 0; frame->named.region == ending->named.region && i < thread->event_count;
             i++) {
            int64_t value = MAX(ending->sums[i], 0);
            frame->sums[i] -= value;
            outer->sums[i] += value;
            struct timed timed = frame_timed(thread, ending)[i];
            timed_add(&frame_timed(thread, outer)[i], &timed);
            timed = (struct timed){-timed.raw, -timed.running_ns, -timed.waiting_ns};
            timed_add(&frame_timed(thread, frame)[i], &timed);
        }
        frame = outer;
    }
}

/* Hands the innermost frame's counts to the one around it, and leaves it zeroed. */
static inline void pop_frame(struct region_thread *thread, bool is_recorded)
{
    struct frame *frame = thread->top, *outer = frame_at(thread, frame, -1);
    struct region_entry *region = frame->named.region;
    if (is_recorded) {
        uint64_t ended = region->ended + 1;
        STORE(region->ended, ended);
        if (UNLIKELY(region->begun != ended))
            bypass_outer_calls(thread);
    }
    size_t count = thread->event_count;
    if (!count) /* no list of events is empty */
        __builtin_unreachable();
    for (size_t i = 0; i < count; i++) {
        uint64_t value = MAX(frame->sums[i], 0);
        frame->sums[i] = 0;
        outer->sums[i] = (int64_t)(outer->sums[i] + value);
        if (is_recorded)
            record_call(&region->figures[i], value);
    }
    thread->top = outer;
    if (UNLIKELY(frame->is_timed))
        pass_times_on(thread, frame, is_recorded);
}

/* Ending an outer region drops the ones inside it, so that a forgotten end costs only its own. */
__attribute__((cold, noinline)) static int close_other_region(struct region_thread *thread,
                                                              const char *name)
{
    if (thread->unrecorded) {
        thread->unrecorded--;
        return -E2BIG;
    }
    struct frame *frame = thread->top;
    while (frame != thread->outside && (!name || strcmp(name, frame->named.name) != 0))
        frame = frame_at(thread, frame, -1);
    if (frame != thread->outside) {
        while (thread->top >= frame)
            pop_frame(thread, thread->top == frame);
    } else if (thread->inherited && thread->top == thread->outside) {
        thread->inherited--;
        return 0;
    } else {
        struct region_entry *region = region_thread_find(thread, name).region;
        if (region)
            STORE(region->stray_ends, region->stray_ends + 1);
    }
    return -EINVAL;
}

static inline int close_region(struct region_thread *thread, const char *name)
{
    const char *open_name = thread->top->named.name; /* NULL outside */
    if (UNLIKELY(!open_name || thread->unrecorded) ||
        (UNLIKELY(name != open_name) && (!name || strcmp(name, open_name) != 0)))
        return close_other_region(thread, name);
    pop_frame(thread, true);
    return 0;
}

static const char trial_name[] = "";

/* These two are kept apart, so that no other instruction falls between their markers. The fences
 * keep the last call from becoming a jump. */
__attribute__((noinline)) static void run_empty_region(void)
{
    tly_region_begin(trial_name);
    tly_region_end(trial_name);
    SIGNAL_FENCE();
}

/* Its end finds the checkpoint out of date, as after a switch. */
__attribute__((noinline)) static void run_interrupted_region(uint32_t *lock)
{
    tly_region_begin(trial_name);
    *lock = LOCK_NEVER_SEEN;
    tly_region_end(trial_name);
    SIGNAL_FENCE();
}

struct trial {
    const char *name;
    void (*run)(void *context);
    void *context;
};

/* Whether the markers add the same to the event every time. */
static bool is_predictable(const struct region_thread *thread, size_t event)
{
    enum event_meaning meaning = thread->collection->events.events.items[event].meaning;
    return meaning == EVENT_INSTRUCTIONS || meaning == EVENT_BRANCHES ||
           source_is_engine(thread->entry->states[event].source);
}

/* Stores the least that a call of the trial's region counted, for events that always count the
 * same. The region is not reported. */
static bool measure_trial(struct region_thread *thread, struct trial trial, uint64_t *costs)
{
    size_t count = thread->event_count;
    AUTO_FREE struct region_entry *region = calloc(1, region_name_offset(count) + 1);
    if (!region)
        return false;
    for (size_t i = 0; i < count; i++)
        region->figures[i].min = UINT64_MAX;
    *literal_place(thread, trial.name) = (struct named_region){trial.name, region};
    trial.run(trial.context);
    *literal_place(thread, trial.name) = (struct named_region){0};
    for (size_t i = 0; i < count; i++)
        costs[i] = region->ended && is_predictable(thread, i) ? region->figures[i].min : 0;
    return true;
}

static void run_path(void *path)
{
    for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
        if (*(enum path *)path == PATH_SHORT)
            run_empty_region();
        else
            run_interrupted_region(checkpoints_first_lock(current->own.fast_read.checkpoints));
    }
}

/* The least that an empty region counts is the markers' own cost. */
static int calibrate(struct region_thread *thread, tly_error *error)
{
    size_t count = thread->event_count;
    uint64_t costs[PATHS][count];
    for (enum path path = 0; path < PATHS; path++)
        if (!measure_trial(thread, (struct trial){trial_name, run_path, &path}, costs[path]))
            return FAIL_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        for (enum path path = 0; path < PATHS; path++)
            thread->lap_states[i].cost[path] = costs[path][i];
    return 0;
}

static void end_thread(void *thread)
{
    current = NULL; /* a marker in a later destructor starts again */
    region_thread_close(thread);
}

static void create_thread_key(void)
{
    self_stay_loaded();
    thread_key_failure = pthread_key_create(&thread_key, end_thread);
}

/* In a child of fork, frees the copy of the parent's state. Returns how many regions were open. */
static size_t leave_parent(void)
{
    struct region_thread *parent = current;
    if (!parent)
        return 0;
    size_t depth = ((char *)parent->top - (char *)parent->outside) / parent->frame_size;
    depth += parent->inherited + parent->unrecorded;
    pthread_setspecific(thread_key, NULL);
    end_thread(parent);
    return depth;
}

static int start_thread(struct collection *collection, tly_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_thread_key);
    size_t inherited = leave_parent();
    int code = region_thread_open(&current, collection, error) ?: calibrate(current, error);
    if (code == 0 && (thread_key_failure || pthread_setspecific(thread_key, current)))
        code = FAIL(error, EAGAIN, "there is no room for thread-specific data");
    if (code < 0)
        end_thread(current);
    else
        current->inherited = inherited;
    return code;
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
        collection_note_failure(&collection->store, &error);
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
        end_lap(thread);
    int code = marker == MARKER_BEGIN ? open_region(thread, name) : close_region(thread, name);
    if (thread->top != thread->outside)
        begin_lap(thread);
    return code;
}

/* The library's own work stays outside the benchmark. */
__attribute__((cold, noinline)) static int mark_benchmark(const char *name, enum marker marker)
{
    int saved_errno = errno;
    if (marker == MARKER_END)
        syscall(ENGINE_CALL_MARK, (long)ENGINE_MARK_END, name);
    int code = mark(name, marker);
    if (marker == MARKER_BEGIN)
        syscall(ENGINE_CALL_MARK, (long)ENGINE_MARK_BEGIN, name);
    errno = saved_errno;
    return code;
}

static inline int mark_unless_idle(const char *name, enum marker marker)
{
    if (LOAD(regions_are_idle))
        return 0;
    return UNLIKELY(regions_are_benchmarks) ? mark_benchmark(name, marker) : mark(name, marker);
}

#undef tly_region_begin
#undef tly_region_end

int tly_region_begin(const char *name)
{
    return mark_unless_idle(name, MARKER_BEGIN);
}

int tly_region_end(const char *name)
{
    return mark_unless_idle(name, MARKER_END);
}

bool regions_are_collected(void)
{
    if (LOAD(regions_are_idle))
        return false;
    return (current && own_thread_is_original(&current->own)) || (!prepare_thread() && current);
}

void region_overhead_measure(struct region_overhead *overhead, const char *name,
                             void (*run)(void *context), void *context)
{
    measure_trial(current, (struct trial){name, run, context}, overhead->each);
}

int region_end_without(const char *name, const struct region_overhead *overhead)
{
    struct region_thread *thread = current;
    if (thread && thread->top != thread->outside && !thread->unrecorded)
        for (size_t i = 0; i < thread->event_count; i++)
            thread->top->sums[i] -= (int64_t)overhead->each[i];
    return tly_region_end(name);
}
