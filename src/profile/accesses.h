/* What precise samples say about memory accesses and branches. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct replay;
struct resolved_sample;

enum {
    CACHE_LINE_SIZE = 64
};

/* These add the sample to the event's histograms, if it has the fields. They return 0 or
 * -ENOMEM. */
int add_memory_access(struct replay *replay, struct profile_event *event,
                      const struct resolved_sample *sample, uint32_t function);
int add_branches(struct replay *replay, struct profile_event *event,
                 const struct resolved_sample *sample);

/* The key of `memory_levels` for a sample's data source, and its name: "load, L2 hit". */
uint64_t memory_level_key(uint64_t data_source);
struct short_text memory_level_name(uint64_t key);
