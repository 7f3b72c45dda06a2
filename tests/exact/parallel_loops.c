/* OpenMP's barriers, dynamic schedules, locks and tasks. The argument is the number of rounds. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SIZE = 200000
};

static unsigned values[SIZE];

static long fibonacci(int n)
{
    long a, b;
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

int main(int argc, char **argv)
{
    unsigned long sum = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 20; round--;) {
#pragma omp parallel for
        for (int i = 0; i < SIZE; i++)
            values[i] = values[i] * 31 + i % (round + 3);
#pragma omp parallel for schedule(dynamic, 10000) reduction(+ : sum)
        for (int i = 0; i < SIZE; i++)
            sum += values[i] % 7;
#pragma omp parallel
#pragma omp critical
        values[0] += omp_get_thread_num() == 0;
    }
#pragma omp parallel
#pragma omp single
    sum += fibonacci(14);
    printf("%lu\n", sum);
}
