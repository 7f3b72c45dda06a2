/* Threads that do known amounts of work.
 *
 *   workers touch PAGES...  one thread for each number touches that many pages
 *   workers later PAGES...  the same after a line of input; the last thread lives until input ends
 *   workers idle N          N threads sleep until input ends
 *   workers breed N         threads keep starting, up to N, until a line of input; then each
 *                           writes once to the address that was printed first, and N is printed */
#include "support/small_thread.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static sem_t released, done;
static volatile long watched;

static void say(long number)
{
    printf("%ld\n", number);
    fflush(stdout);
}

static void await_input(int last)
{
    for (int got; (got = getchar()) != EOF && got != last;)
        continue;
}

static void *touch(void *count)
{
    prctl(PR_SET_NAME, count);
    size_t size = strtoul(count, NULL, 10) * getpagesize();
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += getpagesize())
        ((volatile char *)pages)[at] = 1;
    return NULL;
}

static void *write_when_released(void *unused)
{
    sem_wait(&released);
    watched = 1;
    sem_post(&done);
    return unused;
}

static void *touch_and_stay(void *count)
{
    touch(count);
    sem_post(&done);
    return write_when_released(NULL);
}

static void *breed(void *limit)
{
    long count = 0, most = strtol(limit, NULL, 10);
    for (; count < most && !poll(&(struct pollfd){0, POLLIN, 0}, 1, 0); count++) {
        start(write_when_released, NULL);
        if (count == 50)
            say((long)&watched);
        usleep(100);
    }
    await_input('\n');
    for (long i = 0; i < count; i++)
        sem_post(&released);
    for (long i = 0; i < count; i++)
        sem_wait(&done);
    say(count);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sem_init(&released, 0, 0);
    sem_init(&done, 0, 0);
    if (!strcmp(argv[1], "touch")) {
        for (int i = 2; i < argc; i++)
            pthread_join(start(touch, argv[i]), NULL);
        return 0;
    }
    if (!strcmp(argv[1], "later")) {
        say(0);
        await_input('\n');
        for (int i = 2; i < argc - 1; i++)
            pthread_join(start(touch, argv[i]), NULL);
        start(touch_and_stay, argv[argc - 1]);
        sem_wait(&done);
        say(0);
    } else if (!strcmp(argv[1], "breed")) {
        pthread_join(start(breed, argv[2]), NULL);
    } else {
        for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
            start(write_when_released, NULL);
        say(0);
    }
    await_input(EOF);
    return 0;
}
