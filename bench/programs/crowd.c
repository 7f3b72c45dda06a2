/* crowd THREADS SECONDS KIB: threads that start together and spin, each beneath that much stack. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_barrier_t start;
static size_t stack_size;

static void *spin(void *unused)
{
    char frame[stack_size];
    memset(frame, 1, stack_size);
    pthread_barrier_wait(&start);
    for (;;)
        __asm__ volatile("" : : "r"(frame) : "memory");
    return unused;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    unsigned threads = strtoul(words[1], NULL, 10);
    stack_size = 1 + 1024 * strtoul(words[3], NULL, 10);
    pthread_barrier_init(&start, NULL, threads + 1);
    for (unsigned i = 0; i < threads; i++)
        if (pthread_create(&(pthread_t){0}, NULL, spin, NULL))
            return 1;
    pthread_barrier_wait(&start);
    sleep(strtoul(words[2], NULL, 10));
    return 0;
}
