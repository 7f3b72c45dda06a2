/* Measures a command's page faults through the library.
 *
 *   watcher count COMMAND...   prints their total, and the sum of its threads'
 *   watcher sample COMMAND...  prints the samples that came, and the overflows by the statistics
 *
 * The library's failure is printed, and the status is then 125. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <tallyho.h>
#include <unistd.h>

static void check(int code, const tly_error *error)
{
    if (code >= 0)
        return;
    fprintf(stderr, "tallyho: %s\n", error ? error->message : "out of memory");
    exit(125);
}

static void add_part(const tly_part *part, const tly_count *count, void *sum)
{
    (void)part;
    *(uint64_t *)sum += count->value;
}

static int count(char **command)
{
    tly_options options = {sizeof options, command, .split = TLY_SPLIT_THREAD};
    tly_session *session = tly_open("page-faults:u", &options);
    tly_start(session);
    int status = tly_wait(session);
    tly_count total;
    uint64_t sum = 0;
    tly_read_parts(session, add_part, &sum);
    int code = tly_read(session, &total, 1);
    check(code, tly_session_error(session));
    if (total.status == TLY_COUNTED)
        printf("%" PRIu64 " %" PRIu64 "\n", total.value, sum);
    tly_close(session);
    return status;
}

static void add_sample(const tly_sample *sample, void *sum)
{
    *(uint64_t *)sum += sample->period;
}

/* The command starts once `*lifeline` is shut for writing, and closes its end when it is over. */
static pid_t start_held(char **command, int *lifeline)
{
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? -1 : fork();
    check(child, &(tly_error){.message = "cannot start the command"});
    close(ends[!child]);
    *lifeline = ends[1];
    if (!child && !read(ends[0], &(char){0}, 1))
        _exit(execv(*command, command));
    return child;
}

static int sample(char **command)
{
    int lifeline;
    tly_sampler_options options = {sizeof options, .period = 1, .flags = TLY_SAMPLE_BLOCK,
                                   .pid = start_held(command, &lifeline)};
    tly_error error;
    tly_sampler *sampler;
    check(tly_sampler_open(&sampler, "page-faults:u", &options, &error), &error);
    check(tly_sampler_start(sampler, &error), &error);
    shutdown(lifeline, SHUT_WR);
    uint64_t seen = 0;
    struct pollfd waits[] = {{lifeline, POLLIN, 0}, {tly_sampler_fd(sampler), POLLIN, 0}};
    while (poll(waits, 2, -1) < 0 || !waits[0].revents)
        tly_sampler_drain(sampler, add_sample, &seen);
    check(tly_sampler_stop(sampler, &error), &error);
    tly_sampler_drain(sampler, add_sample, &seen);
    tly_sample_books stats;
    tly_sampler_books(sampler, &stats);
    check(tly_sampler_close(sampler), &(tly_error){.message = "a thread could not be sampled"});
    printf("%" PRIu64 " %" PRIu64 "\n", seen, stats.kept + stats.lost);
    return 0;
}

int main(int argc, char **argv)
{
    return argc < 3 ? 2 : (strcmp(argv[1], "count") ? sample : count)(argv + 2);
}
