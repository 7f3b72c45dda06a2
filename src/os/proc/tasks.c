#include "os/proc/tasks.h"

#include "base/scope.h"
#include "os/proc/sysfs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static int append_id(const char *name, void *context)
{
    id_list *ids = context;
    return ARRAY_PUSH(ids, (pid_t)strtol(name, NULL, 10)) ? 0 : -ENOMEM;
}

int task_list_threads(pid_t pid, id_list *threads)
{
    return sysfs_list(append_id, threads, "/proc/%d/task", pid);
}

int task_list_children(pid_t pid, pid_t tid, id_list *children)
{
    AUTO_FCLOSE FILE *file = sysfs_open("/proc/%d/task/%d/children", pid, tid);
    if (!file)
        return -errno;
    for (char word[16]; fscanf(file, "%15s", word) == 1;)
        TRY(append_id(word, children));
    return 0;
}

int task_read_status(pid_t tid, struct task_status *status)
{
    char text[16384]; /* the lists of groups and CPUs come before the switches */
    TRY((int)sysfs_read(text, sizeof text, "/proc/%d/status", tid));
    const uint64_t ignored_by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    uint64_t handled = sysfs_field_number(text, "SigCgt", 16);
    *status = (struct task_status){
        .pid = (pid_t)sysfs_field_number(text, "Tgid", 10),
        .parent = (pid_t)sysfs_field_number(text, "PPid", 10),
        .tracer = (pid_t)sysfs_field_number(text, "TracerPid", 10),
        .is_dead = strspn(sysfs_field(text, "State") ?: "X", "ZX") > 0,
        .context_switches = sysfs_field_number(text, "voluntary_ctxt_switches", 10) +
                            sysfs_field_number(text, "nonvoluntary_ctxt_switches", 10),
        .signals = {sysfs_field_number(text, "SigPnd", 16) | sysfs_field_number(text, "ShdPnd", 16),
                    handled,
                    sysfs_field_number(text, "SigIgn", 16) | (ignored_by_default & ~handled)},
    };
    return 0;
}

struct task_signals task_signals_read(pid_t tid)
{
    struct task_status status;
    return task_read_status(tid, &status) ? (struct task_signals){0} : status.signals;
}

bool task_is_alive(pid_t tid)
{
    struct task_status status;
    int code = task_read_status(tid, &status);
    /* hidepid hides another user's tasks. */
    return code ? kill(tid, 0) && errno == EPERM : !status.is_dead;
}

/* An orphan goes to init, or to a subreaper, which is seldom in its group. A shell with job control
 * isn't in it either, but is our parent too. */
static bool is_our_orphan(pid_t pid)
{
    struct task_status status;
    if (getpgid(pid) != getpgrp() || task_read_status(pid, &status) || status.is_dead ||
        !status.parent)
        return false;
    return status.parent == 1 ||
           (status.parent != getppid() && getpgid(status.parent) != getpgrp());
}

static bool has_variable(pid_t pid, const char *wanted)
{
    FILE *file = sysfs_open("/proc/%d/environ", pid);
    if (!file)
        return false;
    AUTO_FREE char *variable = NULL;
    bool is_found = false;
    for (size_t size = 0; !is_found && getdelim(&variable, &size, '\0', file) > 0;)
        is_found = !strcmp(variable, wanted);
    (void)fclose(file);
    return is_found;
}

struct job_search {
    pid_t since, newest;
    const char *variable;
};

static int is_job(const char *name, void *context)
{
    const struct job_search *search = context;
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    /* The numbers start again from the bottom when they run out. */
    bool is_newer = search->since <= search->newest
                        ? pid > search->since && pid <= search->newest
                        : pid > search->since || (pid && pid <= search->newest);
    return is_newer && pid != getpid() &&
           (is_our_orphan(pid) || (search->variable && has_variable(pid, search->variable)));
}

bool task_is_any_job_since(pid_t pid, const char *variable)
{
    char load[128];
    const char *last =
        sysfs_read(load, sizeof load, "/proc/loadavg") > 0 ? strrchr(load, ' ') : NULL;
    pid_t newest = last ? (pid_t)strtol(last, NULL, 10) : 0;
    /* A sandbox may not tell. */
    return sysfs_list(is_job, &(struct job_search){pid, newest ?: INT32_MAX, variable}, "/proc") >
           0;
}

/* The folder always belongs to the thread's user, and its files only while it is dumpable. */
bool task_is_dumpable(pid_t tid)
{
    char path[32];
    struct stat folder, file;
    snprintf(path, sizeof path, "/proc/%d", tid);
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    return fstat(fd, &folder) || fstatat(fd, "stat", &file, 0) || folder.st_uid == file.st_uid;
}

void task_read_name(pid_t tid, char name[TASK_NAME_SIZE])
{
    char found[TASK_NAME_SIZE];
    ssize_t length = sysfs_read(found, sizeof found, "/proc/%d/comm", tid);
    if (length >= 0)
        memcpy(name, found, length + 1);
}
