/* The program that examples measure. It has the functions, variables and regions that they name. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tallyho.h>

#ifndef ROUNDS
#define ROUNDS 1
#endif

#define FUNCTION __attribute__((noinline)) static

static volatile int done;
static volatile unsigned long sum;
static long scale = 1;

static inline __attribute__((always_inline)) void spin(long iterations)
{
    for (long i = 0; i < iterations; i++)
        sum = sum * 31 + 7;
}

FUNCTION void parse_header(void)
{
    spin(2000000 * scale);
}

FUNCTION void deflate(void)
{
    spin(3000000 * scale);
}

FUNCTION void solve(void)
{
    tly_region_begin("solve");
    parse_header();
    deflate();
    tly_region_end("solve");
}

FUNCTION void allocate(long count)
{
    for (long i = 0; i < count; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int round = 0; round < ROUNDS; round++)
        solve();
    return unused;
}

/* With "at-length" it has a thread, and each function is sure to be sampled. Without, it is brief
 * and its exact counts repeat. */
int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "at-length")) {
        scale = 20;
        allocate(30000000);
        pthread_t worker;
        return pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL);
    }
    allocate(300);
    work(NULL);
    done = 1;
    return 0;
}
