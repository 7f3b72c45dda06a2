/* sum FILE [threads | openmp]: works in proportion to the number in the file. The programs beside
 * it do the same in other languages. The threads are as many as the CPUs. */
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long turns;
static _Atomic unsigned long total;

__attribute__((noinline)) static void *work(void *result)
{
    unsigned long sum = 0;
    for (long i = 0; i < turns; i++)
        sum = sum * 31 + (i ^ sum >> 7);
    total += sum;
    return result;
}

static void work_in_threads(void)
{
    pthread_t threads[256];
    long count = sysconf(_SC_NPROCESSORS_ONLN) % 256;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    while (count--)
        pthread_join(threads[count], NULL);
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file || fscanf(file, "%ld", &turns) != 1)
        return 1;
    turns *= getenv("SUM_TWICE") ? 2 : 1;
    if (argc == 2) {
        work(NULL);
    } else if (!strcmp(argv[2], "threads")) {
        work_in_threads();
    } else {
#pragma omp parallel
        work(NULL);
    }
    printf("%lu\n", total);
}
