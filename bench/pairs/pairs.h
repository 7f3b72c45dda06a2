/* Pairs of programs that do one job in two ways, for bench/simulation.py.
 * `PROGRAM` lists a file's pairs, and `PROGRAM NAME 0` or `PROGRAM NAME 1` runs one side. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pair {
    const char *name;
    void (*run)(bool second);
};

#define PAIR(name)                                                                                 \
    static void name(bool second);                                                                 \
    __attribute__((section("pairs"), used, aligned(16))) static const struct pair pair_##name = {  \
        #name, name};                                                                              \
    static void name(bool second)

/* The compiler must compute the value, and may assume nothing about it or about memory. */
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")
#define HIDE(variable) __asm__ volatile("" : "+r"(variable))
#define HIDE_REAL(variable) __asm__ volatile("" : "+x"(variable))
#define SEPARATE __attribute__((noinline))
#define REPEAT(count) for (long round_ = 0; round_ < (count); round_++)

enum {
    KB = 1 << 10,
    MB = 1 << 20
};

static inline uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32;
}

static inline void *filled(size_t size, int byte)
{
    void *memory = memset(aligned_alloc(64, size), byte, size);
    KEEP(memory);
    return memory;
}

static inline uint32_t *random_words(size_t count)
{
    uint32_t *words = malloc(count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = next_random();
    return words;
}

int main(int argc, char **argv)
{
    extern const struct pair __start_pairs[], __stop_pairs[];
    for (const struct pair *pair = __start_pairs; pair < __stop_pairs; pair++)
        if (argc < 3)
            puts(pair->name);
        else if (!strcmp(argv[1], pair->name))
            pair->run(*argv[2] == '1');
    return 0;
}
