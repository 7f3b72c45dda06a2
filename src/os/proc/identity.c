#include "os/proc/identity.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/proc/sysfs.h"

#include <string.h>

enum {
    START_FIELD = 22, /* in /proc/PID/stat */
    NAME_FIELD = 2
};

void task_read_identity(pid_t pid, struct task_identity *identity)
{
    char text[16384];
    if (sysfs_read(text, sizeof text, "/proc/%d/status", pid) <= 0)
        return;
    identity->owner = (uid_t)sysfs_field_number(text, "Uid", 10);
    char *end;
    for (const char *at = sysfs_field(text, "NSpid") ?: ""; *at && *at != '\n'; at = end) {
        long number = strtol(at, &end, 10);
        if (number <= 0)
            break;
        identity->inner_pid = (pid_t)number;
    }
    const char *field =
        sysfs_read(text, sizeof text, "/proc/%d/stat", pid) > 0 ? strrchr(text, ')') : NULL;
    for (int i = NAME_FIELD; field && i < START_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (field)
        identity->started_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) +
                               strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}
