/* Finds the frame of a stack that is in the program's own code. Every wait ends in the same few
 * functions of the C library, which tell the reader little. */
#pragma once

#include "profile/replay.h"
#include "profile/waits.h"

/* Remembers its verdicts. A zeroed one is ready. */
struct own_code {
    struct map ranks; /* by function */
    struct map lines; /* the function of a location's own line, by location and function */
};

/* Sets the site's `own` and `callers`, and the instruction of that frame. `stack` has the sample's
 * functions. Returns 0 or -ENOMEM. */
int own_code_find(struct own_code *own, struct names *names, const struct resolved_sample *sample,
                  struct profile_stack stack, struct wait_site *site, uint32_t *instruction);
/* Whether it is the C library, or one of its kin. */
bool path_is_runtime(const char *path);
void own_code_free(struct own_code *own);
