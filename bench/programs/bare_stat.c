/* The system calls that `stat` can't do without, as a floor for its cost: bare_stat PID counts that
 * process's threads, and bare_stat 0 counts `true`. It checks little and prints nothing. */
#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int last_fd;

/* Faults, switches and migrations. Their time enabled serves as task-clock. */
static int open_events(pid_t tid, int starts_at_exec)
{
    int leader = -1;
    for (int i = PERF_COUNT_SW_PAGE_FAULTS; i <= PERF_COUNT_SW_CPU_MIGRATIONS; i++) {
        struct perf_event_attr attr = {PERF_TYPE_SOFTWARE,
                                       sizeof attr,
                                       i,
                                       .disabled = leader < 0,
                                       .inherit = 1,
                                       .exclude_kernel = geteuid() != 0,
                                       .enable_on_exec = starts_at_exec};
        last_fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
        if (last_fd < 0)
            exit(1);
        leader = leader < 0 ? last_fd : leader;
    }
    return leader;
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
            ioctl(open_events((pid_t)strtol(thread->d_name, NULL, 10), 0), PERF_EVENT_IOC_ENABLE);
    closedir(threads);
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
    if (argv[1][0] == '0')
        open_events(child, 1);
    else
        attach(argv[1]);
    if (write(go[1], "", 1) != 1 || wait(&status) < 0)
        return 1;
    unsigned long long count;
    return status || read(last_fd, &count, sizeof count) < 0;
}
