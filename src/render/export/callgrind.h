/* A profile in the file formats of Callgrind and Cachegrind. */
#pragma once

#include "profile/load.h"

#include <stdio.h>

/* One dump of one process or thread. */
struct callgrind_part {
    const char *command;
    int pid, number, thread;         /* each is left out if it is 0 */
    const char *const *descriptions; /* such as "Trigger: Program termination", and then NULL */
    size_t event_count;
    const char *const *event_names;
    const struct profile_event *const *events; /* NULL stands for one that cost nothing */
    bool follows_another;                      /* in the same file */
    bool has_lines, has_addresses, compresses_names;
};

/* Sets the options with which the profile must be loaded. */
void callgrind_prepare(struct profile_options *options);

int render_callgrind_part(FILE *out, const struct profile *profile,
                          const struct callgrind_part *part, tly_error *error);
/* It uses only the part's command, descriptions and events. */
int render_cachegrind(FILE *out, const struct profile *profile, const struct callgrind_part *part,
                      tly_error *error);
/* All of the profile's events, as one part. Sampled calls have lines if it was loaded with them. */
int render_callgrind(FILE *out, const struct profile *profile, tly_error *error);
