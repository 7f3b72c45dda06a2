/* Programs for tests/cli/test_exact.py. Each file has cases, chosen by the first argument. A case
 * checks what it sees, and so must also pass natively. */
#pragma once

#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

struct test_case {
    const char *name;
    void (*run)(void);
};

static char **arguments;

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct test_case cases[] = {__VA_ARGS__};                                     \
        arguments = argv;                                                                          \
        for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)                      \
            if (!strcmp(cases[i].name, argv[1]))                                                   \
                return cases[i].run(), 0;                                                          \
        return 2;                                                                                  \
    }

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    assert(!sigaction(number, &action, NULL));
}

static inline greg_t *registers_of(void *context)
{
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}

static inline uint8_t *map_pages(size_t count, int protection)
{
    uint8_t *pages = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED);
    return pages;
}
