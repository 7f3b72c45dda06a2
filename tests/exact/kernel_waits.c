/* Waits whose end the kernel decides: by a timer, by a socket's timeout, or on a file that has
 * lost its descriptor. */
#include "cases.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>

enum {
    MS = 1000000,
    CLOSE_RANGE = 436,
    UNSUPPORTED = 77
};

static int ends[2];
static char large[1 << 20];

static long now(clockid_t clock)
{
    struct timespec time;
    assert(!clock_gettime(clock, &time));
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static struct itimerspec once_after(clockid_t clock, long length)
{
    long then = now(clock) + length;
    return (struct itimerspec){.it_value = {then / MS / 1000, then % (1000 * MS)}};
}

/* Returns once the thread has had time to block. */
static pthread_t start(void *body(void *), long fd)
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, body, (void *)fd));
    usleep(20000);
    return thread;
}

static long result_of(pthread_t thread)
{
    void *result;
    assert(!pthread_join(thread, &result));
    return (long)result;
}

static void *read_byte(void *fd)
{
    char byte = 0;
    return (void *)(read((int)(long)fd, &byte, 1) < 0 ? -1L : byte);
}

static void *await_event(void *fd)
{
    return (void *)(long)epoll_wait((int)(long)fd, &(struct epoll_event){0}, 1, -1);
}

static void *write_much(void *fd)
{
    return (void *)write((int)(long)fd, large, sizeof large);
}

static void closes_under_a_reader(void)
{
    for (int replaces = 0; replaces < 2; replaces++) {
        int next[2];
        assert(!pipe(ends) && !pipe(next) && write(next[1], "n", 1) == 1);
        pthread_t reader = start(read_byte, ends[0]);
        assert(replaces ? dup2(next[0], ends[0]) == ends[0]
                        : !close(ends[0]) && dup(next[0]) == ends[0]);
        assert(write(ends[1], "o", 1) == 1 && result_of(reader) == 'o');
    }
}

static void shuts_down_and_closes(void)
{
    assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    pthread_t reader = start(read_byte, ends[0]);
    assert(!shutdown(ends[0], SHUT_RDWR) && !close(ends[0]) && result_of(reader) == 0);
}

static void closes_under_a_poller(void)
{
    int events = epoll_create1(0);
    assert(!pipe(ends));
    assert(!epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN}));
    pthread_t poller = start(await_event, events);
    assert(!close(events) && write(ends[1], "x", 1) == 1 && result_of(poller) == 1);
}

static void closes_the_rest_under_a_writer(void)
{
    assert(!pipe(ends));
    pthread_t writer = start(write_much, ends[1]);
    if (syscall(CLOSE_RANGE, ends[1] + 1, ~0U, 0))
        exit(UNSUPPORTED);
    int last = 0;
    while (last < 600)
        assert((last = dup(ends[0])) > 0);
    for (size_t left = sizeof large; left;)
        left -= read(ends[0], large, left);
    assert(result_of(writer) == sizeof large);
    while (last > ends[1])
        assert(!close(last--));
}

static void gives_up_descriptors_under_a_reader(void)
{
    assert(!pipe(ends));
    pthread_t reader = start(read_byte, ends[0]);
    assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}));
    assert(write(ends[1], "x", 1) == 1 && result_of(reader) == 'x');
}

static void times_out_on_a_socket(void)
{
    const struct timeval timeout = {0, 30000};
    assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    assert(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    assert(!setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    while (send(ends[0], large, sizeof large, MSG_DONTWAIT) > 0)
        continue;
    for (int writes = 0; writes < 2; writes++) {
        long began = now(CLOCK_MONOTONIC);
        assert((writes ? write(ends[0], large, 1) : read(ends[0], large, 1)) < 0);
        assert(errno == EAGAIN && now(CLOCK_MONOTONIC) - began >= 20 * MS);
    }
}

static void sets_timers_for_a_moment(void)
{
    for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_MONOTONIC; clock++) {
        struct itimerspec times = once_after(clock, 100000L * MS);
        int fd = timerfd_create(clock, 0);
        assert(!timerfd_settime(fd, TFD_TIMER_ABSTIME, &times, NULL));
        assert(!timerfd_gettime(fd, &times));
        assert(times.it_value.tv_sec > 50 && times.it_value.tv_sec <= 100);
    }
    timer_t timer;
    struct itimerspec times = once_after(CLOCK_PROCESS_CPUTIME_ID, 100000L * MS);
    assert(!timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer));
    assert(!timer_settime(timer, TIMER_ABSTIME, &times, NULL) && !timer_gettime(timer, &times));
    assert(times.it_value.tv_sec > 50 && times.it_value.tv_sec <= 100);
}

MAIN(CASE(closes_under_a_reader), CASE(shuts_down_and_closes), CASE(closes_under_a_poller),
     CASE(closes_the_rest_under_a_writer), CASE(gives_up_descriptors_under_a_reader),
     CASE(times_out_on_a_socket), CASE(sets_timers_for_a_moment))
