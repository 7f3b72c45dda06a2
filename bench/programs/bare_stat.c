/* The system calls that `stat` can't do without, as a floor for its cost: bare_stat PID counts that
 * process's threads while `true` runs, and bare_stat 0 counts `true`. A thread takes one group of
 * events, which is opened, enabled and read once. It checks little and prints nothing. */
#include <dirent.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EVENTS = 3, /* faults, switches and migrations; their time enabled serves as task-clock */
    MOST_THREADS = 10000
};

static int leaders[MOST_THREADS], leader_count;
static bool is_root;

static void open_group(pid_t tid, bool starts_at_exec)
{
    int leader = -1;
    for (int i = 0; i < EVENTS; i++) {
        struct perf_event_attr attr = {PERF_TYPE_SOFTWARE,
                                       sizeof attr,
                                       PERF_COUNT_SW_PAGE_FAULTS + i,
                                       .read_format =
                                           PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED,
                                       .disabled = leader < 0,
                                       .inherit = 1,
                                       .exclude_kernel = !is_root,
                                       .enable_on_exec = starts_at_exec};
        int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 || leader_count == MOST_THREADS)
            exit(1);
        leader = leader < 0 ? fd : leader;
    }
    leaders[leader_count++] = leader;
}

static void attach(const char *pid)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        exit(1);
    for (const struct dirent *thread; (thread = readdir(threads));)
        if (thread->d_name[0] != '.')
            open_group((pid_t)strtol(thread->d_name, NULL, 10), false);
    closedir(threads);
    for (int i = 0; i < leader_count; i++)
        ioctl(leaders[i], PERF_EVENT_IOC_ENABLE);
}

int main(int argc, char **argv)
{
    int go[2], status = 0;
    if (argc != 2 || pipe(go))
        return 2;
    pid_t child = fork();
    if (!child) {
        close(go[1]);
        if (read(go[0], &status, 1) == 1)
            execlp("true", "true", NULL);
        _exit(1);
    }
    is_root = !geteuid();
    if (argv[1][0] == '0')
        open_group(child, true);
    else
        attach(argv[1]);
    if (write(go[1], "", 1) != 1 || wait(&status) < 0 || status)
        return 1;
    uint64_t values[2 + EVENTS];
    for (int i = 0; i < leader_count; i++)
        if (read(leaders[i], values, sizeof values) != sizeof values)
            return 1;
    return 0;
}
