#include "record/exact.h"

#include "base/scope.h"
#include "exact/profile.h"
#include "record/exact_writer.h"
#include "record/stats.h"
#include "record/triggered.h"

#define COMMON_FIELDS                                                                              \
    .size = sizeof(struct perf_event_attr), .sample_type = SAMPLER_FIELDS | PERF_SAMPLE_PERIOD,    \
    .read_format = PERF_FORMAT_ID, .exclude_kernel = true, .exclude_hv = true,                     \
    .sample_id_all = true

#define SIMULATED_PROFILE_EVENTS                                                                   \
    "cycles,instructions,branch-misses,L1-dcache-load-misses,cache-misses"

enum {
    USUAL_ACCESS_PERIOD = 2000,
};

struct exact_recorder {
    const struct record_options *options;
    struct exact_engine *engine;
    /* The last event is the dummy for mappings and names. */
    uint64_t counts[COSTS_EVENT_LIMIT];
    struct recorded_event events[COSTS_EVENT_LIMIT + 1];
    struct perfdata_event_stats event_stats[COSTS_EVENT_LIMIT + 1];
    uint64_t totals[COSTS_EVENT_LIMIT];
    struct intern event_names;
    struct record_stats stats;
    struct exact_writer writer;
    struct output output;
    /* For the engine's thread, which writes while the command runs. */
    bool writes_early;
    ARRAY(size_t) running_tasks;
    size_t known_tasks;
    int status;
    tly_error failure;
};

_Static_assert(AMOUNT_BIT(FIRST_SIMULATED) >= PERFDATA_LEAST_SIMULATED,
               "readers tell simulated events by their masks");

/* The kernel has no number for most of the counts, so readers go by their names. Nor may any reader
 * take a simulated count for the hardware's. An exact event whose mask would pass for a simulated
 * one's has the number of its first count, as the basic ones do. */
static struct perf_event_attr attribute_of(uint64_t counts, uint64_t period)
{
    bool keeps_mask = counts >= AMOUNT_BIT(FIRST_SIMULATED) ||
                      (counts >> ENGINE_COUNTS && counts < PERFDATA_LEAST_SIMULATED);
    struct perf_event_attr attr = {COMMON_FIELDS, .type = PERF_TYPE_RAW,
                                   .config =
                                       keeps_mask ? counts : (uint64_t)__builtin_ctzll(counts),
                                   .sample_period = period ?: 1};
    if (counts == COUNT_BIT(INSTRUCTIONS) || counts == COUNT_BIT(BRANCHES)) {
        attr.type = PERF_TYPE_HARDWARE;
        attr.config = counts == COUNT_BIT(BRANCHES) ? PERF_COUNT_HW_BRANCH_INSTRUCTIONS
                                                    : PERF_COUNT_HW_INSTRUCTIONS;
    }
    return attr;
}

static int check_event(const struct event *event, const struct exact_options *engine,
                       tly_error *error)
{
    uint64_t counts = event_engine_counts(event, engine->model);
    if (counts && event->subtracted_counts)
        return FAIL(error, EINVAL, "%s is the difference of two events; record those instead",
                    event->name);
    if (counts >> ENGINE_COUNTS && engine->sample_period)
        return FAIL(error, EINVAL, "%s is always recorded in full, so it takes no -c", event->name);
    if (counts)
        return 0;
    const char *option = engine->model ? "--simulate" : "--exact";
    int code = FAIL(error, EINVAL, "%s cannot record %s", option, event->name);
    if (event->engine_counts)
        error_hint(error, "--simulate gives it from a model of a processor");
    else if (event->meaning == EVENT_FUNCTION_CALLS)
        error_hint(error, "the call graph has every function's calls");
    else
        error_hint(error, "it records instructions, and the others that 'tallyho stat %s' counts",
                   option);
    return code;
}

/* Only cycles can count the kernel, so any other name loses its modifiers. */
static int add_event(struct exact_recorder *recorder, struct exact_options *engine,
                     const struct event *event, tly_error *error)
{
    TRY(check_event(event, engine, error));
    bool keeps_modifiers =
        event->names_modes && event->engine_counts & AMOUNT_BITS(RETIRING_CYCLES, KERNEL_CYCLES);
    const char *name = intern_keep(&recorder->event_names, event->name,
                                   strcspn(event->name, keeps_modifiers ? "" : ":"));
    if (!name)
        return FAIL_MEMORY(error);
    size_t number = recorder->stats.totals.event_count;
    for (size_t i = 0; i < number; i++)
        if (!strcmp(recorder->events[i].name, name))
            return 0;
    if (number == COSTS_EVENT_LIMIT)
        return FAIL(error, E2BIG, "an exact recording has at most %d events", COSTS_EVENT_LIMIT);
    engine->recorded_events |= recorder->counts[number] = event->engine_counts;
    struct recorded_event *added = &recorder->events[recorder->stats.totals.event_count++];
    *added =
        (struct recorded_event){name, attribute_of(event->engine_counts, engine->sample_period)};
    added->attr.exclude_kernel = !(event->engine_counts & AMOUNT_BIT(KERNEL_CYCLES));
    return 0;
}

static void add_access_events(struct exact_recorder *recorder, uint64_t period)
{
    for (int event = ACCESS_EVENT_LOADS; event <= ACCESS_EVENT_STORES; event++) {
        struct perf_event_attr attr = {COMMON_FIELDS, .type = PERF_TYPE_RAW,
                                       .config = PERFDATA_LEAST_SIMULATED + event,
                                       .sample_period = period};
        attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
        recorder->events[recorder->stats.totals.event_count++] =
            (struct recorded_event){event == ACCESS_EVENT_LOADS ? "mem-loads" : "mem-stores", attr};
    }
}

static int add_events(struct exact_recorder *recorder, struct exact_options *engine,
                      tly_error *error)
{
    const struct event_list *events = recorder->options->events;
    AUTO(event_list_free) struct event_list usual = {0};
    if (engine->access_period)
        add_access_events(recorder, engine->access_period);
    else if (!events->events.count)
        TRY(event_list_parse(&usual, engine->model ? SIMULATED_PROFILE_EVENTS : "instructions",
                             NULL, error));
    ARRAY_EACH (event, events->events.count ? &events->events : &usual.events)
        TRY(add_event(recorder, engine, event, error));
    recorder->output.tracking_event = recorder->stats.totals.event_count++;
    recorder->events[recorder->output.tracking_event] = (struct recorded_event){
        "dummy",
        {COMMON_FIELDS, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .mmap = true,
         .mmap2 = true, .mmap_data = engine->access_period != 0, .comm = true}};
    return 0;
}

static int check_options(const struct record_options *options, const struct target_spec *target,
                         tly_error *error)
{
    if (target->kind != TARGET_COMMAND)
        return FAIL(error, EINVAL, "--exact needs a command to start, and no other target");
    if (options->samples_memory && !options->model)
        return FAIL(error, EINVAL, "--memory needs --simulate, or a PMU and no --exact");
    if (options->samples_memory && options->events->events.count)
        return FAIL(error, EINVAL, "--simulate --memory samples loads and stores, and takes no -e");
    if (options->frequency || options->jitter_percent > 0 || options->branch_filter ||
        options->records_addresses || options->records_off_cpu || options->records_wall)
        return FAIL(error, EINVAL,
                    "--exact takes -c, but no other option that chooses samples or their details");
    if (options->blocks || options->ring_pages)
        return FAIL(error, EINVAL,
                    "--block and -m have no effect with --exact, which loses no samples");
    if (options->call_graph == CALL_GRAPH_FRAME_POINTERS ||
        options->call_graph == CALL_GRAPH_BRANCH_RECORDS)
        return FAIL(error, EINVAL, "--call-graph fp and lbr have no effect with --exact");
    return 0;
}

static int write_ended_tasks(struct exact_recorder *recorder)
{
    while (recorder->known_tasks < exact_task_count(recorder->engine))
        if (!ARRAY_PUSH(&recorder->running_tasks, recorder->known_tasks++))
            return FAIL_MEMORY(&recorder->failure);
    size_t left = 0;
    ARRAY_EACH (task, &recorder->running_tasks) {
        if (!exact_task_has_ended(recorder->engine, *task)) {
            recorder->running_tasks.items[left++] = *task;
            continue;
        }
        TRY(exact_writer_add_task(&recorder->writer, *task));
        exact_task_release(recorder->engine, *task);
    }
    recorder->running_tasks.count = left;
    return 0;
}

/* Each new program maps code, so a long build never leaves many ended tasks in shared memory. */
static void take_mapping(void *context, pid_t tid, const struct exact_mapping *mapping)
{
    struct exact_recorder *recorder = context;
    recorder->status = recorder->status ?: exact_writer_open_file(&recorder->writer, tid, mapping);
    if (recorder->writes_early)
        recorder->status = recorder->status ?: write_ended_tasks(recorder);
}

int exact_recorder_open(struct exact_recorder **opened, const struct record_options *options,
                        struct exact_options engine, struct target_spec *spec, tly_error *error)
{
    TRY(check_options(options, spec, error));
    struct exact_recorder *recorder = *opened = calloc(1, sizeof *recorder);
    if (!recorder)
        return FAIL_MEMORY(error);
    recorder->options = options;
    engine.pins_layout = true;
    uint64_t period = options->period ?: options->samples_memory * USUAL_ACCESS_PERIOD;
    if (options->samples_memory)
        engine.access_period = period = MIN(period, INT32_MAX);
    else
        engine.sample_period = period;
    engine.keeps_profile = !period;
    engine.keeps_call_graph = options->call_graph != CALL_GRAPH_NONE && !options->samples_memory;
    engine.may_pause |= trigger_options_any(&options->triggers);
    engine.on_mapping = take_mapping;
    engine.context = recorder;
    uint64_t flags =
        (period ? 0 : PERFDATA_STATS_EXACT | PERFDATA_STATS_HAS_COSTS) |
        (engine.keeps_call_graph ? PERFDATA_STATS_HAS_PATHS | PERFDATA_STATS_HAS_COSTS : 0);
    recorder->stats = (struct record_stats){{.flags = flags},
                                            recorder->events,
                                            recorder->event_stats,
                                            .exact_totals = recorder->totals,
                                            .exact_period = period};
    TRY(add_events(recorder, &engine, error));
    /* Exact counts are the same with any model, or with none. */
    if (options->model &&
        (engine.recorded_events >= AMOUNT_BIT(FIRST_SIMULATED) || engine.access_period)) {
        recorder->stats.model = options->model;
        TRY(note_add(&recorder->stats.notes, error, "%s are simulated, with the model %s.",
                     engine.access_period ? "Levels and latencies" : "Cycles and misses",
                     options->model));
    }
    TRY(exact_open(&recorder->engine, &engine, spec, error));
    recorder->writer = (struct exact_writer){recorder->engine, recorder->counts, &recorder->stats,
                                             &recorder->output,
                                             options->triggers.functions.count && !options->period};
    processes_init(&recorder->writer.processes, &recorder->output);
    recorder->writer.names.processes = &recorder->writer.processes;
    recorder->output.error = &recorder->failure;
    return 0;
}

int exact_recorder_await(struct exact_recorder *recorder, struct target *target, tly_error *error)
{
    AUTO(guard_triggers) struct triggers *triggers = NULL;
    TRY(triggers_open_on_engine(&triggers, &recorder->options->triggers, target, recorder->engine,
                                error));
    TRY(target_start(target, error));
    TRY(triggers_start(triggers, error));
    TRY(target_wait(target, 0, NULL, 0, error));
    target_await_background(target, exact_is_in_use, recorder->engine);
    TRY(target_finish(target, error));
    if (target->interruption && exact_check_counts(recorder->engine, NULL) == -ENOEXEC)
        return FAIL(error, EINTR, "interrupted before the command started");
    const char *note;
    TRY(triggers_finish(triggers, &note, error));
    struct intern *notes = &recorder->stats.notes;
    TRY(note ? note_add(notes, error, "%s", note) : 0);
    note = exact_omission(recorder->engine);
    TRY(note ? note_add(notes, error, "%s", note) : 0);
    TRY(target->has_background ? note_add(notes, error, NOTE_BACKGROUND) : 0);
    return triggers ? note_add(notes, error, "only what the triggers chose was recorded") : 0;
}

int exact_recorder_run(struct exact_recorder *recorder, struct target *target,
                       const struct record_sink *sink, tly_error *error)
{
    recorder->output.sink = *sink;
    recorder->output.error = error;
    TRY(stats_write(&recorder->stats, &recorder->output));
    recorder->output.error = &recorder->failure;
    recorder->writes_early = !trigger_options_any(&recorder->options->triggers);
    TRY(exact_recorder_await(recorder, target, error));
    size_t count;
    TRY(exact_profile_hold(recorder->engine, &count, error));
    if (recorder->status < 0)
        return FAIL(error, -recorder->status, "%s", recorder->failure.message);
    recorder->output.error = error;
    for (size_t task = 0; task < count; task++)
        TRY(exact_writer_add_task(&recorder->writer, task));
    TRY(embedded_names_export(&recorder->writer.names, true));
    recorder->stats.totals.flags |= PERFDATA_STATS_FINAL;
    return stats_write(&recorder->stats, &recorder->output);
}

int exact_recorder_write(struct exact_recorder *recorder, const size_t *tasks, size_t count,
                         const struct record_sink *sink, tly_error *error)
{
    exact_writer_restart(&recorder->writer);
    recorder->stats.totals.flags |= PERFDATA_STATS_FINAL;
    recorder->output.sink = *sink;
    recorder->status = recorder->status ?: stats_write(&recorder->stats, &recorder->output);
    for (size_t i = 0; i < count; i++)
        recorder->status = recorder->status ?: exact_writer_add_task(&recorder->writer, tasks[i]);
    return recorder->status < 0 ? FAIL(error, -recorder->status, "%s", recorder->failure.message)
                                : 0;
}

struct exact_engine *exact_recorder_engine(const struct exact_recorder *recorder)
{
    return recorder->engine;
}

struct object *exact_recorder_object(void *context, const char *path, const struct build_id *id)
{
    struct exact_recorder *recorder = context;
    return processes_object(&recorder->writer.processes, path, id);
}

const struct record_stats *exact_recorder_stats(const struct exact_recorder *recorder)
{
    return &recorder->stats;
}

void exact_recorder_close(struct exact_recorder *recorder)
{
    guard_engine(&recorder->engine);
    exact_writer_free(&recorder->writer);
    intern_free(&recorder->event_names);
    array_free(&recorder->running_tasks);
    intern_free(&recorder->stats.notes);
    free(recorder);
}
