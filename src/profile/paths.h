/* Adds the calling-context trees of an exact recording to a profile. */
#pragma once

#include "profile/costs.h"
#include "profile/filter.h"

/* Set `filter`, and zero the rest. */
struct path_loader {
    struct filter *filter;
    struct map longer_stacks; /* by a stack plus one, and the function that it calls */
    ARRAY(uint32_t) functions;
};

/* Returns 0, -ENOMEM or -EBADMSG. */
int path_loader_add(struct path_loader *loader, struct thread_costs *thread);
void path_loader_free(struct path_loader *loader);
