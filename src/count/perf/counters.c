#include "count/perf/counters.h"

#include "base/scope.h"
#include "count/perf/caveats.h"
#include "count/perf/drop_detector.h"
#include "count/perf/instance.h"
#include "target/hotplug.h"

#include <pthread.h>

struct counters {
    struct meter meter;
    struct plan plan;
    struct counters_options options;
    const struct target *target;
    pthread_mutex_t lock; /* the follower's thread adds and retires sites */
    ARRAY(struct site *) sites;
    struct map first_site_of; /* a followed thread's sites are adjacent */
    tally_list ended; /* with no split, each event's sum over the followed threads that have gone */
    struct hotplug hotplug;
    bool is_on;
    bool *is_given_up;
    struct caveats caveats;
};

static int add_site(struct counters *counters, const struct target_site *where,
                    struct site_options options, tly_error *error)
{
    if (!ARRAY_RESERVE(&counters->sites, counters->sites.count + 1))
        return FAIL_MEMORY(error);
    TRY(site_open(&counters->sites.items[counters->sites.count], &counters->plan, where, options,
                  error));
    struct site *site = counters->sites.items[counters->sites.count++];
    if (counters->caveats.unfollowed_note && where->pid >= 0) /* nothing will tell us of its end */
        task_read_name(where->tid, site->name);
    return 0;
}

static int add_sites(struct counters *counters, struct target_site where,
                     struct site_options options, tly_error *error)
{
    if (where.cpu >= 0 || (counters->options.split != SPLIT_CPU && !counters->plan.needs_each_cpu))
        return add_site(counters, &where, options, error);
    CPUS_EACH (cpu, &counters->target->cpus) {
        where.cpu = cpu;
        TRY(add_site(counters, &where, options, error));
    }
    return 0;
}

static bool starts_at_exec(const struct counters *counters)
{
    return counters->target->spec->kind == TARGET_COMMAND && !counters->options.is_held;
}

static int attach_site(void *context, const struct target_site *where, tly_error *error)
{
    struct site_options options = {.starts_at_exec = starts_at_exec(context),
                                   .must_have_room = true};
    return add_sites(context, *where, options, error);
}

static void close_sites_from(struct counters *counters, size_t first)
{
    for (size_t i = first; i < counters->sites.count; i++)
        site_close(counters->sites.items[i], &counters->plan);
    counters->sites.count = first;
}

static void close_sites(void *counters)
{
    close_sites_from(counters, 0);
}

static int add_uncore_sites(struct counters *counters, tly_error *error)
{
    struct cpus cpus = {0};
    ARRAY_EACH (slot, &counters->plan.slots)
        if (slot->part->is_uncore)
            CPUS_EACH (cpu, slot->cpus ?: &counters->target->cpus)
                cpus_add(&cpus, cpu);
    struct site_options options = {.is_uncore = true, .must_have_room = true};
    CPUS_EACH (cpu, &cpus)
        TRY(add_site(counters, &(struct target_site){-1, -1, cpu, 0}, options, error));
    return 0;
}

/* Gives the thread's sites as a range of `sites`. */
static struct site **sites_of(const struct counters *counters, pid_t tid, size_t *count)
{
    const uint64_t *first = map_find(&counters->first_site_of, tid);
    struct site **sites = first ? &counters->sites.items[*first] : NULL;
    *count = 0;
    while (first && *first + *count < counters->sites.count &&
           sites[*count]->where.tid == sites[0]->where.tid)
        ++*count;
    return sites;
}

static int switch_sites(struct counters *counters, struct site **sites, size_t count, bool is_on,
                        tly_error *error)
{
    for (size_t i = 0; i < count; i++) {
        sites[i]->is_on = is_on;
        int code = site_switch(sites[i], &counters->plan, is_on);
        if (code < 0)
            return FAIL_SYSTEM(error, code, "cannot %s the counters", is_on ? "start" : "stop");
    }
    return 0;
}

static int task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->lock);
    size_t first = counters->sites.count;
    struct site_options options = {.starts_at_exec = !task->creator && starts_at_exec(counters)};
    tly_error why;
    int code =
        add_sites(counters, (struct target_site){task->pid, task->tid, -1, 0}, options, &why);
    if (code < 0)
        close_sites_from(counters, first);
    if (code == -ESRCH)
        return 0;
    if (code < 0)
        return FAIL(error, code, "%s", why.message);
    if (!map_put(&counters->first_site_of, task->tid, first))
        return FAIL_MEMORY(error);
    struct site **sites = &counters->sites.items[first];
    return counters->is_on
               ? switch_sites(counters, sites, counters->sites.count - first, true, error)
               : 0;
}

static int task_execed(void *context, const struct followed_task *task, pid_t former_tid,
                       tly_error *error)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->lock);
    size_t count;
    struct site **sites = sites_of(counters, former_tid, &count);
    if (!sites)
        return 0;
    bool is_dropped = !task_is_dumpable(task->tid);
    for (size_t i = 0; i < count; i++) {
        sites[i]->is_dropped |= is_dropped;
        /* A split goes on showing the thread under the number that it began with. */
        if (counters->options.split == SPLIT_NONE)
            sites[i]->where.tid = task->tid;
    }
    uint64_t first = sites - counters->sites.items;
    map_remove(&counters->first_site_of, former_tid);
    return map_put(&counters->first_site_of, task->tid, first) ? 0 : FAIL_MEMORY(error);
}

static struct split split_of(const struct counters *counters, struct site *site)
{
    enum split_kind kind = counters->options.split;
    if (kind == SPLIT_CPU) {
        struct split split = SPLIT_OF(SPLIT_CPU);
        split.cpu = site->where.cpu;
        return split;
    }
    if (kind == SPLIT_NONE || site->is_uncore)
        return SPLIT_OF(SPLIT_NONE);
    if (kind == SPLIT_CGROUP) {
        struct split split = SPLIT_OF(SPLIT_CGROUP);
        split.cgroup = site->where.cgroup;
        return split;
    }
    if (!site->is_retired && split_takes_name(kind, site->where.pid, site->where.tid))
        task_read_name(site->where.tid, site->name);
    return split_of_task(kind, site->where.pid, site->where.tid, site->name);
}

/* Unsplit tallies are added up as they come, so that thousands of threads take no more memory. */
static int read_sites(struct counters *counters, struct site **sites, size_t count,
                      tally_list *tallies, tly_error *error)
{
    size_t event_count = counters->plan.events->events.count;
    AUTO_FREE struct tally *found = calloc(event_count, sizeof *found);
    AUTO_FREE bool *is_here = calloc(event_count, sizeof *is_here);
    AUTO_FREE size_t *sum_ends = calloc(event_count, sizeof *sum_ends);
    if (!found || !is_here || !sum_ends)
        return FAIL_MEMORY(error);
    for (size_t place = 0; place < count; place++) {
        struct site *site = sites[place];
        site_read(site, &counters->plan, found, is_here);
        struct split split = split_of(counters, site);
        for (size_t i = 0; i < event_count; i++) {
            if (!is_here[i] || counters->is_given_up[i])
                continue;
            found[i].split = split;
            found[i].has_ended = site->is_retired;
            if (site->is_dropped && found[i].status == TLY_COUNTED &&
                !counters->target->are_drops_known)
                plan_add_note(&counters->plan, &found[i].reason,
                              PARTIAL_REASON "ends at an exec: " NOTE_DROPPED_COUNTERS);
            if (sum_ends[i])
                tally_add(&tallies->items[sum_ends[i] - 1], &found[i]);
            else if (!ARRAY_PUSH(tallies, found[i]))
                return FAIL_MEMORY(error);
            else if (counters->options.split == SPLIT_NONE)
                sum_ends[i] = tallies->count;
        }
    }
    return 0;
}

static void add_to_ended(struct counters *counters, const struct tally *tally)
{
    ARRAY_EACH (sum, &counters->ended)
        if (sum->event == tally->event) {
            tally_add(sum, tally);
            return;
        }
    counters->ended.items[counters->ended.count++] = *tally;
}

/* Keeps only the sums of a thread's retired sites, and moves the last thread's into their place.
 * Every thread has as many. */
static void forget_sites(struct counters *counters, struct site **sites, size_t count)
{
    AUTO(array_free) tally_list tallies = {0};
    if (!ARRAY_RESERVE(&counters->ended, counters->plan.events->events.count) ||
        read_sites(counters, sites, count, &tallies, NULL) < 0)
        return;
    ARRAY_EACH (tally, &tallies)
        add_to_ended(counters, tally);
    struct site **last = &counters->sites.items[counters->sites.count -= count];
    uint64_t *first = map_find(&counters->first_site_of, (*last)->where.tid);
    if (first && *first == counters->sites.count)
        *first = sites - counters->sites.items;
    for (size_t i = 0; i < count; i++)
        site_close(EXCHANGE(sites[i], last[i]), &counters->plan);
}

static void task_ended(void *context, const struct followed_task *task)
{
    struct counters *counters = context;
    HOLD_LOCK(&counters->lock);
    counters->caveats.unfollowed_note = counters->caveats.unfollowed_note ?: task->omission;
    size_t count;
    struct site **sites = sites_of(counters, task->tid, &count);
    for (size_t i = 0; i < count; i++) {
        site_retire(sites[i], &counters->plan);
        if (split_takes_name(counters->options.split, task->pid, task->tid))
            task_read_name(task->tid, sites[i]->name);
    }
    map_remove(&counters->first_site_of, task->tid);
    if (count && counters->options.split == SPLIT_NONE)
        forget_sites(counters, sites, count);
}

static int add_arrived_cpus(struct counters *counters, tly_error *error)
{
    const struct target_attacher attacher = {attach_site, .context = counters};
    for (int cpu; (cpu = hotplug_take_arrival(&counters->hotplug)) >= 0;) {
        counters->caveats.has_missed_cpu = true;
        size_t next = counters->sites.count;
        TRY(target_attach_cpu(counters->target, cpu, &attacher, error));
        while (next < counters->sites.count)
            TRY(switch_sites(counters, &counters->sites.items[next++], 1, counters->is_on, error));
    }
    return 0;
}

static int counters_read(struct meter *meter, bool is_last, tally_list *tallies, tly_error *error)
{
    struct counters *counters = (struct counters *)meter;
    HOLD_LOCK(&counters->lock);
    size_t first = tallies->count;
    ARRAY_EACH (tally, &counters->ended)
        if (!ARRAY_PUSH(tallies, *tally))
            return FAIL_MEMORY(error);
    TRY(read_sites(counters, counters->sites.items, counters->sites.count, tallies, error));
    TRY(add_arrived_cpus(counters, error));
    caveats_add(&counters->caveats, &counters->plan, counters->target, is_last, tallies, first);
    return 0;
}

static void counters_close(struct meter *meter)
{
    struct counters *counters = (struct counters *)meter;
    close_sites(counters);
    if (counters->caveats.witness >= 0)
        kernel_perf_close(counters->caveats.witness);
    array_free(&counters->sites);
    array_free(&counters->ended);
    hotplug_free(&counters->hotplug);
    map_free(&counters->first_site_of);
    plan_free(&counters->plan);
    free(counters->is_given_up);
    free(counters);
}

int counters_open(struct counters **opened, const struct event_list *events, const bool *wanted,
                  struct target *target, struct counters_options options, tly_error *error)
{
    struct counters *counters = *opened = calloc(1, sizeof *counters);
    if (!counters)
        return FAIL_MEMORY(error);
    const tly_error *refusal = &target->follow_refusal;
    options.follows_tasks |= split_is_by_task(options.split) && !refusal->code;
    *counters =
        (struct counters){.meter = {counters_read, counters_close},
                          .options = options,
                          .target = target,
                          .caveats = {.witness = -1,
                                      .was_switched = options.is_held,
                                      .is_one_total = !options.split && !options.follows_tasks &&
                                                      !options.has_intervals},
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .is_given_up = calloc(events->events.count, sizeof(bool))};
    if (!counters->is_given_up)
        return FAIL_MEMORY(error);
    struct plan_options planning = {!options.follows_tasks, options.may_raise_limits, options.turns,
                                    options.follows_tasks ||
                                        target->spec->kind == TARGET_PROCESSES};
    TRY(plan_make(&counters->plan, events, wanted, planning, error));
    if (!counters->plan.slots.count)
        return 0;
    if (refusal->code &&
        !(counters->caveats.unfollowed_note = intern_format(
              &counters->plan.reasons,
              "threads and children that start later are counted with their creator: %s; %s",
              refusal->message, refusal->hint)))
        return FAIL_MEMORY(error);
    if (target->spec->kind == TARGET_COMMAND)
        counters->caveats.witness = witness_open(target);
    TRY(hotplug_watch(&counters->hotplug, target, error));
    struct follow_observer observer = {task_began, task_execed, task_ended, .context = counters};
    struct target_attacher attacher = {attach_site, close_sites, counters};
    TRY(options.follows_tasks ? target_observe(target, &observer, error)
                              : target_attach(target, &attacher, error));
    return add_uncore_sites(counters, error);
}

struct meter *counters_meter(struct counters *counters)
{
    return &counters->meter;
}

bool counters_was_refused(const struct counters *counters, size_t event)
{
    return plan_was_refused(&counters->plan, event);
}

void counters_give_up(struct counters *counters, size_t event)
{
    counters->is_given_up[event] = true;
}

int counters_switch(struct counters *counters, bool is_on, tly_error *error)
{
    HOLD_LOCK(&counters->lock);
    counters->is_on = is_on;
    counters->caveats.was_switched = true;
    return switch_sites(counters, counters->sites.items, counters->sites.count, is_on, error);
}

int counters_switch_task(struct counters *counters, pid_t tid, bool is_on, tly_error *error)
{
    HOLD_LOCK(&counters->lock);
    size_t count;
    struct site **sites = sites_of(counters, tid, &count);
    return switch_sites(counters, sites, count, is_on, error);
}

int counters_start(struct counters *counters, tly_error *error)
{
    HOLD_LOCK(&counters->lock);
    counters->is_on = !counters->options.is_held;
    ARRAY_EACH (site, &counters->sites) {
        (*site)->is_on |= (*site)->starts_at_exec;
        if (counters->is_on && !(*site)->starts_at_exec)
            TRY(switch_sites(counters, site, 1, true, error));
    }
    return 0;
}

struct plan *counters_plan(struct counters *counters)
{
    return &counters->plan;
}

bool counters_may_wait(struct counters *counters)
{
    HOLD_LOCK(&counters->lock);
    ARRAY_EACH (slot, &counters->plan.slots)
        if (slot->can_multiplex && slot->status == TLY_COUNTED)
            return true;
    return false;
}

int counters_give_turn(struct counters *counters, unsigned set, tly_error *error)
{
    HOLD_LOCK(&counters->lock);
    unsigned ending_set = EXCHANGE(counters->plan.current_set, set);
    ARRAY_EACH (site, &counters->sites) {
        int code = (*site)->is_on && set != ending_set
                       ? site_change_turn(*site, &counters->plan, ending_set)
                       : 0;
        if (code < 0)
            return FAIL_SYSTEM(error, code, "cannot give the next events their turn");
    }
    return 0;
}
