#include "target/cgroup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>

/* perf_event belongs to the unified hierarchy unless a version 1 hierarchy has taken it. */
static void find_hierarchy(char root[PATH_MAX])
{
    root[0] = '\0';
    AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
    char line[2 * PATH_MAX];
    for (struct mntent mount; mounts && getmntent_r(mounts, &mount, line, sizeof line);) {
        bool has_taken_it = !strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");
        if (has_taken_it || (!root[0] && !strcmp(mount.mnt_type, "cgroup2")))
            snprintf(root, PATH_MAX, "%s", mount.mnt_dir);
    }
}

int cgroup_open(const char *name, tly_error *error)
{
    char root[PATH_MAX], path[2 * PATH_MAX];
    find_hierarchy(root);
    if (!root[0]) {
        int code = FAIL(error, ENOENT, "no cgroup hierarchy is mounted");
        error_hint(error, "mount -t cgroup2 none /sys/fs/cgroup");
        return code;
    }
    const char *beneath = text_starts_with(name, root) ? name + strlen(root) : name;
    snprintf(path, sizeof path, "%s/%s", root, beneath + strspn(beneath, "/"));
    int fd = kernel_open(path, O_DIRECTORY);
    return fd >= 0 ? fd : FAIL_SYSTEM(error, fd, "cannot open the cgroup %s", path);
}
