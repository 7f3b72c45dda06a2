#include "os/proc/task_signals.h"

#include "os/proc/sysfs.h"

#include <signal.h>

struct task_signals task_signals_read(pid_t tid)
{
    const uint64_t ignored_by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    char text[16384]; /* the list of groups comes first */
    if (sysfs_read(text, sizeof text, "/proc/%d/status", tid) < 0)
        return (struct task_signals){0};
    uint64_t handled = sysfs_field_number(text, "SigCgt", 16);
    return (struct task_signals){
        .pending = sysfs_field_number(text, "SigPnd", 16) | sysfs_field_number(text, "ShdPnd", 16),
        .handled = handled,
        .ignored = sysfs_field_number(text, "SigIgn", 16) | (ignored_by_default & ~handled),
    };
}
