/* A recording's statistics: samples kept and lost, and CPU time that could not be sampled. */
#pragma once

#include "record/output.h"
#include "sample/sampler.h"

struct cpu_time {
    uint64_t user_ns, kernel_ns;
};

/* What the target's tasks have used so far, as far as the kernel tells it. */
struct cpu_time stats_read_cpu_time(const struct target *target);

/* Brings the losses up to date, and writes a PERF_RECORD_LOST for what is new. `events` are from
 * sampler_update_stats. */
int stats_update_losses(struct record_stats *stats, const struct sampled_event *events,
                        struct output *output);
/* `used` is what stats_read_cpu_time has risen by. */
void stats_update_unseen_time(struct record_stats *stats, const struct sampled_event *events,
                              struct cpu_time used);
/* Then adds the time of tasks whose events the kernel dropped. `counted_cpu_ns` is that of the
 * other tasks, or 0 if it is unknown; a sampled clock tells it too. Returns whether the result is
 * an estimate. */
bool stats_add_dropped_time(struct record_stats *stats, const struct sampled_event *events,
                            struct cpu_time used, uint64_t counted_cpu_ns);
/* Adds a sentence to a recording's notes, unless they have it already. */
PRINTF_LIKE(3) int note_add(struct intern *notes, tly_error *error, const char *format, ...);
/* Writes the figures, and the notes that have not been written yet. */
int stats_write(struct record_stats *stats, struct output *output);
