#include "target/cgroup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file/descriptor.h"
#include "os/perf/kernel.h"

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

static int open_cgroup(struct cgroup *cgroup, const char *root, tly_error *error)
{
    const char *name = cgroup->name;
    const char *beneath = text_starts_with(name, root) ? name + strlen(root) : name;
    char typed[2 * PATH_MAX], real[PATH_MAX];
    snprintf(typed, sizeof typed, "%s/%s", root, beneath + strspn(beneath, "/"));
    cgroup->fd = realpath(typed, real) ? kernel_open(real, O_DIRECTORY) : -errno;
    if (cgroup->fd >= 0)
        cgroup->fd = descriptor_claim(cgroup->fd);
    if (cgroup->fd < 0)
        return FAIL_SYSTEM(error, cgroup->fd, "cannot open the cgroup %s", typed);
    snprintf(typed, sizeof typed, "%s/", real);
    return (cgroup->path = strdup(typed)) ? 0 : FAIL_MEMORY(error);
}

int cgroups_open(cgroup_list *cgroups, const char *names, tly_error *error)
{
    char root[PATH_MAX];
    find_hierarchy(root);
    if (!root[0]) {
        int code = FAIL(error, ENOENT, "no cgroup hierarchy is mounted");
        error_hint(error, "mount -t cgroup2 none /sys/fs/cgroup");
        return code;
    }
    for (const char *name = names;; name++) {
        size_t length = strcspn(name, ",");
        if (!length)
            return FAIL(error, EINVAL, "a cgroup's name is empty; the root's is /");
        if (!ARRAY_PUSH(cgroups, (struct cgroup){strndup(name, length), .fd = -1}) ||
            !ARRAY_LAST(cgroups)->name)
            return FAIL_MEMORY(error);
        struct cgroup *added = ARRAY_LAST(cgroups);
        TRY(open_cgroup(added, root, error));
        for (const struct cgroup *other = cgroups->items; other < added; other++)
            if (text_starts_with(added->path, other->path) ||
                text_starts_with(other->path, added->path))
                return FAIL(error, EINVAL, "the cgroups %s and %s overlap", other->name,
                            added->name);
        name += length;
        if (!*name)
            return 0;
    }
}

void cgroups_close(cgroup_list *cgroups)
{
    ARRAY_EACH (cgroup, cgroups) {
        free(cgroup->name);
        free(cgroup->path);
        descriptor_close(&cgroup->fd);
    }
    array_free(cgroups);
}
