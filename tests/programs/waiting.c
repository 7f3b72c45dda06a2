/* Threads that wait in known ways.
 *
 *   stuck        one thread in each kind of wait, and one that runs
 *   idle N MS    N threads that each wake about every MS milliseconds
 *   phases       a long sleep, work, then short sleeps in two functions; prints their seconds
 *   crowded      three threads work on one CPU; prints the seconds that they ran and waited
 *
 * The first two print "ready", and end with their input. A wait that fails or ends early makes the
 * program exit with status 1. */
#include <alloca.h>
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static volatile uint64_t effect;
static int interval_ms;

static void fail(const char *what)
{
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    _exit(1);
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double now(void)
{
    return seconds_of(CLOCK_MONOTONIC);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 512 << 10);
    pthread_t thread;
    CHECK(!pthread_create(&thread, &small, function, argument));
    return thread;
}

static APART void work(double seconds)
{
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds;
         seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 100000; i++)
            effect++;
}

static int listen_on(const void *address, socklen_t size)
{
    int fd = socket(*(const sa_family_t *)address, SOCK_STREAM, 0);
    CHECK(!bind(fd, address, size) && !listen(fd, 1));
    return fd;
}

static APART void *take_lock(void *unused)
{
    CHECK(!pthread_mutex_lock(&ledger_lock) && !"locked");
    return unused;
}

static APART void *await_queue(void *unused)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&own);
    CHECK(!pthread_cond_wait(&queue_filled, &own) && !"woken");
    return unused;
}

static APART void *read_pipe(void *unused)
{
    int ends[2];
    CHECK(!pipe(ends) && read(ends[0], &(char){0}, 1) == 1);
    return unused;
}

static APART void *accept_client(void *unused)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(accept(listen_on(&address, sizeof address), NULL, NULL) >= 0);
    return unused;
}

static APART void *await_events(void *unused)
{
    struct sockaddr_un address = {AF_UNIX, "waiting.socket"};
    unlink(address.sun_path);
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, listen_on(&address, sizeof address), &event));
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
    return unused;
}

static APART void *await_reply(void *unused)
{
    struct sockaddr_un address = {AF_UNIX, "silent.socket"};
    unlink(address.sun_path);
    int server = listen_on(&address, sizeof address), client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(!connect(client, (void *)&address, sizeof address) && accept(server, NULL, NULL) >= 0);
    CHECK(recv(client, &(char){0}, 1, 0) == 1);
    return unused;
}

static APART void *lock_file(void *unused)
{
    CHECK(!flock(open("waiting.lock", O_RDONLY | O_CREAT, 0644), LOCK_EX));
    CHECK(!flock(open("waiting.lock", O_RDONLY), LOCK_EX) && !"locked");
    return unused;
}

static APART void *join_other(void *other)
{
    CHECK(!pthread_join(*(pthread_t *)other, NULL) && !"joined");
    return NULL;
}

static APART void leave_frames(int depth)
{
    volatile char *room = alloca(16 + effect % 2);
    if (depth)
        leave_frames(depth - 1);
    *room = 0;
}

/* Its frame can be left only by the frame pointer, and holds the records of earlier calls. */
static APART void pause_in_frame(size_t size)
{
    volatile char *room = alloca(size);
    CHECK(!poll(NULL, 0, -1));
    *room = 0;
}

static APART void descend(int depth)
{
    volatile char room[1024];
    room[0] = 0;
    if (depth) {
        descend(depth - 1);
    } else {
        leave_frames(40);
        pause_in_frame(600 + effect % 2);
    }
    effect += room[0];
}

static APART void *pause_deeply(void *unused)
{
    descend(100);
    effect++;
    return unused;
}

static APART void *keep_busy(void *unused)
{
    work(600);
    effect++;
    return unused;
}

static APART void *serve(void *number)
{
    struct epoll_event event;
    int set = (intptr_t)number % 2 ? epoll_create1(0) : -1;
    for (int wait_ms = 1 + (int)((intptr_t)number * 7919 % interval_ms);; wait_ms = interval_ms) {
        double began = now();
        CHECK(set >= 0 ? !epoll_wait(set, &event, 1, wait_ms) : !usleep(wait_ms * 1000));
        CHECK(now() - began > wait_ms / 1000.0 - 1e-4);
    }
    return NULL;
}

static APART double sleep_long(void)
{
    double began = now();
    CHECK(!usleep(400000));
    return now() - began;
}

static APART double sleep_briefly(void)
{
    double began = now();
    CHECK(!usleep(300));
    return now() - began;
}

static APART double poll_briefly(void)
{
    double began = now();
    CHECK(!poll(NULL, 0, 2));
    return now() - began;
}

static void run_phases(void)
{
    double began = now(), slept = sleep_long(), briefly = 0, polled = 0;
    work(0.2);
    for (int i = 0; i < 1500; i++) {
        briefly += sleep_briefly();
        polled += i % 5 ? 0 : poll_briefly();
    }
    printf("sleep_long %f\nsleep_briefly %f\npoll_briefly %f\nlifetime %f\n", slept, briefly,
           polled, now() - began);
}

static APART void *compete(void *lifetime)
{
    double began = now();
    work(0.2);
    *(double *)lifetime = now() - began;
    return NULL;
}

static void run_crowded(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    CHECK(!sched_setaffinity(0, sizeof one, &one));
    double lifetimes[3];
    pthread_t others[] = {start(compete, &lifetimes[0]), start(compete, &lifetimes[1])};
    compete(&lifetimes[2]);
    pthread_join(others[0], NULL);
    pthread_join(others[1], NULL);
    printf("running 0.6\nrunnable %f\n", lifetimes[0] + lifetimes[1] + lifetimes[2] - 0.6);
}

static void start_stuck_threads(void)
{
    static pthread_t locker;
    pthread_mutex_lock(&ledger_lock);
    locker = start(take_lock, NULL);
    void *(*const others[])(void *) = {await_queue,  await_queue, read_pipe,    accept_client,
                                       await_events, lock_file,   pause_deeply, join_other,
                                       await_reply,  keep_busy};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        start(others[i], &locker);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "phases") || !strcmp(mode, "crowded")) {
        (*mode == 'p' ? run_phases : run_crowded)();
        return 0;
    }
    if (argc > 3) {
        interval_ms = (int)strtol(argv[3], NULL, 10);
        for (intptr_t i = strtol(argv[2], NULL, 10); i > 0; i--)
            start(serve, (void *)i);
    } else {
        start_stuck_threads();
    }
    usleep(100000);
    puts("ready");
    fflush(stdout);
    CHECK(read(STDIN_FILENO, &(char){0}, 1) >= 0);
    _exit(0);
}
