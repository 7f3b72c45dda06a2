/* The names of the kernel's tracepoints. */
#pragma once

#include "os/proc/sysfs.h"

/* Visits each SYSTEM:NAME that the two wildcards match, in order, until a visit fails. Returns
 * how many there were: 0 if the names can't be read here. */
int tracepoint_each(const char *system, const char *name, sysfs_visitor *visit, void *context,
                    tly_error *error);
