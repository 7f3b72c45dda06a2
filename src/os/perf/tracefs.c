#include "os/perf/tracefs.h"

#include "base/scope.h"
#include "os/perf/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

static int mount_detached(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static int check_readable(const char *folder)
{
    AUTO_CLOSE int fd = kernel_open(folder, O_DIRECTORY);
    return fd < 0 ? fd : 0;
}

int tracefs_open(struct tracefs *tracefs)
{
    *tracefs = (struct tracefs){"/sys/kernel/tracing/events", -1};
    int code = check_readable(tracefs->events);
    if (code != -ENOENT)
        return code ? -EACCES : 0;
    tracefs->mount = mount_detached();
    snprintf(tracefs->events, sizeof tracefs->events, "/proc/self/fd/%d/events", tracefs->mount);
    return check_readable(tracefs->events) ? -ENOENT : 0;
}

void tracefs_close(struct tracefs *tracefs)
{
    guard_close(&tracefs->mount);
}
