#include "os/proc/tasks.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/proc/sysfs.h"

#include <ctype.h>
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

static int append_process(const char *name, void *context)
{
    return isdigit((unsigned char)*name) ? append_id(name, context) : 0;
}

int task_list_processes(id_list *processes)
{
    return sysfs_list(append_process, processes, "/proc");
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

static uint64_t tick_ns(void)
{
    return NS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

int task_read_stat(pid_t id, bool is_whole_process, uint64_t fields[STAT_FIELDS])
{
    char text[1024];
    TRY((int)(is_whole_process ? sysfs_read(text, sizeof text, "/proc/%d/stat", id)
                               : sysfs_read(text, sizeof text, "/proc/%d/task/%d/stat", id, id)));
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S"))
        return -EINVAL;
    at += strlen(") ");
    fields[STAT_STATE] = (uint8_t)*at++;
    for (int i = STAT_PARENT; i < STAT_FIELDS; i++) {
        bool is_time = (i >= STAT_USER_NS && i <= STAT_CHILDRENS_SYSTEM_NS) || i == STAT_STARTED_NS;
        fields[i] = strtoull(at, &at, 10) * (is_time ? tick_ns() : 1);
    }
    return 0;
}

void task_read_identity(pid_t pid, struct task_identity *identity)
{
    char text[16384], *end;
    uint64_t fields[STAT_FIELDS];
    if (sysfs_read(text, sizeof text, "/proc/%d/status", pid) <= 0)
        return;
    identity->owner = (uid_t)sysfs_field_number(text, "Uid", 10);
    for (const char *at = sysfs_field(text, "NSpid") ?: ""; *at && *at != '\n'; at = end) {
        long number = strtol(at, &end, 10);
        if (number <= 0)
            break;
        identity->inner_pid = (pid_t)number;
    }
    if (!task_read_stat(pid, false, fields))
        identity->started_ns =
            clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + fields[STAT_STARTED_NS];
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
static bool is_orphan(pid_t parent)
{
    return parent == 1 || (parent && parent != getppid() && getpgid(parent) != getpgrp());
}

static bool has_variable(pid_t pid, const char *wanted)
{
    AUTO_FCLOSE FILE *file = sysfs_open("/proc/%d/environ", pid);
    AUTO_FREE char *variable = NULL;
    for (size_t size = 0; file && getdelim(&variable, &size, '\0', file) > 0;)
        if (!strcmp(variable, wanted))
            return true;
    return false;
}

/* PIDs can wrap around more than once, so they only order what started in one clock tick. */
static int is_job(const char *name, void *context)
{
    const struct job_search *search = context;
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    if (pid <= 0 || pid == getpid())
        return false;
    bool is_later = search->command <= search->newest
                        ? pid > search->command && pid <= search->newest
                        : pid > search->command || pid <= search->newest;
    bool is_in_group = getpgid(pid) == getpgrp();
    /* Reading the files of every process would take longer than a short command does. */
    bool is_worth_reading =
        search->variable &&
        (is_later || clock_read_ns(CLOCK_BOOTTIME) - search->since_ns > NS_PER_SECOND);
    uint64_t fields[STAT_FIELDS];
    if ((!is_in_group && !is_worth_reading) || task_read_stat(pid, false, fields) ||
        fields[STAT_STARTED_NS] + (is_later ? tick_ns() : 0) <= search->since_ns ||
        !task_is_alive(pid))
        return false;
    return (is_in_group && is_orphan((pid_t)fields[STAT_PARENT])) ||
           (search->variable && has_variable(pid, search->variable));
}

bool task_is_any_job(struct job_search search)
{
    char load[128];
    const char *last =
        sysfs_read(load, sizeof load, "/proc/loadavg") > 0 ? strrchr(load, ' ') : NULL;
    search.newest = (pid_t)strtol(last ?: "", NULL, 10) ?: INT32_MAX; /* a sandbox may not tell */
    return sysfs_list(is_job, &search, "/proc") > 0;
}

/* The folder always belongs to the thread's user, and its files only while it is dumpable. */
bool task_is_dumpable(pid_t tid)
{
    struct stat folder, file;
    AUTO_CLOSE int fd = open(FORMATTED("/proc/%d", tid), O_PATH | O_CLOEXEC);
    return fstat(fd, &folder) || fstatat(fd, "stat", &file, 0) || folder.st_uid == file.st_uid;
}

void task_read_name(pid_t tid, char name[TASK_NAME_SIZE])
{
    char found[TASK_NAME_SIZE];
    ssize_t length = sysfs_read(found, sizeof found, "/proc/%d/comm", tid);
    if (length >= 0)
        memcpy(name, found, length + 1);
}
