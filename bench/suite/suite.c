/* A suite of 50 benchmarks: ten kinds of work, each at five sizes. -DPLANTED=N gives benchmark N a
 * fifty-first round, in code of its own, so that the code after it moves as in a real change. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef PLANTED
#define PLANTED (-1)
#endif

enum {
    ROUNDS = 50,
    MOST = 1 << 16,
    TABLE = 1 << 13 /* small, so that the first round costs little more than the others */
};

#define KERNEL static inline __attribute__((always_inline)) uint64_t

static uint32_t numbers[MOST], next[MOST], scratch[MOST];
static double reals[MOST];
static char text[MOST];
static volatile uint64_t sink;
static uint64_t seed = 1;

static uint32_t draw(void)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(seed >> 33);
}

KERNEL hash(size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < 4 * size; i++)
        sum = (sum ^ (unsigned char)text[i]) * 0x100000001b3;
    return sum;
}

static int by_value(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

KERNEL sort(size_t size)
{
    for (size_t i = 0; i < size / 8; i++)
        scratch[i] = draw();
    qsort(scratch, size / 8, sizeof *scratch, by_value);
    return scratch[0];
}

KERNEL chase(size_t size)
{
    uint32_t at = draw() % TABLE;
    for (size_t i = 0; i < 4 * size; i++)
        at = next[at];
    return at;
}

KERNEL collatz(size_t size)
{
    uint64_t steps = 0;
    for (uint64_t n = 1; steps < 4 * size; steps++)
        n = n == 1 ? draw() | 1 : n % 2 ? 3 * n + 1 : n / 2;
    return steps + seed;
}

KERNEL norm(size_t size)
{
    double sum = 0;
    for (size_t i = 0; i < 2 * size; i++)
        sum += sqrt(reals[i]) / (1 + reals[i + 1]);
    return (uint64_t)sum;
}

KERNEL format(size_t size)
{
    char line[64];
    uint64_t length = 0;
    for (size_t i = 0; i < size / 32; i++)
        length += (uint64_t)snprintf(line, sizeof line, "%u: %.2f", numbers[i], reals[i]);
    return length;
}

KERNEL allocate(size_t size)
{
    static void *volatile blocks[64];
    for (size_t i = 0; i < size / 4; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = malloc(16 + numbers[i] % 500);
    }
    for (size_t i = 0; i < 64; i++) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    return size;
}

KERNEL search(size_t size)
{
    uint64_t found = 0;
    for (size_t i = 0; i < size / 4; i++) {
        size_t low = 0, high = TABLE;
        for (double wanted = draw() % TABLE; low < high;) {
            size_t middle = (low + high) / 2;
            if (reals[middle] < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        found += low;
    }
    return found;
}

KERNEL histogram(size_t size)
{
    for (size_t i = 0; i < 4 * size; i++)
        scratch[numbers[i] % TABLE]++;
    return scratch[0];
}

KERNEL words(size_t size)
{
    uint64_t count = 0;
    for (const char *at = text; at < text + 2 * size; at += strcspn(at, " ") + 1)
        count++;
    return count;
}

/* The barrier keeps the compiler from doing the same work only once. */
#define ROUND(kernel, step)                                                                        \
    do {                                                                                           \
        sink += kernel((size_t)2000 * ((step) + 1));                                               \
        __asm__ volatile("" ::: "memory");                                                         \
    } while (0)

#define DEFINE(kernel, kind, step)                                                                 \
    __attribute__((noinline)) static void bench_##kernel##_##step(void)                            \
    {                                                                                              \
        for (int round = 0; round < ROUNDS; round++)                                               \
            ROUND(kernel, step);                                                                   \
        if (PLANTED == 10 * (step) + (kind))                                                       \
            ROUND(kernel, step);                                                                   \
    }

#define CALL(kernel, kind, step)                                                                   \
    seed = 1;                                                                                      \
    puts("bench_" #kernel "_" #step);                                                              \
    bench_##kernel##_##step();

/* clang-format off */
#define KINDS(X, step)                                                                             \
    X(hash, 0, step) X(sort, 1, step) X(chase, 2, step) X(collatz, 3, step) X(norm, 4, step)       \
    X(format, 5, step) X(allocate, 6, step) X(search, 7, step) X(histogram, 8, step)               \
    X(words, 9, step)
#define ALL(X) KINDS(X, 0) KINDS(X, 1) KINDS(X, 2) KINDS(X, 3) KINDS(X, 4)
/* clang-format on */

ALL(DEFINE)

/* Prints the benchmarks' names, in the order of their numbers. */
int main(void)
{
    for (uint32_t i = 0; i < MOST - 1; i++) {
        numbers[i] = draw();
        next[i] = (i * 40501 + 12345) % TABLE;
        reals[i] = i;
        text[i] = (char)(draw() % 6 ? 'a' + draw() % 26 : ' ');
    }
    ALL(CALL)
    return 0;
}
