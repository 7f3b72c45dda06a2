#include "count/perf/counters.h"

#include "base/scope.h"
#include "count/perf/drop_detector.h"
#include "count/perf/instance.h"

static int add_instance(struct counters *counters, const struct attach_point *where,
                        struct instance_options options, tly_error *error)
{
    if (!ARRAY_RESERVE(&counters->instances, counters->instances.count + 1))
        return FAIL_MEMORY(error);
    TRY(instance_open(&counters->instances.items[counters->instances.count], &counters->plan, where,
                      options, error));
    struct instance *instance = counters->instances.items[counters->instances.count++];
    if (counters->caveats.unfollowed_note && where->pid >= 0) /* nothing will tell us of its end */
        task_read_name(where->tid, instance->name);
    return 0;
}

static int add_instances(struct counters *counters, struct attach_point where,
                         struct instance_options options, tly_error *error)
{
    if (where.cpu >= 0 || (counters->split != SPLIT_CPU && !counters->plan.needs_each_cpu))
        return add_instance(counters, &where, options, error);
    CPUS_EACH (cpu, &counters->target->cpus) {
        where.cpu = cpu;
        TRY(add_instance(counters, &where, options, error));
    }
    return 0;
}

static bool starts_at_exec(const struct counters *counters)
{
    return counters->target->spec->kind == TARGET_COMMAND &&
           !counters->meter.counting->options.starts_disabled;
}

static int attach_instance(void *context, const struct attach_point *where, tly_error *error)
{
    struct instance_options options = {.starts_at_exec = starts_at_exec(context),
                                       .must_have_room = true};
    return add_instances(context, *where, options, error);
}

static void close_instances_from(struct counters *counters, size_t first)
{
    for (size_t i = first; i < counters->instances.count; i++)
        instance_close(counters->instances.items[i], &counters->plan);
    counters->instances.count = first;
}

static void close_instances(void *counters)
{
    close_instances_from(counters, 0);
}

static int add_uncore_instances(struct counters *counters, tly_error *error)
{
    struct cpus cpus = {0};
    ARRAY_EACH (spec, &counters->plan.specs)
        if (spec->part->is_uncore)
            CPUS_EACH (cpu, spec->cpus ?: &counters->target->cpus)
                cpus_add(&cpus, cpu);
    struct instance_options options = {.is_uncore = true, .must_have_room = true};
    CPUS_EACH (cpu, &cpus)
        TRY(add_instance(counters, &(struct attach_point){-1, -1, cpu, 0}, options, error));
    return 0;
}

/* Gives the thread's instances as a range of `instances`. */
static struct instance **instances_of(const struct counters *counters, pid_t tid, size_t *count)
{
    const uint64_t *first = map_find(&counters->first_instance_of, tid);
    struct instance **instances = first ? &counters->instances.items[*first] : NULL;
    *count = 0;
    while (first && *first + *count < counters->instances.count &&
           instances[*count]->where.tid == instances[0]->where.tid)
        ++*count;
    return instances;
}

static int switch_instances(struct counters *counters, struct instance **instances, size_t count,
                            bool is_on, tly_error *error)
{
    for (size_t i = 0; i < count; i++) {
        instances[i]->is_on = is_on;
        int code = instance_switch(instances[i], &counters->plan, is_on);
        if (code < 0)
            return FAIL_SYSTEM(error, code, "cannot %s the counters", is_on ? "start" : "stop");
    }
    return 0;
}

static int task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->meter.lock);
    size_t first = counters->instances.count;
    struct instance_options options = {.starts_at_exec =
                                           !task->creator && starts_at_exec(counters)};
    tly_error why;
    int code =
        add_instances(counters, (struct attach_point){task->pid, task->tid, -1, 0}, options, &why);
    if (code < 0)
        close_instances_from(counters, first);
    if (code == -ESRCH)
        return 0;
    if (code < 0)
        return FAIL(error, code, "%s", why.message);
    if (!map_put(&counters->first_instance_of, task->tid, first))
        return FAIL_MEMORY(error);
    struct instance **instances = &counters->instances.items[first];
    return counters->is_on ? switch_instances(counters, instances,
                                              counters->instances.count - first, true, error)
                           : 0;
}

static int task_execed(void *context, const struct followed_task *task, pid_t former_tid,
                       tly_error *error)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->meter.lock);
    size_t count;
    struct instance **instances = instances_of(counters, former_tid, &count);
    if (!instances)
        return 0;
    bool is_dropped = !task_is_dumpable(task->tid);
    for (size_t i = 0; i < count; i++) {
        instances[i]->is_dropped |= is_dropped;
        /* A split goes on showing the thread under the number that it began with. */
        if (counters->split == SPLIT_NONE)
            instances[i]->where.tid = task->tid;
    }
    uint64_t first = instances - counters->instances.items;
    map_remove(&counters->first_instance_of, former_tid);
    return map_put(&counters->first_instance_of, task->tid, first) ? 0 : FAIL_MEMORY(error);
}

static struct split split_of(const struct counters *counters, struct instance *instance)
{
    enum split_kind kind = counters->split;
    if (instance->is_uncore && kind != SPLIT_CPU)
        return SPLIT_OF(SPLIT_NONE);
    if (!split_is_by_task(kind)) {
        struct split split = SPLIT_OF(kind);
        split.cpu = kind == SPLIT_CPU ? instance->where.cpu : -1;
        split.cgroup = kind == SPLIT_CGROUP ? instance->where.cgroup : NULL;
        return split;
    }
    if (!instance->is_retired && split_takes_name(kind, instance->where.pid, instance->where.tid))
        task_read_name(instance->where.tid, instance->name);
    return split_of_task(kind, instance->where.pid, instance->where.tid, instance->name);
}

/* Unsplit subtotals are added up as they come, so that thousands of threads take no more memory. */
static int read_instances(struct counters *counters, struct instance **instances, size_t count,
                          subtotal_list *subtotals, tly_error *error)
{
    size_t event_count = counters->plan.events->events.count;
    AUTO_FREE struct subtotal *found = calloc(event_count, sizeof *found);
    AUTO_FREE bool *is_here = calloc(event_count, sizeof *is_here);
    AUTO_FREE size_t *sum_ends = calloc(event_count, sizeof *sum_ends);
    if (!found || !is_here || !sum_ends)
        return FAIL_MEMORY(error);
    for (size_t place = 0; place < count; place++) {
        struct instance *instance = instances[place];
        instance_read(instance, &counters->plan, found, is_here);
        struct split split = split_of(counters, instance);
        for (size_t i = 0; i < event_count; i++) {
            if (!is_here[i] || counters->is_replaced[i])
                continue;
            found[i].split = split;
            found[i].has_ended = instance->is_retired;
            if (instance->is_dropped && found[i].status == TLY_COUNTED &&
                !counters->target->are_drops_known)
                plan_add_note(&counters->plan, &found[i].reason,
                              PARTIAL_REASON "ends at an exec: " NOTE_DROPPED_COUNTERS);
            if (sum_ends[i])
                subtotal_add(&subtotals->items[sum_ends[i] - 1], &found[i]);
            else if (!ARRAY_PUSH(subtotals, found[i]))
                return FAIL_MEMORY(error);
            else if (counters->split == SPLIT_NONE)
                sum_ends[i] = subtotals->count;
        }
    }
    return 0;
}

/* Keeps only the sums of a thread's retired instances, and moves the last thread's into their
 * place. Every thread has as many. */
static void forget_instances(struct counters *counters, struct instance **instances, size_t count)
{
    AUTO(array_free) subtotal_list subtotals = {0};
    if (!ARRAY_RESERVE(&counters->ended, counters->plan.events->events.count) ||
        read_instances(counters, instances, count, &subtotals, NULL) < 0)
        return;
    ARRAY_EACH (subtotal, &subtotals)
        subtotals_merge(&counters->ended, subtotal);
    struct instance **last = &counters->instances.items[counters->instances.count -= count];
    uint64_t *first = map_find(&counters->first_instance_of, (*last)->where.tid);
    if (first && *first == counters->instances.count)
        *first = instances - counters->instances.items;
    for (size_t i = 0; i < count; i++)
        instance_close(EXCHANGE(instances[i], last[i]), &counters->plan);
}

static void task_ended(void *context, const struct followed_task *task)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->meter.lock);
    if (task->omission && !counters->caveats.unfollowed_note)
        counters->caveats.unfollowed_note =
            intern_format(&counters->plan.reasons, PARTIAL_REASON "%s", task->omission)
                ?: task->omission;
    size_t count;
    struct instance **instances = instances_of(counters, task->tid, &count);
    for (size_t i = 0; i < count; i++) {
        instance_retire(instances[i], &counters->plan);
        if (split_takes_name(counters->split, task->pid, task->tid))
            task_read_name(task->tid, instances[i]->name);
    }
    map_remove(&counters->first_instance_of, task->tid);
    if (count && counters->split == SPLIT_NONE)
        forget_instances(counters, instances, count);
}

static int add_arrived_cpus(struct counters *counters, tly_error *error)
{
    const struct target_attacher attacher = {attach_instance, .context = counters};
    for (int cpu; (cpu = hotplug_take_arrival(&counters->hotplug)) >= 0;) {
        counters->caveats.has_missed_cpu = true;
        size_t next = counters->instances.count;
        TRY(target_attach_cpu(counters->target, cpu, &attacher, error));
        while (next < counters->instances.count)
            TRY(switch_instances(counters, &counters->instances.items[next++], 1, counters->is_on,
                                 error));
    }
    return 0;
}

static int counters_read(struct meter *meter, bool is_last, subtotal_list *subtotals,
                         tly_error *error)
{
    struct counters *counters = (struct counters *)meter;
    HOLD_LOCK(&counters->meter.lock);
    size_t first = subtotals->count;
    ARRAY_EACH (subtotal, &counters->ended)
        if (!ARRAY_PUSH(subtotals, *subtotal))
            return FAIL_MEMORY(error);
    TRY(read_instances(counters, counters->instances.items, counters->instances.count, subtotals,
                       error));
    TRY(add_arrived_cpus(counters, error));
    caveats_add(&counters->caveats, &counters->plan, counters->target, is_last, subtotals, first);
    return 0;
}

static void counters_close(struct meter *meter)
{
    struct counters *counters = (struct counters *)meter;
    close_instances(counters);
    if (counters->caveats.drop_detector >= 0)
        kernel_perf_close(counters->caveats.drop_detector);
    array_free(&counters->instances);
    array_free(&counters->ended);
    hotplug_free(&counters->hotplug);
    map_free(&counters->first_instance_of);
    plan_free(&counters->plan);
    free(counters->is_replaced);
}

static int counters_enable(struct meter *meter, pid_t tid, bool is_on, tly_error *error)
{
    struct counters *counters = (struct counters *)meter;
    HOLD_LOCK(&meter->lock);
    size_t count = counters->instances.count;
    struct instance **instances =
        tid < 0 ? counters->instances.items : instances_of(counters, tid, &count);
    if (tid < 0) {
        counters->is_on = is_on;
        counters->caveats.was_switched = true;
    }
    return switch_instances(counters, instances, count, is_on, error);
}

static int counters_start(struct meter *meter, tly_error *error)
{
    struct counters *counters = (struct counters *)meter;
    HOLD_LOCK(&meter->lock);
    counters->is_on = !meter->counting->options.starts_disabled;
    ARRAY_EACH (instance, &counters->instances) {
        (*instance)->is_on |= (*instance)->starts_at_exec;
        if (counters->is_on && !(*instance)->starts_at_exec)
            TRY(switch_instances(counters, instance, 1, true, error));
    }
    return 0;
}

int counters_open(struct counting *counting, tly_error *error)
{
    static const struct meter_ops ops = {sizeof(struct counters), counters_start, counters_enable,
                                         .read = counters_read, .close = counters_close};
    struct counters *counters = counting->counters = counting_add_meter(counting, &ops);
    if (!counters)
        return FAIL_MEMORY(error);
    const struct counting_options *options = &counting->options;
    struct target *target = &counting->target;
    const tly_error *refusal = &target->follow_refusal;
    bool follows =
        options->enables_by_thread || (split_is_by_task(options->split) && !refusal->code);
    counters->split = options->split;
    counters->target = target;
    counters->caveats =
        (struct caveats){.drop_detector = -1,
                         .was_switched = options->starts_disabled,
                         .is_one_total = !options->split && !follows && !options->has_intervals};
    counters->is_replaced = calloc(counting->events->events.count, sizeof(bool));
    if (!counters->is_replaced)
        return FAIL_MEMORY(error);
    struct plan_options planning = {!follows, options->multiplexing,
                                    follows || target->spec->kind == TARGET_PROCESSES};
    TRY(plan_make(&counters->plan, counting->events, planning, error));
    if (refusal->code &&
        !(counters->caveats.unfollowed_note = intern_format(
              &counters->plan.reasons,
              "threads and children that start later are counted with their creator: %s; %s",
              refusal->message, refusal->hint)))
        return FAIL_MEMORY(error);
    if (target->spec->kind == TARGET_COMMAND)
        counters->caveats.drop_detector = drop_detector_open(target);
    TRY(hotplug_track(&counters->hotplug, target, error));
    struct follow_observer observer = {task_began, task_execed, task_ended, .context = counters};
    struct target_attacher attacher = {attach_instance, close_instances, counters};
    TRY(follows ? target_observe(target, &observer, error)
                : target_attach(target, &attacher, error));
    return add_uncore_instances(counters, error);
}

bool counters_may_wait(struct counters *counters)
{
    HOLD_LOCK(&counters->meter.lock);
    ARRAY_EACH (spec, &counters->plan.specs)
        if (spec->can_multiplex && spec->status == TLY_COUNTED)
            return true;
    return false;
}

int counters_schedule_set(struct counters *counters, unsigned set, tly_error *error)
{
    HOLD_LOCK(&counters->meter.lock);
    unsigned ending_set = EXCHANGE(counters->plan.current_set, set);
    ARRAY_EACH (instance, &counters->instances) {
        int code = (*instance)->is_on && set != ending_set
                       ? instance_change_set(*instance, &counters->plan, ending_set)
                       : 0;
        if (code < 0)
            return FAIL_SYSTEM(error, code, "cannot switch to the next event set");
    }
    return 0;
}
