#pragma once

#include "base/array.h"
#include "base/error.h"

struct cgroup {
    char *name; /* as it was typed */
    char *path; /* with a slash at the end */
    int fd;     /* for perf_event_open */
};

typedef ARRAY(struct cgroup) cgroup_list;

/* Opens each of the comma-separated paths or names in the hierarchy. None may hold another, which
 * would count twice. Call cgroups_close whatever it returns. */
int cgroups_open(cgroup_list *cgroups, const char *names, tly_error *error);
void cgroups_close(cgroup_list *cgroups);
