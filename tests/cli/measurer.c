/* measurer [NAME=VALUE]... -- COMMAND...: calls tly_measure with those options, and prints each
 * result as JSON. It fails if the call changed anything that the whole process shares. */
#include <linux/perf_event.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tallyho/tools.h>
#include <unistd.h>

struct process_state {
    void (*handlers[NSIG])(int);
    int is_blocked[NSIG];
    struct rlimit files;
    int priority, personality, variables, free_descriptor;
};

static void read_state(struct process_state *state)
{
    memset(state, 0, sizeof *state);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->is_blocked[number] = sigismember(&mask, number);
    }
    getrlimit(RLIMIT_NOFILE, &state->files);
    state->priority = getpriority(PRIO_PROCESS, 0);
    state->personality = personality(0xffffffff);
    while (environ[state->variables])
        state->variables++;
    state->free_descriptor = dup(STDOUT_FILENO);
    close(state->free_descriptor);
}

/* Closes the perf events behind the library's back, and then answers the sender. */
static void close_events(int number, siginfo_t *sender, void *context)
{
    (void)context;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        if (!ioctl(fd, PERF_EVENT_IOC_ID, &(uint64_t){0}))
            close(fd);
    kill(sender->si_pid, number);
}

static tly_measure_options options = {.size = sizeof options};

static void *measure(void *command)
{
    tly_error error;
    tly_measurement *measurement = tly_measure(command, &options, &error);
    flockfile(stdout);
    const tly_result *result;
    for (size_t i = 0; (result = tly_measurement_result_at(measurement, i)); i++)
        printf("{\"event\": \"%s\", \"value\": %.17g, \"has_value\": %d, \"source\": \"%s\", "
               "\"pid\": %d, \"reason\": \"%s\", \"model\": \"%s\"}\n",
               result->count.event, isnan(result->value) ? 0 : result->value, !isnan(result->value),
               tly_source_name(result->count.source), result->pid, result->count.reason ?: "",
               result->model ?: "");
    printf("{\"status\": %d, \"error\": \"%s\"}\n", tly_measurement_exit_status(measurement),
           measurement ? "" : error.message);
    funlockfile(stdout);
    tly_measurement_close(measurement);
    return NULL;
}

int main(int argc, char **argv)
{
    static const char *functions[2], *start_at[2];
    pthread_t threads[8];
    int thread_count = 1, i = 1;
    for (; i < argc && strcmp(argv[i], "--") != 0; i++) {
        char *value = argv[i], *name = strsep(&value, "=");
        if (!strcmp(name, "events"))
            options.events = value;
        else if (!strcmp(name, "metrics"))
            options.metrics = value;
        else if (!strcmp(name, "exact"))
            options.is_exact = 1;
        else if (!strcmp(name, "model"))
            options.model = value;
        else if (!strcmp(name, "pin"))
            options.pin = value;
        else if (!strcmp(name, "split"))
            options.split = (tly_split)strtol(value, NULL, 10);
        else if (!strcmp(name, "function"))
            functions[0] = value, options.functions = functions;
        else if (!strcmp(name, "start-at"))
            start_at[0] = value, options.start_at = start_at;
        else if (!strcmp(name, "threads"))
            thread_count = sizeof threads / sizeof *threads;
        else if (!strcmp(name, "ignore-children"))
            signal(SIGCHLD, SIG_IGN);
        else if (!strcmp(name, "close-events"))
            sigaction(SIGUSR1,
                      &(struct sigaction){.sa_sigaction = close_events,
                                          .sa_flags = SA_SIGINFO | SA_RESTART},
                      NULL);
        else
            return 2;
    }
    struct process_state before, after;
    measure(NULL); /* the failure of a missing command comes first in the output */
    read_state(&before);
    for (int each = 1; each < thread_count; each++)
        if (pthread_create(&threads[each], NULL, measure, argv + i + 1))
            return 2;
    measure(argv + i + 1);
    for (int each = 1; each < thread_count; each++)
        pthread_join(threads[each], NULL);
    read_state(&after);
    bool has_children = waitpid(-1, NULL, WNOHANG | __WALL) >= 0;
    return memcmp(&before, &after, sizeof before) != 0 ? 3 : has_children ? 4 : 0;
}
