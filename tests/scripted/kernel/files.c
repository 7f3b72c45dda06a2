#include "scripted/kernel/script.h"

#include "base/scope.h"
#include "base/text.h"
#include "support/test.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static char own_root[PATH_MAX / 2];

int script_reset(void **state)
{
    (void)state;
    ARRAY_EACH (event, &script.events)
        free(*event);
    array_free(&script.events);
    script = (struct script){0};
    static int machines;
    snprintf(own_root, sizeof own_root, "%s%d", test_scratch("machine"), machines++);
    script_cpus("0-1\n");
    script_file("/proc/sys/kernel/perf_event_paranoid", "2\n");
    script_file("/proc/sys/kernel/perf_event_mlock_kb", "516\n");
    script_file("/proc/self/uid_map", "0 0 4294967295\n");
    return 0;
}

void script_cpus(const char *list)
{
    script_file("/sys/devices/system/cpu/online", list);
    script_file("/sys/devices/system/cpu/present", list);
}

void script_file(const char *path, const char *text)
{
    char full[PATH_MAX];
    snprintf(full, sizeof full, "%s%s", own_root, path);
    for (char *slash = full; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(full, 0700);
    }
    AUTO_FCLOSE FILE *file = fopen(full, "we");
    assert_true(file && fputs(text, file) >= 0);
}

void script_pmu_file(const char *pmu, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/%s", pmu, name);
    script_file(path, text);
}

void script_unprivileged(int paranoid)
{
    script.is_unprivileged = true;
    script_file("/proc/thread-self/status", "CapEff:\t0\n");
    script_file("/proc/sys/kernel/perf_event_paranoid", text_real(paranoid).text);
}

void script_core_pmu(const char *name, int type, const char *cpus)
{
    script_pmu_file(name, "type", text_real(type).text);
    script_pmu_file(name, "format/event", "config:0-7\n");
    script_pmu_file(name, "format/umask", "config:8-15\n");
    if (cpus)
        script_pmu_file(name, "cpus", cpus);
}

static int open_under(const char *root, const char *path, int flags)
{
    char full[PATH_MAX];
    snprintf(full, sizeof full, "%s%s", root, path);
    int fd = open(full, flags | O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int kernel_open(const char *path, int flags)
{
    bool is_scripted = text_starts_with(path, "/sys/") || text_starts_with(path, "/proc/sys/") ||
                       !strcmp(path, "/proc/cpuinfo");
    if (!is_scripted) {
        int overridden =
            own_root[0] && !(flags & O_DIRECTORY) ? open_under(own_root, path, flags) : -ENOENT;
        return overridden >= 0 ? overridden : open_under("", path, flags);
    }
    /* A folder is listed from the tree that the test chose, and a file may be overridden. */
    int fd = script.root && flags & O_DIRECTORY ? -ENOENT : open_under(own_root, path, flags);
    return fd == -ENOENT && script.root ? open_under(script.root, path, flags) : fd;
}
