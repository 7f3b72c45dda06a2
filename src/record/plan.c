#include "record/plan.h"

#include "base/scope.h"
#include "os/arch/known_loop.h"
#include "os/arch/machine.h"
#include "os/clock.h"
#include "os/perf/access.h"
#include "sample/attribute.h"
#include "unwind/unwind.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    FULL_STACK_SIZE = 63 * KIB, /* with the rest of its sample, the most that a record holds */
    THRIFTY_STACK_SIZE = 30 * KIB,
    SAMPLES_IN_RING = 8, /* at least, or else the stacks are shortened */
    PLAIN_SAMPLE_SIZE = 512,
    RING_SPAN_MS = 100, /* for how long a ring should last without its reader */
    UNKNOWN_RATE_HZ = 1000,
    SMALLEST_RING_SIZE = 512 * KIB,
    LARGEST_RING_SIZE = 32 * MIB,
    ALL_RINGS_SIZE = 512 * MIB
};

/* Which events */

/* Some hypervisors offer a PMU whose counters stand still. */
static bool can_sample_cycles(void)
{
    AUTO(event_list_free) struct event_list list = {0};
    if (event_list_parse(&list, "cycles:uH", NULL, NULL) < 0)
        return false;
    struct perf_event_attr attr = list.events.items->parts.items->attr;
    attr.sample_period = INT32_MAX;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd = kernel_perf_open(&attr, 0, -1, -1, 0);
    if (fd < 0)
        return false;
    known_loop(1000);
    struct {
        uint64_t cycles, running_ns;
    } reading = {0};
    kernel_perf_read(fd, &reading, sizeof reading);
    kernel_perf_close(fd);
    return reading.cycles || !reading.running_ns;
}

static int add_default_event(struct record_plan *plan, const struct record_options *options,
                             tly_error *error)
{
    bool needs_pmu = options->branch_filter || plan->call_graph == CALL_GRAPH_BRANCH_RECORDS;
    const char *name = "cpu-clock";
    if (options->records_wall)
        return event_list_parse(&plan->own_events, name, NULL, error);
    if (!needs_pmu && !can_sample_cycles())
        TRY(note_add(plan->notes, error,
                     "no PMU can sample cycles here, so cpu-clock was sampled"));
    else if (options->jitter_percent > 0 && !options->period && !needs_pmu)
        TRY(note_add(plan->notes, error, "jitter needs a period, so cpu-clock was sampled"));
    else /* a precise sample's address is from another moment than its registers or its stack */
        name = plan->call_graph == CALL_GRAPH_UNWIND ? "cycles" : "cycles:P";
    return event_list_parse(&plan->own_events, name, NULL, error);
}

static bool are_grouped(const struct event *first, const struct event *other)
{
    return first->group && other->group == first->group;
}

static int add_calls(struct record_plan *plan, const struct event *event, struct sample_rate rate,
                     tly_error *error)
{
    struct sampled_event sampled;
    TRY(attribute_for_calls(&sampled, event, rate, error));
    sampled.leader = plan->events.count;
    return ARRAY_PUSH(&plan->events, sampled) ? 0 : FAIL_MEMORY(error);
}

/* A group has a copy for each kind of core. */
static int add_group(struct record_plan *plan, const struct event *events, size_t count,
                     struct sample_rate rate, tly_error *error)
{
    if (count == 1 && events->meaning == EVENT_FUNCTION_CALLS)
        return add_calls(plan, events, rate, error);
    for (size_t i = 0; i < count; i++) {
        if (events[i].meaning == EVENT_FUNCTION_CALLS)
            return FAIL(error, EINVAL, "%s cannot be in a group with :S", events[i].name);
        TRY(attribute_check_event(&events[i], error));
    }
    for (size_t part = 0; part < events->parts.count; part++) {
        size_t leader = plan->events.count;
        for (const struct event *event = events; event < events + count; event++) {
            struct sampled_event sampled;
            TRY(attribute_for_sampling(&sampled, event, events, part, rate, error));
            if (event->parts.count > 1)
                sampled.name = intern_format(&plan->own_events.storage, "%s/%s/",
                                             events->parts.items[part].pmu, event->name);
            sampled.leader = leader;
            if (!sampled.name || !ARRAY_PUSH(&plan->events, sampled))
                return FAIL_MEMORY(error);
        }
    }
    return 0;
}

static int add_list(struct record_plan *plan, const struct event_list *list, size_t from,
                    struct sample_rate rate, tly_error *error)
{
    const struct event *events = list->events.items;
    for (size_t first = from, end; first < list->events.count; first = end) {
        bool stays_together = events[first].reads_group || attribute_is_auxiliary(&events[first]);
        for (end = first + 1; stays_together && end < list->events.count; end++)
            if (!are_grouped(&events[first], &events[end]))
                break;
        TRY(add_group(plan, events + first, end - first, rate, error));
    }
    return 0;
}

static int add_events(struct record_plan *plan, const struct record_options *options,
                      tly_error *error)
{
    struct sample_rate rate = {options->frequency, options->period};
    const struct event_list *list = options->events;
    if (!list || !list->events.count) {
        list = &plan->own_events;
        TRY(options->samples_memory ? memory_events_add(&plan->own_events, error)
                                    : add_default_event(plan, options, error));
    }
    bool is_rate_used = !rate.frequency && !rate.period;
    ARRAY_EACH (event, &list->events)
        is_rate_used |= !event->parts.count || !event->parts.items->attr.sample_period;
    if (!is_rate_used)
        return FAIL(error, EINVAL, "-F and -c have no effect: each event has a rate of its own");
    TRY(add_list(plan, list, 0, rate, error));
    return sharing_settle(plan, list, error);
}

/* With privilege even the shortest wait has a stack of its own, with the kernel's frames. */
static int add_switch_samples(struct record_plan *plan, tly_error *error)
{
    struct access access = access_read();
    if (!access_allows(&access, PARANOID_FOR_KERNEL_MODE) || sampler_stops_threads(&plan->sampler))
        return 0;
    size_t from = plan->own_events.events.count;
    TRY(event_list_parse(&plan->own_events, "context-switches", NULL, error));
    return add_list(plan, &plan->own_events, from, (struct sample_rate){.period = 1}, error);
}

static int add_tracking(struct record_plan *plan, const struct record_options *options,
                        tly_error *error)
{
    const char *name = options->records_wall      ? WALL_EVENT
                       : options->records_off_cpu ? OFF_CPU_EVENT
                                                  : "dummy";
    struct sampled_event event = {name, attribute_of_dummy(), .leader = plan->events.count,
                                  .is_tracking = true};
    struct perf_event_attr *attr = &event.attr;
    attr->build_id = true;
    attr->build_id = attribute_is_known(attr);
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->mmap_data = options->samples_memory || options->records_addresses;
    attr->context_switch = options->records_off_cpu || options->records_wall;
    return ARRAY_PUSH(&plan->events, event) ? 0 : FAIL_MEMORY(error);
}

/* How large */

static uint64_t expected_rate(const struct record_plan *plan)
{
    uint64_t rate = 0;
    ARRAY_EACH (event, &plan->events) {
        const struct perf_event_attr *attr = &event->attr;
        if (!event->is_only_read)
            rate += attr->freq ? attr->sample_freq
                    : attribute_is_clock(attr)
                        ? NS_PER_SECOND / attr->sample_period
                        : UNKNOWN_RATE_HZ * (attr->sample_period < 100 ? 10 : 1);
    }
    return rate;
}

static size_t power_of_two_within(size_t limit)
{
    return limit ? (size_t)1 << (63 - __builtin_clzll(limit)) : 1;
}

static size_t wanted_ring_size(const struct record_plan *plan, int cpus)
{
    if (sampler_stops_threads(&plan->sampler))
        return SMALLEST_RING_SIZE;
    size_t sample = plan->call_graph == CALL_GRAPH_UNWIND ? FULL_STACK_SIZE : PLAIN_SAMPLE_SIZE;
    size_t span = expected_rate(plan) * sample * RING_SPAN_MS / 1000;
    size_t most =
        MIN(plan->sampler.is_per_thread ? 2 * MIB : LARGEST_RING_SIZE, ALL_RINGS_SIZE / cpus);
    return MAX(power_of_two_within(MIN(span, most)), SMALLEST_RING_SIZE);
}

static int choose_sizes(struct record_plan *plan, const struct record_options *options,
                        const struct target *target, tly_error *error)
{
    size_t page = getpagesize(), lockable = access_lockable_bytes();
    int cpus = cpus_count(&target->cpus);
    size_t pages = wanted_ring_size(plan, cpus) / page;
    if (options->ring_pages > 1 << 20)
        return FAIL(error, EINVAL, "a buffer has at most %d pages", 1 << 20);
    if (options->ring_pages)
        pages = power_of_two_within(2 * options->ring_pages - 1);
    size_t allowed = pages;
    while (allowed > 1 && sampler_pages_per_cpu(allowed) > lockable / page / cpus)
        allowed /= 2;
    plan->wanted_pages = pages;
    plan->sampler.ring_pages = allowed;

    size_t ring = allowed * page;
    plan->stack_size = MIN(ring / SAMPLES_IN_RING, FULL_STACK_SIZE);
    if (plan->sampler.is_per_thread && lockable != SIZE_MAX)
        plan->stack_size = MIN(plan->stack_size, THRIFTY_STACK_SIZE);
    if (plan->call_graph != CALL_GRAPH_UNWIND || plan->stack_size == FULL_STACK_SIZE)
        return 0;
    return note_add(plan->notes, error,
                    "the buffers are small, so stacks deeper than %u bytes are cut",
                    plan->stack_size);
}

/* What each sample holds */

static void ask_for_stack(struct perf_event_attr *attr, const struct record_plan *plan)
{
    if (plan->call_graph == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    enum call_graph kind = plan->call_graph;
    if (kind == CALL_GRAPH_BRANCH_RECORDS && attribute_needs_kernel(attr))
        kind = CALL_GRAPH_FRAME_POINTERS; /* only a PMU's own samples have branch records */
    attr->exclude_callchain_user = kind != CALL_GRAPH_FRAME_POINTERS;
    if (kind == CALL_GRAPH_UNWIND) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = unwind_register_mask(THIS_ELF_MACHINE);
        attr->sample_stack_user = plan->stack_size;
    } else if (kind == CALL_GRAPH_BRANCH_RECORDS) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
    }
}

static void ask_for_fields(struct perf_event_attr *attr, const struct record_options *options)
{
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (options->records_addresses || options->samples_memory)
        attr->sample_type |= PERF_SAMPLE_ADDR;
    if (options->samples_memory)
        attr->sample_type |= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    if (options->branch_filter && !attribute_needs_kernel(attr)) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = options->branch_filter;
    }
}

/* Calls come in bursts that no thread's ring could hold, so they block. Other events are not made
 * to, since they would lose their samples in the kernel. */
static int plan_for_calls(struct record_plan *plan, const struct target *target, tly_error *error)
{
    size_t count = 0;
    ARRAY_EACH (event, &plan->events)
        count += event->calls != NULL;
    if (count && target_is_on_cpus(target->spec->kind))
        return FAIL(error, EINVAL,
                    "calls are sampled in a command, -p or -t, not on CPUs or cgroups");
    plan->sampler.is_per_thread = count > 0;
    plan->sampler.blocks |= count == plan->events.count;
    return 0;
}

static int check_wall(const struct record_options *options, const struct target *target,
                      tly_error *error)
{
    if ((options->events && options->events->events.count) || options->samples_memory ||
        options->branch_filter || options->call_graph == CALL_GRAPH_BRANCH_RECORDS ||
        trigger_options_any(&options->triggers)) {
        int code = FAIL(error, EINVAL,
                        "--wall samples the clock all the time, so it takes no other "
                        "events, branch records or triggers");
        error_hint(error, "--off-cpu adds the waits to any recording");
        return code;
    }
    if (target->spec->kind == TARGET_CGROUP || cpus_count(&target->spec->cpus))
        return FAIL(error, EINVAL, "--wall follows whole threads: give a command, -p, -t or -a");
    return 0;
}

int record_plan_make(struct record_plan *plan, const struct record_options *options,
                     const struct target *target, struct intern *notes, tly_error *error)
{
    *plan = (struct record_plan){
        .sampler = {.blocks = options->blocks, .jitter = options->jitter_percent / 100},
        .call_graph = options->call_graph,
        .notes = notes,
    };
    /* POWER's ABI keeps a chain of frames in all code. */
    if (plan->call_graph == CALL_GRAPH_UNWIND && !unwind_register_mask(THIS_ELF_MACHINE))
        plan->call_graph = CALL_GRAPH_FRAME_POINTERS;
    if (plan->call_graph == CALL_GRAPH_BRANCH_RECORDS && options->branch_filter)
        return FAIL(error, EINVAL,
                    "--call-graph lbr and -b or -j both need the branch records; choose one");
    TRY(options->records_wall ? check_wall(options, target, error) : 0);
    TRY(add_events(plan, options, error));
    TRY(plan_for_calls(plan, target, error));
    if (plan->call_graph == CALL_GRAPH_BRANCH_RECORDS && target_is_on_cpus(target->spec->kind))
        TRY(note_add(plan->notes, error,
                     "on whole CPUs, a stack from branch records has only the calls made "
                     "since the last context switch"));
    if (options->records_off_cpu && !options->records_wall)
        TRY(add_switch_samples(plan, error));

    plan->sampler.is_per_thread |= options->blocks || options->jitter_percent > 0 ||
                                   trigger_options_by_thread(&options->triggers);
    plan->sampler.is_paused = trigger_options_hold(&options->triggers);
    ARRAY_EACH (event, &plan->events) /* an inherited group can't be read with its samples */
        plan->sampler.is_per_thread |=
            event->is_only_read && !target_is_on_cpus(target->spec->kind);
    TRY(choose_sizes(plan, options, target, error));
    ARRAY_EACH (event, &plan->events) {
        ask_for_stack(&event->attr, plan);
        ask_for_fields(&event->attr, options);
    }
    return add_tracking(plan, options, error);
}

void record_plan_free(struct record_plan *plan)
{
    array_free(&plan->events);
    event_list_free(&plan->own_events);
}
