/* Adds the calling-context trees of an exact recording to a profile. */
#pragma once

#include "profile/costs.h"
#include "profile/filter.h"

/* Returns 0, -ENOMEM or -EBADMSG. */
int paths_add(struct filter *filter, struct thread_costs *tree);
