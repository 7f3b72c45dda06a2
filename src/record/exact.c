#include "record/exact.h"

#include "base/scope.h"
#include "exact/calls.h"
#include "exact/profile.h"
#include "record/embedded_names.h"
#include "record/stats.h"
#include "record/triggered.h"

#include <sys/mman.h>

#define COMMON_FIELDS                                                                              \
    .size = sizeof(struct perf_event_attr), .sample_type = SAMPLER_FIELDS | PERF_SAMPLE_PERIOD,    \
    .read_format = PERF_FORMAT_ID, .exclude_kernel = true, .exclude_hv = true,                     \
    .sample_id_all = true

/* The measured event, and the dummy event for mappings and thread names. */
static const struct recorded_event events[] = {
    {"instructions", {COMMON_FIELDS, .config = PERF_COUNT_HW_INSTRUCTIONS, .sample_period = 1}},
    {"dummy",
     {COMMON_FIELDS, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .mmap = true,
      .mmap2 = true, .comm = true}},
};

struct exact_recorder {
    const struct record_options *options;
    struct exact_engine *engine;
    struct record_stats stats;
    struct processes processes;
    struct embedded_names names;
    struct sample_id origin; /* the engine has no times, so they only keep the records in order */
    uint32_t image;
    struct intern mapping_keys;
    struct map modules; /* by the number of such a key */
    struct perfdata_event_stats event_stats[LENGTH_OF(events)];
    struct output output;
};

static int enter_thread(struct exact_recorder *recorder, const struct exact_block *block)
{
    struct sample_id *origin = &recorder->origin;
    if (origin->tid == (uint32_t)block->tid && recorder->image == block->image)
        return 0;
    *origin = (struct sample_id){block->pid, block->tid, .time = origin->time + 1};
    if (EXCHANGE(recorder->image, block->image) != block->image)
        spaces_clear(&recorder->processes.spaces, block->pid);
    return processes_name_thread(&recorder->processes, origin, block->command, 0);
}

static int enter_mapping(struct exact_recorder *recorder, const struct exact_block *block)
{
    const uint64_t key[] = {block->image, block->mapping_start, block->mapping_size,
                            block->mapping_offset, block->mapped_ns};
    ssize_t number = intern_bytes(&recorder->mapping_keys, key, sizeof key);
    uint64_t *module = number < 0 ? NULL : map_upsert(&recorder->modules, number);
    if (!module)
        return FAIL_MEMORY(recorder->output.error);
    const struct spaces *spaces = &recorder->processes.spaces;
    const struct mapping *known = space_find(spaces_of(spaces, block->pid), block->address);
    uint64_t offset = block->address - block->mapping_start + block->mapping_offset;
    if (known && (uintptr_t)known->module == *module &&
        (!block->mapped_ns || mapping_file_offset(known, block->address) == offset))
        return 0;
    recorder->origin.time++;
    const struct code_mapping mapping = {
        recorder->origin,      block->mapping_start,          block->mapping_size,
        block->mapping_offset, PROT_READ | PROT_EXEC,         MAP_PRIVATE,
        block->path,           .misc = PERF_RECORD_MISC_USER, .mapped_ns = block->mapped_ns};
    TRY(processes_map(&recorder->processes, &mapping));
    known = space_find(spaces_of(spaces, block->pid), block->address);
    *module = known ? (uintptr_t)known->module : 0;
    return 0;
}

static int write_block(void *context, const struct exact_block *block, tly_error *error)
{
    (void)error;
    struct exact_recorder *recorder = context;
    TRY(enter_thread(recorder, block));
    TRY(enter_mapping(recorder, block));
    recorder->origin.time++;
    struct sample sample = {recorder->origin, block->address,
                            .period = recorder->options->period ?: block->runs};
    uint64_t copies = recorder->options->period ? block->runs : 1;
    for (size_t i = 0; i < block->instruction_count;
         sample.ip += exact_instruction_length(block, i++)) {
        TRY(embedded_names_keep(&recorder->names, block->pid, &sample.ip, 1));
        for (uint64_t copy = 0; copy < copies; copy++)
            TRY(output_sample(&recorder->output, 0, &events->attr, PERF_RECORD_MISC_USER, &sample));
    }
    recorder->event_stats->kept += copies * block->instruction_count;
    recorder->stats.instructions += copies * sample.period * block->instruction_count;
    return 0;
}

static int write_samples(void *context, const struct exact_tree *tree, tly_error *error)
{
    for (const struct exact_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        uint64_t address = node->callee.address;
        const struct exact_mapping anonymous = {"//anon", address, 1};
        const struct exact_mapping *mapping = node->callee.mapping ?: &anonymous;
        const struct exact_block block = {tree->pid,
                                          tree->tid,
                                          tree->command,
                                          tree->image,
                                          mapping->path,
                                          mapping->start,
                                          mapping->size,
                                          mapping->offset,
                                          mapping->mapped_ns,
                                          address,
                                          (uint8_t[]){1},
                                          .instruction_count = 1,
                                          .runs = node->costs[0]};
        if (block.runs && (node->kind == NODE_SAMPLE || node->kind == NODE_MERGED_SELF))
            TRY(write_block(context, &block, error));
    }
    return 0;
}

static int check_options(const struct record_options *options, const struct target_spec *target,
                         tly_error *error)
{
    if (target->kind != TARGET_COMMAND)
        return FAIL(error, EINVAL, "--exact needs a command to start, and no other target");
    ARRAY_EACH (event, &options->events->events)
        if (event->meaning != EVENT_INSTRUCTIONS)
            return FAIL(error, EINVAL, "--exact records instructions, and not %s", event->name);
    if (options->frequency || options->jitter_percent > 0 || options->branch_filter ||
        options->samples_memory || options->records_addresses || options->records_off_cpu)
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

int exact_recorder_open(struct exact_recorder **opened, const struct record_options *options,
                        struct exact_options engine, struct target_spec *spec, tly_error *error)
{
    TRY(check_options(options, spec, error));
    struct exact_recorder *recorder = *opened = calloc(1, sizeof *recorder);
    if (!recorder)
        return FAIL_MEMORY(error);
    recorder->options = options;
    recorder->processes.output = &recorder->output;
    recorder->names.processes = &recorder->processes;
    recorder->output.tracking_event = LENGTH_OF(events) - 1;
    recorder->stats = (struct record_stats){
        {.event_count = LENGTH_OF(events), .flags = options->period ? 0 : PERFDATA_STATS_EXACT},
        events,
        recorder->event_stats,
        .is_exact = true,
        .exact_period = options->period};
    engine.pins_layout = true;
    engine.keeps_profile = !options->period;
    engine.recorded_events = 1 << ENGINE_INSTRUCTIONS;
    engine.may_pause = trigger_options_any(&options->triggers);
    engine.sample_period = options->period;
    return exact_open(&recorder->engine, &engine, spec, error);
}

static int run_target(struct exact_recorder *recorder, struct target *target, tly_error *error)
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
    TRY(target->has_background ? note_add(notes, error, NOTE_BACKGROUND) : 0);
    return triggers ? note_add(notes, error, "only what the triggers chose was recorded") : 0;
}

int exact_recorder_run(struct exact_recorder *recorder, struct target *target,
                       const struct record_sink *sink, tly_error *error)
{
    TRY(run_target(recorder, target, error));
    recorder->output.sink = *sink;
    recorder->output.error = error;
    TRY(stats_write(&recorder->stats, &recorder->output));
    TRY(recorder->options->period
            ? exact_calls_visit(recorder->engine, write_samples, recorder, error)
            : exact_profile_visit(recorder->engine, write_block, recorder, error));
    TRY(embedded_names_export(&recorder->names, true));
    recorder->stats.totals.flags |= PERFDATA_STATS_FINAL;
    return stats_write(&recorder->stats, &recorder->output);
}

const struct record_stats *exact_recorder_stats(const struct exact_recorder *recorder)
{
    return &recorder->stats;
}

void exact_recorder_close(struct exact_recorder *recorder)
{
    guard_engine(&recorder->engine);
    embedded_names_free(&recorder->names);
    processes_free(&recorder->processes);
    intern_free(&recorder->mapping_keys);
    map_free(&recorder->modules);
    intern_free(&recorder->stats.notes);
    free(recorder);
}
