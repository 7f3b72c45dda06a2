/* A call tree in which each function takes a known number of page faults, at one instruction.
 *
 *   faulting_tree [PAGES]   first `early` takes PAGES (1,000); then, in a thread named "<b>late",
 *                           `late` takes 3,000 through a recursion and a function whose name is
 *                           markup takes 500
 *   faulting_tree --forever repeats it all until it is killed */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) void fault(size_t pages)
{
    size_t page_size = getpagesize(), size = pages * page_size;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
#pragma GCC unroll 1
    for (size_t at = 0; at < size; at += page_size)
        ((volatile char *)memory)[at] = 1;
    munmap(memory, size);
}

SEPARATE static void early(size_t pages)
{
    fault(pages);
}

SEPARATE static void late(void)
{
    fault(3000);
}

/* The tests rename this one's symbol, since assemblers differ on what a name may hold. */
SEPARATE static void markup(void)
{
    fault(500);
}

SEPARATE static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        late();
    NO_TAIL_CALL();
}

SEPARATE static void *second_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "<b>late");
    descend(3);
    markup();
    return unused;
}

int main(int argc, char **argv)
{
    bool repeats = argc > 1 && !strcmp(argv[1], "--forever");
    do {
        early(argc > 1 && !repeats ? strtoul(argv[1], NULL, 10) : 1000);
        pthread_t thread;
        if (pthread_create(&thread, NULL, second_thread, NULL) || pthread_join(thread, NULL))
            return 1;
    } while (repeats);
    return 0;
}
