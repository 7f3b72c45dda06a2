/* Hard work for a tool that follows tasks. Each task calls tick() once, which takes one page fault.
 *
 *   storm threads N    N threads, all alive at once
 *   storm children N   N children, a few at a time
 *   storm execs N      N programs in one process; every other exec is from a second thread
 *   storm steady N     N threads that sleep, and a trickle of threads, children and execs, until
 *                      input ends; prints a line when it is ready */
#include "support/small_thread.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <tallyho.h>
#include <unistd.h>

enum {
    BUSY_AT_ONCE = 8,
    TRICKLE_PAUSE_MS = 10
};

static char *program;
static sem_t ticked;

__attribute__((noinline)) void tick(volatile char *page);
void tick(volatile char *page)
{
    *page = 1;
}

static void *work(void *unused)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        _exit(EXIT_NO_ROOM);
    tly_region_begin("tick");
    tick(page);
    tly_region_end("tick");
    munmap(page, 1);
    return unused;
}

static void *work_and_stay(void *unused)
{
    work(unused);
    sem_post(&ticked);
    pause();
    return unused;
}

static void threads(long count)
{
    for (long i = 0; i < count + BUSY_AT_ONCE; i++) {
        if (i >= BUSY_AT_ONCE)
            TEMP_FAILURE_RETRY(sem_wait(&ticked));
        if (i < count)
            start(work_and_stay, NULL);
    }
}

static void *exec_again(void *count)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", (long)count);
    execlp(program, program, "execs", text, NULL);
    _exit(EXIT_NO_ROOM);
}

static void execs(long count)
{
    work(NULL);
    if (count > 1 && count % 2)
        exec_again((void *)(count - 1));
    if (count > 1)
        pthread_join(start(exec_again, (void *)(count - 1)), NULL);
}

static void start_child(long programs)
{
    pid_t child = fork();
    if (child < 0)
        _exit(EXIT_NO_ROOM);
    if (child)
        return;
    execs(programs);
    _exit(0);
}

static void reap_child(void)
{
    int status;
    if (TEMP_FAILURE_RETRY(wait(&status)) < 0 || status)
        _exit(EXIT_NO_ROOM);
}

static void children(long count)
{
    for (long i = 0; i < count + BUSY_AT_ONCE; i++) {
        if (i >= BUSY_AT_ONCE)
            reap_child();
        if (i < count)
            start_child(1);
    }
}

static void steady(long sleepers)
{
    threads(sleepers);
    puts("ready");
    fflush(stdout);
    long round = 0;
    do {
        pthread_join(start(work, NULL), NULL);
        start_child(++round % 8 ? 1 : 2);
        reap_child();
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, TRICKLE_PAUSE_MS) <= 0);
}

static void run(const char *mode, long count)
{
    if (!strcmp(mode, "threads"))
        threads(count);
    else if (!strcmp(mode, "children"))
        children(count);
    else if (!strcmp(mode, "execs"))
        execs(count);
    else
        steady(count);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    program = argv[0];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sem_init(&ticked, 0, 0);
    run(argv[1], strtol(argv[2], NULL, 10));
    return 0;
}
