/* Marks regions in four threads. It needs no set-up code: the command chooses the events.
 *
 *     cc regions_in_threads.c -pthread $(pkg-config --cflags --libs tallyho)
 *     tallyho stat -e task-clock,page-faults --per-thread -- ./a.out */
#include <pthread.h>
#include <stdlib.h>
#include <tallyho.h>

enum {
    THREADS = 4,
    LENGTH = 100000
};

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void *work(void *memory)
{
    int *numbers = memory;
    tly_region_begin("work");

    tly_region_begin("fill");
    for (unsigned i = 0; i < LENGTH; i++)
        numbers[i] = (int)(i * 2654435761U % LENGTH);
    tly_region_end("fill");

    tly_region_begin("sort");
    qsort(numbers, LENGTH, sizeof *numbers, compare);
    tly_region_end("sort");

    tly_region_end("work");
    return NULL;
}

int main(void)
{
    static int numbers[THREADS][LENGTH];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, numbers[i]))
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
