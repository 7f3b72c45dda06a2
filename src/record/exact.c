#include "record/exact.h"

#include "base/scope.h"
#include "exact/profile.h"
#include "record/embedded_names.h"
#include "record/stats.h"

#include <sys/mman.h>

#define COMMON_FIELDS                                                                              \
    .size = sizeof(struct perf_event_attr), .sample_type = SAMPLER_FIELDS | PERF_SAMPLE_PERIOD,    \
    .read_format = PERF_FORMAT_ID, .exclude_kernel = true, .exclude_hv = true,                     \
    .sample_id_all = true

static const struct recorded_event events[EXACT_RECORDED_EVENTS] = {
    {"instructions", {COMMON_FIELDS, .config = PERF_COUNT_HW_INSTRUCTIONS, .sample_period = 1}},
    {"dummy",
     {COMMON_FIELDS, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .mmap = true,
      .mmap2 = true, .comm = true}},
};

const struct recorded_event *exact_recorded_events(void)
{
    return events;
}

int exact_record_check(const struct record_options *options, const struct target_spec *target,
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
    return 0;
}

struct conversion {
    struct processes processes;
    struct embedded_names names;
    struct sample_id origin; /* the engine has no times, so they only keep the records in order */
    uint32_t image;
    struct intern mapping_keys;
    struct map modules; /* by the number of such a key */
    uint64_t period;    /* 0 for the whole profile */
    uint64_t instructions;
    struct perfdata_event_stats event_stats[EXACT_RECORDED_EVENTS];
    struct output output;
};

static int enter_thread(struct conversion *conversion, const struct exact_block *block)
{
    struct sample_id *origin = &conversion->origin;
    if (origin->tid == (uint32_t)block->tid && conversion->image == block->image)
        return 0;
    *origin = (struct sample_id){block->pid, block->tid, .time = origin->time + 1};
    if (EXCHANGE(conversion->image, block->image) != block->image)
        spaces_clear(&conversion->processes.spaces, block->pid);
    return processes_name_thread(&conversion->processes, origin, block->command, 0);
}

static int enter_mapping(struct conversion *conversion, const struct exact_block *block)
{
    const uint64_t key[] = {block->image, block->mapping_start, block->mapping_size,
                            block->mapping_offset, block->mapped_ns};
    ssize_t number = intern_bytes(&conversion->mapping_keys, key, sizeof key);
    uint64_t *module = number < 0 ? NULL : map_upsert(&conversion->modules, number);
    if (!module)
        return FAIL_MEMORY(conversion->output.error);
    const struct spaces *spaces = &conversion->processes.spaces;
    const struct mapping *known = space_find(spaces_of(spaces, block->pid), block->address);
    uint64_t offset = block->address - block->mapping_start + block->mapping_offset;
    if (known && (uintptr_t)known->module == *module &&
        (!block->mapped_ns || mapping_file_offset(known, block->address) == offset))
        return 0;
    conversion->origin.time++;
    const struct code_mapping mapping = {
        conversion->origin,    block->mapping_start,          block->mapping_size,
        block->mapping_offset, PROT_READ | PROT_EXEC,         MAP_PRIVATE,
        block->path,           .misc = PERF_RECORD_MISC_USER, .mapped_ns = block->mapped_ns};
    TRY(processes_map(&conversion->processes, &mapping));
    known = space_find(spaces_of(spaces, block->pid), block->address);
    *module = known ? (uintptr_t)known->module : 0;
    return 0;
}

static int write_block(void *context, const struct exact_block *block, tly_error *error)
{
    (void)error;
    struct conversion *conversion = context;
    TRY(enter_thread(conversion, block));
    TRY(enter_mapping(conversion, block));
    conversion->origin.time++;
    struct sample sample = {conversion->origin, block->address,
                            .period = conversion->period ?: block->runs};
    uint64_t copies = conversion->period ? block->runs : 1;
    for (size_t i = 0; i < block->instruction_count; sample.ip += block->lengths[i++]) {
        TRY(embedded_names_keep(&conversion->names, block->pid, &sample.ip, 1));
        for (uint64_t copy = 0; copy < copies; copy++)
            TRY(output_sample(&conversion->output, 0, &events->attr, PERF_RECORD_MISC_USER,
                              &sample));
    }
    conversion->event_stats->kept += copies * block->instruction_count;
    conversion->instructions += copies * sample.period * block->instruction_count;
    return 0;
}

static void conversion_free(struct conversion *conversion)
{
    embedded_names_free(&conversion->names);
    processes_free(&conversion->processes);
    intern_free(&conversion->mapping_keys);
    map_free(&conversion->modules);
    free(conversion);
}

DEFINE_GUARD(guard_conversion, struct conversion *, conversion_free)

int exact_record(const struct exact_engine *engine, uint64_t period, const char *const *notes,
                 const struct record_sink *sink, uint64_t *instructions, tly_error *error)
{
    AUTO(guard_conversion) struct conversion *conversion = calloc(1, sizeof *conversion);
    if (!conversion)
        return FAIL_MEMORY(error);
    struct output *output = conversion->processes.output = &conversion->output;
    conversion->names.processes = &conversion->processes;
    conversion->period = period;
    output->sink = *sink;
    output->tracking_event = EXACT_RECORDED_EVENTS - 1;
    output->error = error;
    struct record_stats stats = {
        {.event_count = EXACT_RECORDED_EVENTS, .flags = period ? 0 : PERFDATA_STATS_EXACT},
        conversion->event_stats};
    TRY(stats_write(&stats, output));
    for (; *notes; notes++)
        TRY(output_extension(output, PERFDATA_EXTENSION_NOTE, *notes, strlen(*notes) + 1));
    TRY(exact_profile_visit(engine, write_block, conversion, error));
    TRY(embedded_names_export(&conversion->names, true));
    stats.totals.flags |= PERFDATA_STATS_FINAL;
    *instructions = conversion->instructions;
    return stats_write(&stats, output);
}
