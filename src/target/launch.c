#include "target/launch.h"

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file/descriptor.h"
#include "os/process/limits.h"
#include "os/process/signals.h"
#include "target/interrupt.h"
#include "target/reaper.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* In shared memory: a message would wake us, and cost the child a context switch. */
struct launch_report {
    struct rusage before_exec;
    int failure;
    bool has_left; /* it gave up waiting, so its number may be another's by now */
};

typedef ARRAY(char *) variable_list;

static bool is_replaced(const char *variable, char *const *replacements)
{
    for (; *replacements; replacements++)
        if (!strncmp(variable, *replacements, strcspn(*replacements, "=") + 1))
            return true;
    return false;
}

/* Of two with one name, the one that getenv finds has the lower address, and stays first. */
static int by_name(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    return strncmp(a, b, strcspn(a, "=") + 1) ?: ORDER_OF((uintptr_t)a, (uintptr_t)b);
}

static bool build_environment(variable_list *variables, const struct launch_options *options)
{
    char *const *additions = options->set_variables;
    for (char **variable = environ; variable && *variable; variable++)
        if (!is_replaced(*variable, additions) && !ARRAY_PUSH(variables, *variable))
            return false;
    for (; *additions; additions++)
        if (!ARRAY_PUSH(variables, *additions))
            return false;
    if (options->sorts_variables)
        ARRAY_SORT(variables, by_name);
    return ARRAY_PUSH(variables, NULL);
}

static void close_if_due_at_exec(int fd, int channel, const char *program)
{
    const char *last_part = strrchr(program, '/');
    uint64_t named; /* as in /proc/self/fd/N */
    bool is_program = last_part && text_to_u64(last_part + 1, &named) && named == (uint64_t)fd;
    if (fd != channel && !is_program && fcntl(fd, F_GETFD) == FD_CLOEXEC)
        close(fd);
}

/* The wait may be long, so this does at once what exec will do. Otherwise the child would keep the
 * program's pipes and locks open, and run its signal handlers. */
static void let_go_of_program(int channel, const char *program)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    AUTO_CLOSEDIR DIR *open_ones = opendir("/proc/self/fd");
    uint64_t fd;
    for (const struct dirent *entry; open_ones && (entry = readdir(open_ones));)
        if (text_to_u64(entry->d_name, &fd) && (int)fd != dirfd(open_ones))
            close_if_due_at_exec((int)fd, channel, program);
    for (int each = open_ones ? 0 : MIN(getdtablesize(), 1 << 20); each--;)
        close_if_due_at_exec(each, channel, program);
}

/* Sends the parent 0 or a negative errno value. */
static void leave_program(int channel, struct reaper *reaper, const char *program)
{
    int code = reaper ? reaper_fork(reaper) : 0;
    let_go_of_program(channel, program);
    if (send(channel, &code, sizeof code, MSG_NOSIGNAL) != sizeof code || code < 0)
        _exit(EXIT_NOT_RUNNABLE);
}

static int await_leaving(struct launch *launch)
{
    if (launch->reaper)
        launch->reaper->pid = launch->pid;
    int code = -ECHILD;
    TEMP_FAILURE_RETRY(recv(launch->channel, &code, sizeof code, MSG_WAITALL));
    if (launch->reaper && !code)
        launch->pid = launch->reaper->command;
    return code;
}

static pid_t fork_child(const struct launch *launch, int theirs, const char *program,
                        bool is_embedded)
{
    if (!is_embedded)
        return fork();
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    pid_t pid = fork();
    if (!pid)
        leave_program(theirs, launch->reaper, program);
    return pid;
}

__attribute__((noreturn)) static void run_child(int channel, struct launch_report *report,
                                                char *const *argv, char *const *environment,
                                                const struct launch_options *options)
{
    limits_restore();
    interrupt_restore();
    int failure = options->prepare ? -options->prepare(options->context) : 0;
    for (int i = 0; options->streams && i <= STDERR_FILENO; i++)
        if (dup2(options->streams[i], i) < 0)
            failure = errno;
    char go;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1) {
        report->has_left = true;
        _exit(EXIT_NOT_RUNNABLE);
    }
    if (!failure) {
        getrusage(RUSAGE_SELF, &report->before_exec);
        execvpe(options->program ?: argv[0], argv, environment);
        failure = errno;
    }
    report->failure = failure;
    _exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

static void end_conversation(struct launch *launch)
{
    if (!launch->report)
        return;
    /* Another child of ours may hold a copy of our end, so closing it is not enough. */
    shutdown(descriptor_checked(launch->channel), SHUT_WR);
    descriptor_close(&launch->channel);
    munmap(TAKE(launch->report), sizeof(struct launch_report));
}

int launch_start(struct launch *launch, char *const *argv, const struct launch_options *options,
                 tly_error *error)
{
    *launch = (struct launch){.channel = -1};
    AUTO(array_free) variable_list variables = {0};
    if (options->set_variables && !build_environment(&variables, options))
        return FAIL_MEMORY(error);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return FAIL_SYSTEM(error, errno, "cannot start %s", argv[0]);
    AUTO_CLOSE int theirs = ends[1];
    AUTO(descriptor_close) int ours = descriptor_claim(ends[0]);
    if (ours < 0)
        return FAIL_SYSTEM(error, ours, "cannot start %s", argv[0]);
    if (options->is_embedded && reaper_is_needed() && !(launch->reaper = reaper_new()))
        return FAIL_MEMORY(error);
    struct launch_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return FAIL_SYSTEM(error, errno, "cannot start %s", argv[0]);
    launch->report = report;
    launch->channel = TAKE_FD(ours);

    pid_t pid = fork_child(launch, theirs, argv[0], options->is_embedded);
    if (!pid) {
        descriptor_close(&launch->channel);
        run_child(theirs, report, argv, variables.items ?: environ, options);
    }
    if (pid < 0) {
        int code = FAIL_SYSTEM(error, errno, "cannot start %s", argv[0]);
        end_conversation(launch);
        return code;
    }
    launch->pid = pid;
    guard_close(&theirs);
    int code = options->is_embedded ? await_leaving(launch) : 0;
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot start %s", argv[0]) : 0;
}

int launch_release(struct launch *launch, const char *name, tly_error *error)
{
    if (!descriptor_is_ours(launch->channel))
        return descriptor_explain(-EBADF, error);
    char go = 1;
    /* If the child has been killed, both calls fail, and its status tells the rest. */
    TEMP_FAILURE_RETRY(send(launch->channel, &go, 1, MSG_NOSIGNAL));
    TEMP_FAILURE_RETRY(recv(launch->channel, &go, 1, 0));
    launch->before_exec = launch->report->before_exec;
    launch->exec_failure = launch->report->failure;
    end_conversation(launch);
    return launch->exec_failure ? FAIL_SYSTEM(error, launch->exec_failure, "cannot run %s", name)
                                : 0;
}

void launch_reap(struct launch *launch)
{
    /* With our end lost, a copy of it elsewhere could keep the child waiting. */
    if (launch->report && launch->pid && !descriptor_is_ours(launch->channel) &&
        !launch->report->has_left)
        kill(launch->pid, SIGKILL);
    end_conversation(launch);
    if (launch->reaper && launch->pid && !EXCHANGE(launch->is_reaped, true)) {
        launch->is_lost = !reaper_wait(launch->reaper);
        launch->wait_status = launch->reaper->wait_status;
        launch->usage = launch->reaper->usage;
    }
    while (launch->pid && !launch->is_reaped) {
        pid_t reaped =
            TEMP_FAILURE_RETRY(wait4(launch->pid, &launch->wait_status, 0, &launch->usage));
        launch->is_reaped = reaped < 0 || !WIFSTOPPED(launch->wait_status);
        launch->is_lost = reaped < 0;
    }
}

void launch_close(struct launch *launch)
{
    reaper_free(TAKE(launch->reaper));
}

int launch_exit_status(const struct launch *launch)
{
    if (launch->exec_failure)
        return launch->exec_failure == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    return WIFSIGNALED(launch->wait_status) ? 128 + WTERMSIG(launch->wait_status)
                                            : WEXITSTATUS(launch->wait_status);
}

int launch_run_in_shell(const char *command, tly_error *error)
{
    if (!command)
        return 0;
    char *argv[] = {"/bin/sh", "-c", (char *)command, NULL};
    struct launch launch;
    TRY(launch_start(&launch, argv, &(struct launch_options){0}, error));
    int code = launch_release(&launch, argv[0], error);
    launch_reap(&launch);
    TRY(code);
    int status = launch_exit_status(&launch);
    return status ? FAIL(error, ECANCELED, "'%s' exited with status %d", command, status) : 0;
}

bool launch_find_program(const char *name, char path[PATH_MAX])
{
    const char *folders = strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";
    for (const char *end; *name; folders = end + 1) {
        end = strchrnul(folders, ':');
        int length = snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - folders), folders,
                              end > folders ? "/" : "", name);
        struct stat status;
        if (length < PATH_MAX && !stat(path, &status) && S_ISREG(status.st_mode) &&
            !access(path, X_OK))
            return true;
        if (!*end)
            break;
    }
    return false;
}
