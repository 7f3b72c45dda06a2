#include "record/waits/snapshot.h"

#include "base/scope.h"
#include "event/attribute.h"
#include "os/clock.h"
#include "record/plan.h"
#include "record/waits/thread_stack.h"

enum {
    SAMPLE_PERIOD_NS = 250 * NS_PER_US,
    RING_PAGES = 512,
    LOOK_INTERVAL_MS = 1,
    PASSED_OVER_STACKS = 200,
    /* With no new stack in this time, the threads that are left are taken to have none. */
    PATIENCE_NS = 500 * NS_PER_MS
};

struct snapshot {
    const struct target *target;
    struct map pending; /* threads that have no sample yet, to their process */
    struct map stops;   /* see thread_is_stopped */
    struct intern notes;
    size_t taken_count;
    pid_t refused; /* a thread that we may not read, or 0 */
    struct processes processes;
    struct thread_stack_reader reader;
    struct stacks stacks;
    struct output output;
};

int snapshot_open(struct snapshot **opened, const struct target *target, tly_error *error)
{
    struct snapshot *snapshot = *opened = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return FAIL_MEMORY(error);
    snapshot->target = target;
    processes_init(&snapshot->processes, &snapshot->output);
    snapshot->reader = (struct thread_stack_reader){&snapshot->stacks, {.names_owners = true}};
    stacks_init(&snapshot->stacks, CALL_GRAPH_UNWIND, &snapshot->processes);
    return 0;
}

struct recorded_event snapshot_event(void)
{
    struct recorded_event event = {WALL_EVENT, attribute_of_dummy()};
    thread_stack_describe_event(&event.attr);
    event.attr.sample_id_all = true;
    return event;
}

static int finish_thread(struct snapshot *snapshot, const struct sample_id *origin,
                         const struct thread_stack *stack, enum thread_state state)
{
    map_remove(&snapshot->pending, origin->tid);
    snapshot->taken_count++;
    return stack ? thread_stack_write(&snapshot->output, stack, origin, 1,
                                      (struct perfdata_wait){.state = state})
                 : FAIL_MEMORY(snapshot->output.error);
}

static int take_if_blocked(struct snapshot *snapshot, const struct sample_id *origin)
{
    pid_t tid = (pid_t)origin->tid;
    struct blocked_thread before, after;
    AUTO_CLOSE int fd = -1;
    int code = blocked_thread_read(tid, &fd, &before);
    if (code == -EPERM)
        snapshot->refused = tid;
    if (code && code != -EBUSY)
        map_remove(&snapshot->pending, tid);
    if (code)
        return 0;
    before.is_stopped = thread_is_stopped(&snapshot->stops, (pid_t)origin->pid, tid, &before);
    AUTO_FREE struct thread_stack *stack = NULL;
    if (thread_stack_read(&snapshot->reader, origin, &before, &stack) < 0)
        return FAIL_MEMORY(snapshot->output.error);
    bool has_stayed = !blocked_thread_read(tid, &fd, &after) &&
                      !memcmp(&before, &after, offsetof(struct blocked_thread, is_stopped));
    return has_stayed ? finish_thread(snapshot, origin, stack, THREAD_BLOCKED) : 0;
}

static int list_pending(struct snapshot *snapshot, id_list *threads)
{
    MAP_EACH (entry, &snapshot->pending)
        if (!ARRAY_PUSH(threads, (pid_t)entry->key))
            return FAIL_MEMORY(snapshot->output.error);
    return 0;
}

static struct sample_id origin_of(const struct snapshot *snapshot, pid_t tid)
{
    return (struct sample_id){*map_find(&snapshot->pending, tid), tid, .time = clock_now_ns()};
}

static int take_blocked(struct snapshot *snapshot)
{
    AUTO(array_free) id_list threads = {0};
    TRY(list_pending(snapshot, &threads));
    ARRAY_EACH (tid, &threads) {
        struct sample_id origin = origin_of(snapshot, *tid);
        TRY(take_if_blocked(snapshot, &origin));
    }
    return 0;
}

static int take_record(void *context, const struct drained_record *drained)
{
    struct snapshot *snapshot = context;
    const struct sample *sample = drained->sample;
    if (!sample || !map_find(&snapshot->pending, sample->origin.tid))
        return 0;
    uint64_t marked = snapshot->stacks.python.marked;
    size_t length =
        stacks_make_chain(&snapshot->stacks, sample, record_is_in_kernel(drained->record));
    /* Python stacks are read in time only once the first has been met, so a later one is better. */
    if (snapshot->stacks.python.marked > marked && marked < PASSED_OVER_STACKS)
        return 0;
    AUTO_FREE struct thread_stack *stack =
        thread_stack_make(NULL, snapshot->stacks.chain, length, "");
    return finish_thread(snapshot, &sample->origin, stack, THREAD_RUNNING);
}

static int await_samples(struct snapshot *snapshot, struct sampler *sampler)
{
    const struct sampler_visitor visitor = {.record = take_record, .context = snapshot};
    for (uint64_t end = clock_now_ns() + PATIENCE_NS;
         snapshot->pending.count && clock_now_ns() < end;) {
        size_t count = snapshot->pending.count;
        poll(NULL, 0, LOOK_INTERVAL_MS);
        TRY(sampler_drain(sampler, &visitor));
        TRY(take_blocked(snapshot));
        if (snapshot->pending.count < count)
            end = clock_now_ns() + PATIENCE_NS;
    }
    return 0;
}

static int sample_threads(struct snapshot *snapshot, const struct target_spec *spec,
                          tly_error *error)
{
    AUTO(event_list_free) struct event_list clock = {0};
    TRY(event_list_parse(&clock, "cpu-clock:u", NULL, error));
    const struct record_options options = {&clock, .period = SAMPLE_PERIOD_NS,
                                           .ring_pages = RING_PAGES};
    AUTO(target_close) struct target target;
    TRY(target_open(&target, spec, error));
    AUTO(intern_free) struct intern notes = {0};
    AUTO(record_plan_free) struct record_plan plan;
    TRY(record_plan_make(&plan, &options, &target, &notes, error));
    snapshot->stacks.call_graph = plan.call_graph;
    AUTO(sampler_free) struct sampler sampler;
    TRY(sampler_init(&sampler, &plan.sampler, error));
    TRY(sampler_add_event(&sampler, plan.events.items, error));
    TRY(sampler_attach(&sampler, &target, error));
    TRY(sampler_switch(&sampler, true, error));
    snapshot->stacks.python.sampler = &sampler;
    int code = await_samples(snapshot, &sampler);
    python_frames_leave_sampler(&snapshot->stacks.python);
    return code;
}

static int take_running(struct snapshot *snapshot, tly_error *error)
{
    tly_error cause = {0};
    /* A thread may end before its events are open. */
    for (int code = -ESRCH; code == -ESRCH && snapshot->pending.count;) {
        AUTO(array_free) id_list threads = {0};
        TRY(list_pending(snapshot, &threads));
        code =
            sample_threads(snapshot, &(struct target_spec){TARGET_THREADS, .ids = threads}, &cause);
        TRY(take_blocked(snapshot));
        code = snapshot->pending.count < threads.count ? code : 0;
    }
    if (!snapshot->pending.count)
        return 0;
    TRY(note_add(&snapshot->notes, error, "some running threads have no stack: %s",
                 cause.code ? cause.message : "they stayed in the kernel, or got no CPU"));
    AUTO(array_free) id_list threads = {0};
    TRY(list_pending(snapshot, &threads));
    ARRAY_EACH (tid, &threads) {
        struct sample_id origin = origin_of(snapshot, *tid);
        TRY(finish_thread(snapshot, &origin, &no_stack, THREAD_RUNNING));
    }
    return 0;
}

int snapshot_take(struct snapshot *snapshot, const struct record_sink *sink, tly_error *error)
{
    snapshot->output.sink = *sink;
    snapshot->output.error = error;
    TRY(processes_describe_target(&snapshot->processes, snapshot->target, false));
    TRY(processes_poll(&snapshot->processes));
    MAP_EACH (thread, &snapshot->processes.threads)
        if (target_has_thread(snapshot->target, (pid_t)thread->key) &&
            !map_put(&snapshot->pending, thread->key, thread->value))
            return FAIL_MEMORY(error);
    TRY(take_blocked(snapshot));
    TRY(take_blocked(snapshot)); /* most that were running have blocked by now */
    TRY(take_running(snapshot, error));
    TRY(python_frames_note(&snapshot->stacks.python, &snapshot->notes, error));
    pid_t refused = snapshot->refused;
    if (refused && snapshot->taken_count)
        return note_add(&snapshot->notes, error, "threads such as %d are left out: %s", refused,
                        blocked_thread_refusal(refused));
    if (refused)
        return FAIL(error, EPERM, "cannot read thread %d: %s", refused,
                    blocked_thread_refusal(refused));
    return snapshot->taken_count ? 0 : FAIL(error, ESRCH, "all the threads have ended");
}

const struct intern *snapshot_notes(const struct snapshot *snapshot)
{
    return &snapshot->notes;
}

struct object *snapshot_object(void *context, const char *path, const struct build_id *id)
{
    struct snapshot *snapshot = context;
    return processes_object(&snapshot->processes, path, id);
}

void snapshot_close(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    thread_stack_reader_free(&snapshot->reader);
    stacks_free(&snapshot->stacks);
    processes_free(&snapshot->processes);
    map_free(&snapshot->pending);
    map_free(&snapshot->stops);
    intern_free(&snapshot->notes);
    free(snapshot);
}
