#include "record/recorder.h"

#include "base/scope.h"
#include "count/perf/drop_detector.h"
#include "os/clock.h"
#include "os/perf/access.h"
#include "record/collector.h"
#include "record/embedded_names.h"
#include "record/plan.h"
#include "record/stacks.h"
#include "record/stats.h"
#include "record/triggered.h"
#include "record/waits/waits.h"
#include "sample/attribute.h"
#include "sample/thread_stop.h"
#include "target/hotplug.h"

#include <ctype.h>

#define CHECKPOINT_INTERVAL_NS (500 * NS_PER_MS)
#define STATS_INTERVAL_PER_THREAD_NS (4 * NS_PER_MS)

struct recorder {
    const struct record_options *options;
    struct target *target;
    struct record_plan plan;
    ARRAY(struct recorded_event) events;
    ARRAY(struct sampled_event) opened; /* the sampler's, as of the last checkpoint */
    ARRAY(uint64_t) read_totals;        /* of each event that is read with samples */
    struct record_stats stats;
    struct cpu_time time_at_start;
    struct dropped dropped;
    int drop_detector; /* of a command, or -1 */
    uint64_t next_checkpoint_ns, next_stats_ns;
    struct collector collector;
    collected_list batch;
    struct processes processes;
    struct embedded_names names;
    struct triggers *triggers; /* or NULL */
    struct hotplug hotplug;
    bool has_sampler;
    struct sampler sampler;
    struct waits waits; /* its target is NULL unless they are recorded */
    struct stacks stacks;
    struct output output;
};

/* Opening */

/* Stacks become call chains, and every sample has its period. */
static struct perf_event_attr attribute_for_sink(const struct recorder *recorder,
                                                 const struct sampled_event *event)
{
    struct perf_event_attr attr = event->attr;
    if (event->is_only_read)
        attr.sample_type = recorder->opened.items[event->leader].attr.sample_type;
    attr.size = sizeof attr;
    attr.sample_type &= ~(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr.sample_type |= PERF_SAMPLE_PERIOD;
    attr.sample_regs_user = attr.sample_stack_user = attr.exclude_callchain_user = 0;
    if (recorder->plan.call_graph == CALL_GRAPH_BRANCH_RECORDS) {
        attr.sample_type &= ~PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = 0;
    }
    if (attr.context_switch)
        thread_stack_describe_event(&attr);
    attr.read_format = PERF_FORMAT_ID; /* perf wants the same for all */
    ARRAY_EACH (other, &recorder->opened)
        attr.read_format |= other->attr.read_format & PERF_FORMAT_GROUP;
    return attr;
}

static int list_events(struct recorder *recorder, tly_error *error)
{
    size_t count = recorder->stats.totals.event_count = recorder->plan.events.count;
    recorder->stats.events = calloc(count, sizeof *recorder->stats.events);
    if (!recorder->stats.events || !ARRAY_RESERVE(&recorder->opened, count))
        return FAIL_MEMORY(error);
    recorder->opened.count = count;
    sampler_update_stats(&recorder->sampler, recorder->opened.items);
    ARRAY_EACH (event, &recorder->opened) {
        struct recorded_event recorded = {event->name, attribute_for_sink(recorder, event)};
        if (!ARRAY_PUSH(&recorder->events, recorded) || !ARRAY_PUSH(&recorder->read_totals, 0))
            return FAIL_MEMORY(error);
    }
    recorder->stats.layouts = recorder->events.items;
    recorder->output.tracking_event = count - 1;
    return 0;
}

static int note_limits(struct recorder *recorder, tly_error *error)
{
    struct record_plan *plan = &recorder->plan;
    size_t pages = recorder->sampler.smallest_ring;
    if (plan->events.items->fallbacks.may_omit_kernel &&
        recorder->opened.items->attr.exclude_kernel)
        TRY(note_add(plan->notes, error, "only user mode was sampled: %s",
                     sampler_stops_threads(&plan->sampler)
                         ? "a thread cannot be stopped in the kernel"
                         : "the kernel needs root, or kernel.perf_event_paranoid at 1"));
    bool is_precise = false;
    recorder->stats.could_block =
        !plan->sampler.blocks && !target_is_on_cpus(recorder->target->spec->kind);
    ARRAY_EACH (event, &recorder->opened) {
        is_precise |= event->attr.precise_ip;
        recorder->stats.could_block &= event->is_tracking || thread_stop_is_possible(event);
    }
    if (is_precise && plan->call_graph == CALL_GRAPH_UNWIND)
        TRY(note_add(plan->notes, error,
                     "a precise sample's stack is copied late, so its callers may be "
                     "wrong; --call-graph fp avoids that"));
    if (pages < plan->wanted_pages && !plan->sampler.is_per_thread)
        TRY(note_add(plan->notes, error,
                     "the buffers are smaller than wanted, %zu KiB each: `ulimit -l` "
                     "limits locked memory",
                     pages * getpagesize() / 1024));
    if (recorder->target->misses_children)
        TRY(note_add(plan->notes, error, NOTE_MISSING_CHILDREN));
    if (recorder->target->may_miss_threads)
        TRY(note_add(plan->notes, error, "threads that began during the attach may be missing"));
    if (trigger_options_any(&recorder->options->triggers))
        TRY(note_add(plan->notes, error, "only what the triggers chose was sampled"));
    return 0;
}

int recorder_open(struct recorder **opened, const struct record_options *options,
                  struct target *target, tly_error *error)
{
    struct recorder *recorder = *opened = calloc(1, sizeof *recorder);
    if (!recorder)
        return FAIL_MEMORY(error);
    recorder->options = options;
    recorder->drop_detector = -1;
    recorder->target = target;
    processes_init(&recorder->processes, &recorder->output);
    recorder->names.processes = &recorder->processes;
    /* With SMT off, half or more of what may be locked would go to rings that stay empty. */
    if (access_lockable_bytes() != SIZE_MAX)
        TRY(hotplug_leave_offline(&recorder->hotplug, target, error));
    TRY(record_plan_make(&recorder->plan, options, target, &recorder->stats.notes, error));
    stacks_init(&recorder->stacks, recorder->plan.call_graph, &recorder->processes);
    recorder->stacks.python.sampler = &recorder->sampler;
    if (options->records_off_cpu || options->records_wall)
        recorder->waits = (struct waits){target,
                                         &recorder->names,
                                         {&recorder->stacks},
                                         {&recorder->output, options->records_wall}};
    recorder->has_sampler = true;
    TRY(sampler_init(&recorder->sampler, &recorder->plan.sampler, error));
    ARRAY_EACH (event, &recorder->plan.events)
        TRY(sampler_add_event(&recorder->sampler, event, error));
    TRY(hotplug_track(&recorder->hotplug, target, error));
    TRY(sampler_attach(&recorder->sampler, target, error));
    TRY(triggers_open_on_sampler(&recorder->triggers, &options->triggers, options->events, target,
                                 &recorder->sampler, error));
    TRY(sampler_follow(&recorder->sampler, target, error));
    TRY(list_events(recorder, error));
    if (target->spec->kind == TARGET_COMMAND && !attribute_is_clock(&recorder->opened.items->attr))
        recorder->drop_detector = drop_detector_open(target);
    return note_limits(recorder, error);
}

const struct record_stats *recorder_stats(const struct recorder *recorder)
{
    return &recorder->stats;
}

/* Records */

/* Each thread has counters of its own, but a reader takes the difference from the last sample of
 * any thread. So the file has running totals over all of them. */
static struct cursor total_counters(struct recorder *recorder, const struct collected *entry,
                                    uint64_t words[static 1 + 2 * GROUP_LIMIT])
{
    size_t count = 0;
    words[count++] = entry->increase_count;
    for (size_t i = 0; i < entry->increase_count; i++) {
        words[count++] = recorder->read_totals.items[entry->event + i] += entry->increases[i];
        words[count++] = entry->event + i + 1;
    }
    return cursor_over(words, count * sizeof *words);
}

static int keep_branch_names(struct recorder *recorder, const struct sample *sample)
{
    for (struct cursor branches = sample->branches; cursor_left(&branches); cursor_u64(&branches)) {
        uint64_t from = cursor_u64(&branches), to = cursor_u64(&branches);
        const uint64_t ends[] = {PERF_CONTEXT_USER, from, PERF_CONTEXT_USER, to};
        TRY(embedded_names_keep(&recorder->names, (pid_t)sample->origin.pid, ends,
                                LENGTH_OF(ends)));
    }
    return 0;
}

static int take_sample(struct recorder *recorder, const struct collected *entry)
{
    const struct perf_event_header *record = collected_record(entry);
    struct sample sample;
    sample_decode(&recorder->opened.items[entry->event].attr, record_body(record), &sample);
    recorder->processes.command_lines.time = sample.origin.time;
    sample.period = entry->period;
    sample.stack_room = entry->stack_room;
    bool is_in_kernel = record_is_in_kernel(record);
    size_t length = stacks_make_chain(&recorder->stacks, &sample, is_in_kernel);
    const uint64_t *chain = recorder->stacks.chain;
    sample.ip = python_code_holds(chain[1]) ? chain[1] : sample.ip;
    sample.callchain = cursor_over(chain, length * sizeof *chain);
    uint64_t counters[1 + 2 * GROUP_LIMIT];
    if (entry->increase_count)
        sample.counters = total_counters(recorder, entry, counters);
    if (recorder->options->carries_names) {
        TRY(embedded_names_keep(&recorder->names, (pid_t)sample.origin.pid, chain, length));
        TRY(keep_branch_names(recorder, &sample));
    }
    if (recorder->waits.target)
        TRY(waits_take_sample(&recorder->waits, &recorder->opened.items[entry->event].attr, &sample,
                              chain, length));
    recorder->stats.events[entry->event].kept++;
    return output_sample(&recorder->output, entry->event,
                         &recorder->events.items[entry->event].attr, record->misc, &sample);
}

static int take_other(struct recorder *recorder, const struct collected *entry)
{
    const struct perf_event_header *record = collected_record(entry);
    if (recorder->waits.target)
        TRY(waits_take_record(&recorder->waits, &recorder->opened.items[entry->event].attr,
                              record));
    if (recorder->options->records_wall &&
        (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE))
        return 0;
    struct task_step step = task_step_of(record);
    /* The events of a CPU or a cgroup are never dropped. */
    if (recorder->target->ids.count && !dropped_take(&recorder->dropped, &step))
        return FAIL_MEMORY(recorder->output.error);
    return processes_take_record(&recorder->processes, entry->event,
                                 &recorder->opened.items[entry->event].attr, record);
}

static int take_batch(struct recorder *recorder)
{
    collected_list *batch = &recorder->batch;
    TRY(collector_take(&recorder->collector, batch, recorder->output.error));
    for (size_t at = 0; at < batch->count;) {
        const struct collected *entry = (const void *)(batch->items + at);
        const struct perf_event_header *record = collected_record(entry);
        at += entry->size;
        TRY(record->type == PERF_RECORD_SAMPLE ? take_sample(recorder, entry)
                                               : take_other(recorder, entry));
    }
    /* Python stacks that nothing reads at their samples are read here, the sooner the better. */
    const struct readings *readings = &recorder->stacks.python.readings;
    if (EXCHANGE(recorder->stacks.has_touched, false) || (readings->has_started && !readings->hook))
        collector_hurry(&recorder->collector);
    TRY(processes_poll(&recorder->processes));
    return batch->count ? output_end_of_round(&recorder->output) : 0;
}

/* A thread that blocks can be read only while it waits, which may not be for long. */
static int take_batch_and_waits(struct recorder *recorder)
{
    uint64_t now = clock_now_ns();
    if (!recorder->waits.target || now < recorder->waits.next_look_ns)
        return take_batch(recorder);
    collector_drain(&recorder->collector);
    TRY(take_batch(recorder));
    return waits_look(&recorder->waits, now);
}

static int update_stats(struct recorder *recorder)
{
    struct sampler *sampler = &recorder->sampler;
    struct perfdata_stats *totals = &recorder->stats.totals;
    collector_update_stats(&recorder->collector, recorder->opened.items);
    totals->wakeups = sampler->wakeups;
    totals->stops = sampler->stops;
    totals->corruptions = sampler->corruptions;
    totals->whole_stacks = recorder->stacks.whole;
    totals->cut_stacks = recorder->stacks.cut;
    if (!sampler->is_loss_exact || totals->corruptions)
        totals->flags |= PERFDATA_STATS_LOSS_IS_MINIMUM;
    return stats_update_losses(&recorder->stats, recorder->opened.items, &recorder->output);
}

static int flush(struct recorder *recorder)
{
    const struct record_sink *sink = &recorder->output.sink;
    recorder->next_checkpoint_ns = clock_now_ns() + CHECKPOINT_INTERVAL_NS;
    return sink->flush ? sink->flush(sink->context, recorder->output.error) : 0;
}

static int checkpoint(struct recorder *recorder)
{
    collector_shrink(&recorder->collector, &recorder->batch);
    /* Each thread has descriptors to read on each CPU, so with many threads this is done less. */
    if (clock_now_ns() >= recorder->next_stats_ns) {
        TRY(update_stats(recorder));
        size_t threads = recorder->target->ids.count ? recorder->processes.threads.count : 0;
        recorder->next_stats_ns = clock_now_ns() + threads * STATS_INTERVAL_PER_THREAD_NS;
    }
    TRY(embedded_names_export(&recorder->names, false));
    TRY(stats_write(&recorder->stats, &recorder->output));
    return flush(recorder);
}

/* Running */

static int write_preamble(struct recorder *recorder)
{
    struct output *output = &recorder->output;
    TRY(stats_write(&recorder->stats, output));
    bool samples_kernel = false;
    ARRAY_EACH (event, &recorder->events)
        samples_kernel |= !event->attr.exclude_kernel;
    if (samples_kernel)
        TRY(processes_describe_kernel(&recorder->processes));
    TRY(processes_describe_target(&recorder->processes, recorder->target,
                                  ARRAY_LAST(&recorder->events)->attr.mmap_data));
    return flush(recorder);
}

int recorder_start(struct recorder *recorder, const struct record_sink *sink, tly_error *error)
{
    recorder->output.sink = *sink;
    recorder->output.error = error;
    if (recorder->target->spec->kind != TARGET_COMMAND)
        recorder->time_at_start = stats_read_cpu_time(recorder->target);
    TRY(collector_start(&recorder->collector, &recorder->sampler, error));
    /* In this order, a mapping that is too new for /proc gets a record from the kernel. */
    TRY(sampler_switch(&recorder->sampler, true, error));
    TRY(target_find_children(recorder->target, error));
    recorder->stats.totals.start_ns = recorder->waits.target ? clock_now_ns() : 0;
    TRY(write_preamble(recorder));
    if (recorder->waits.target)
        TRY(waits_start(&recorder->waits, &recorder->processes, recorder->stats.totals.start_ns));
    TRY(target_start(recorder->target, error));
    TRY(triggers_start(recorder->triggers, error));
    collector_hurry(&recorder->collector);
    return 0;
}

int recorder_run(struct recorder *recorder, uint64_t deadline_ns, struct pollfd *input,
                 tly_error *error)
{
    recorder->output.error = error;
    for (;;) {
        struct pollfd waits[] = {{recorder->collector.ready_fd, POLLIN, 0},
                                 input ? *input : (struct pollfd){.fd = -1}};
        uint64_t until = clock_sooner(clock_sooner(recorder->next_checkpoint_ns, deadline_ns),
                                      processes_next_poll_ns(&recorder->processes));
        until = clock_sooner(until, recorder->waits.next_look_ns);
        int wake = target_wait(recorder->target, until, waits, LENGTH_OF(waits), error);
        if (wake < 0 || wake == TARGET_ENDED)
            return wake;
        TRY(take_batch_and_waits(recorder));
        uint64_t now = clock_now_ns();
        if (now >= recorder->next_checkpoint_ns)
            TRY(checkpoint(recorder));
        if (input && (input->revents = waits[1].revents))
            return TARGET_READY;
        if (deadline_ns && now >= deadline_ns)
            return TARGET_DEADLINE;
    }
}

static int stop_sampling(struct recorder *recorder, tly_error *error)
{
    int code = sampler_switch(&recorder->sampler, false, error);
    sampler_release(&recorder->sampler);
    return target_finish(recorder->target, code ? NULL : error) ?: code;
}

static bool has_left_tasks(struct recorder *recorder)
{
    if (recorder->target->spec->kind != TARGET_COMMAND || !recorder->target->launch.is_reaped)
        return false;
    MAP_EACH (thread, &recorder->processes.threads)
        if (task_is_alive((pid_t)thread->key))
            return true;
    return dropped_is_any_running(&recorder->dropped);
}

static int note_missed_work(struct recorder *recorder, tly_error *error)
{
    struct record_plan *plan = &recorder->plan;
    TRY(has_left_tasks(recorder) ? note_add(plan->notes, error, NOTE_BACKGROUND) : 0);
    char *program = recorder->dropped.program;
    for (char *at = program; *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    /* The record that would clear a program may be among the lost ones. */
    return *program
               ? note_add(plan->notes, error, "%s %s sampled: %s", program,
                          recorder->stats.totals.lost_records ? "may not have been" : "was not",
                          NOTE_DROPPED_COUNTERS)
               : 0;
}

static int note_run_problems(struct recorder *recorder, tly_error *error)
{
    struct record_plan *plan = &recorder->plan;
    const char *note;
    TRY(triggers_finish(recorder->triggers, &note, error));
    TRY(note ? note_add(plan->notes, error, "%s", note) : 0);
    TRY(note_missed_work(recorder, error));
    TRY(python_frames_note(&recorder->stacks.python, plan->notes, error));
    const char *omission = recorder->sampler.omission;
    if (omission)
        TRY(note_add(plan->notes, error, "%s", omission));
    if (recorder->sampler.has_shortened_stacks)
        TRY(note_add(plan->notes, error,
                     "locked memory ran short, so later threads' stacks are cut sooner; "
                     "raise `ulimit -l`, or use --call-graph fp"));
    for (int cpu; (cpu = hotplug_take_arrival(&recorder->hotplug)) >= 0;)
        TRY(note_add(plan->notes, error, "CPU %d came online, and was not sampled from then on",
                     cpu));
    return 0;
}

int recorder_finish(struct recorder *recorder, tly_error *error)
{
    recorder->output.error = error;
    if (recorder->waits.target) {
        collector_drain(&recorder->collector);
        TRY(take_batch(recorder));
        TRY(waits_stop(&recorder->waits));
    }
    int code = stop_sampling(recorder, error);
    collector_stop(&recorder->collector);
    TRY(take_batch(recorder));
    TRY(update_stats(recorder));
    TRY(recorder->waits.target ? waits_finish(&recorder->waits, &recorder->stats) : 0);
    TRY(note_run_problems(recorder, error));
    struct cpu_time now = stats_read_cpu_time(recorder->target), start = recorder->time_at_start;
    struct cpu_time used = {now.user_ns - MIN(start.user_ns, now.user_ns),
                            now.kernel_ns - MIN(start.kernel_ns, now.kernel_ns)};
    /* Resource usage covers the whole run, but triggers select only a part of it. */
    bool is_partial = trigger_options_any(&recorder->options->triggers);
    stats_update_unseen_time(&recorder->stats, recorder->opened.items,
                             is_partial ? (struct cpu_time){0} : used);
    bool may_hide_drop = recorder->stats.totals.lost_records &&
                         recorder->target->launch.is_reaped &&
                         recorder->target->spec->kind == TARGET_COMMAND;
    if (!is_partial && (recorder->dropped.program[0] || may_hide_drop) &&
        stats_add_dropped_time(&recorder->stats, recorder->opened.items, used,
                               drop_detector_seen_ns(recorder->drop_detector)))
        TRY(note_add(&recorder->stats.notes, error,
                     "the CPU time not seen is an estimate; it is measured if a clock is sampled"));
    recorder->stats.totals.flags |= code ? 0 : PERFDATA_STATS_FINAL;
    TRY(embedded_names_export(&recorder->names, true));
    TRY(stats_write(&recorder->stats, &recorder->output));
    return flush(recorder) ?: code;
}

struct object *recorder_object(void *context, const char *path, const struct build_id *id)
{
    struct recorder *recorder = context;
    return processes_object(&recorder->processes, path, id);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->has_sampler) {
        stop_sampling(recorder, NULL);
        triggers_close(recorder->triggers);
        python_frames_leave_sampler(&recorder->stacks.python);
        collector_free(&recorder->collector);
        sampler_free(&recorder->sampler);
    }
    if (recorder->drop_detector >= 0)
        kernel_perf_close(recorder->drop_detector);
    waits_free(&recorder->waits);
    dropped_free(&recorder->dropped);
    hotplug_free(&recorder->hotplug);
    embedded_names_free(&recorder->names);
    stacks_free(&recorder->stacks);
    processes_free(&recorder->processes);
    record_plan_free(&recorder->plan);
    array_free(&recorder->batch);
    array_free(&recorder->events);
    array_free(&recorder->opened);
    array_free(&recorder->read_totals);
    intern_free(&recorder->stats.notes);
    free(recorder->stats.events);
    free(recorder);
}
