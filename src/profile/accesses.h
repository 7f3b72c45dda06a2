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

/* The place in `memory_data` of the row with that key. */
size_t data_row(const struct profile_event *event, const uint64_t key[2]);
/* The variable of that row of `memory_data`, or NULL, and the path of its mapping or file. */
const char *data_variable(const struct profile *profile, const struct profile_event *event,
                          size_t row);
const char *data_mapping(const struct profile *profile, const struct profile_event *event,
                         size_t row);

/* The key of `memory_levels` for a sample's data source, and its name: "load, L2 hit". */
uint64_t memory_level_key(uint64_t data_source);
struct short_text memory_level_name(uint64_t key);
