/* The facts about the machine that a formula names as #smt_on, #num_packages and so on. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Fails with -ENOENT if there is no such literal, or -ENOTSUP if this machine does not say. */
int literal_read(const char *name, const char *cpu_id, bool is_system_wide, double *value,
                 tly_error *error);
