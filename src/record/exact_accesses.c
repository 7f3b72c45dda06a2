/* Writes the simulator's samples of loads and stores as the kernel would write those of PEBS. */
#include "exact/charges.h"
#include "record/exact_writer.h"

#include <sys/mman.h>

static int add_mapping(void *context, const struct exact_mapping *mapping, int protection)
{
    struct exact_writer *writer = context;
    if (protection & PROT_EXEC)
        return exact_writer_enter_mapping(writer, mapping, mapping->start);
    writer->origin.time++;
    const struct code_mapping record = {.origin = writer->origin,
                                        .protection = protection,
                                        .flags = MAP_PRIVATE,
                                        .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA};
    struct module *module =
        spaces_module(&writer->processes.spaces, mapping->path, (struct build_id){.size = 0});
    return processes_map_module(
        &writer->processes, record,
        (struct mapping){mapping->start, mapping->start + mapping->size, mapping->offset, module});
}

static uint64_t data_source_of(const struct sampled_access *access, bool is_store)
{
    static const uint64_t levels[LEVEL_COUNT] = {
        PERF_MEM_S(LVL, L1) | PERF_MEM_S(LVLNUM, L1), PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVLNUM, L2),
        PERF_MEM_S(LVL, L3) | PERF_MEM_S(LVLNUM, L3),
        PERF_MEM_S(LVL, LOC_RAM) | PERF_MEM_S(LVLNUM, RAM)};
    return (is_store ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD)) | levels[access->level] |
           PERF_MEM_S(LVL, HIT) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |
           (access->walks_page_table
                ? PERF_MEM_S(TLB, MISS) | PERF_MEM_S(TLB, WK)
                : PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2));
}

static int add_sample(void *context, struct exact_place instruction,
                      const struct sampled_access *access)
{
    struct exact_writer *writer = context;
    TRY(exact_writer_enter_place(writer, instruction));
    for (int event = ACCESS_EVENT_LOADS; event <= ACCESS_EVENT_STORES; event++) {
        bool is_store = event == ACCESS_EVENT_STORES;
        const struct sample sample = {.ip = instruction.address,
                                      .address = access->address,
                                      .period = writer->stats->exact_period,
                                      .weight = access->latency,
                                      .data_source = data_source_of(access, is_store)};
        TRY(exact_writer_add_samples(writer, event, sample,
                                     is_store ? access->stores : access->loads));
    }
    return 0;
}

int exact_writer_add_accesses(struct exact_writer *writer, size_t task)
{
    const struct exact_access_visitor visitor = {add_mapping, add_sample, writer};
    return exact_accesses_visit_task(writer->engine, task, &visitor, writer->output->error);
}
