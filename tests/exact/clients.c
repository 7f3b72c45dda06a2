/* Valgrind's client requests, and functions to toggle. The argument names what to do. */
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define FUNCTION __attribute__((noipa))
#define REQUEST(tool, number, argument)                                                            \
    VALGRIND_DO_CLIENT_REQUEST_STMT(VG_USERREQ_TOOL_BASE('C', tool) + (number), argument, 0, 0, 0, \
                                    0)

static volatile int sink;
static jmp_buf escape;
static atomic_int phase;
static char memory[1 << 20];

FUNCTION void work(int turns)
{
    for (int i = 0; i < turns; i++)
        sink++; /* the hot line */
}

FUNCTION void inner(void)
{
    work(1000);
    sink++;
}

FUNCTION void outer(void)
{
    work(100);
    inner();
    work(10);
    sink++;
}

FUNCTION void recurse(int depth)
{
    work(10);
    if (depth)
        recurse(depth - 1);
    sink++;
}

FUNCTION void leap(void)
{
    work(20);
    longjmp(escape, 1);
}

FUNCTION void walk(void)
{
    for (size_t i = 0; i < sizeof memory; i += 64)
        sink += ((volatile char *)memory)[i];
}

static void calls(void)
{
    work(5);
    for (int i = 0; i < 3; i++)
        outer();
    recurse(4);
    if (!setjmp(escape))
        leap();
    for (int i = 0; i < 5000; i++)
        sink++;
}

static void dumps(void)
{
    work(10);
    CALLGRIND_ZERO_STATS;
    work(100);
    CALLGRIND_DUMP_STATS_AT("first\nevents: x");
    work(1000);
    REQUEST('T', 6, "/no/such/object");
    REQUEST('T', 7, "Kind: second");
    CALLGRIND_DUMP_STATS;
    work(7);
}

/* The loop runs long enough to become a trace. */
static void toggles(void)
{
    for (int i = 0; i < 100000; i++) {
        CALLGRIND_TOGGLE_COLLECT;
        work(3);
        CALLGRIND_TOGGLE_COLLECT;
        work(5);
    }
}

/* Code that has been writable is treated as a JIT's. */
static void patched_toggles(void)
{
    void *page = (void *)((size_t)toggles & -4096);
    mprotect(page, 2 * 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    mprotect(page, 2 * 4096, PROT_READ | PROT_EXEC);
    toggles();
}

static void windows(void)
{
    walk();
    for (int i = 0; i < 2; i++) {
        CALLGRIND_START_INSTRUMENTATION;
        REQUEST('G', 0, 0);
        walk();
        CALLGRIND_STOP_INSTRUMENTATION;
        REQUEST('G', 1, 0);
        work(50);
    }
}

static void *follow_phases(void *unused)
{
    for (int turns = 100, i = 0; i < 3; i++, turns *= 10) {
        while (phase != 2 * i + 1)
            continue;
        work(turns);
        phase++;
    }
    return unused;
}

/* Only the second of the other thread's three calls is between the start and the stop. */
static void threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, follow_phases, NULL);
    for (int i = 0; i < 3; i++) {
        if (i == 1)
            CALLGRIND_START_INSTRUMENTATION;
        if (i == 2)
            CALLGRIND_STOP_INSTRUMENTATION;
        work(1);
        for (phase++; phase % 2;)
            usleep(100);
    }
    pthread_join(thread, NULL);
}

static void *work_long(void *unused)
{
    for (int i = 0; i < 1000; i++)
        work(100000);
    phase = 1;
    return unused;
}

static void race(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work_long, NULL);
    for (int i = 0; i < 20 && !phase; i++) {
        usleep(1000);
        CALLGRIND_DUMP_STATS;
    }
    pthread_join(thread, NULL);
}

/* As a harness measures in a process with threads, where each request flushes the code cache. */
static void rounds(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, (void *(*)(void *))(void *)pause, NULL);
    for (int turns = 10; turns <= 1000; turns *= 10) {
        CALLGRIND_START_INSTRUMENTATION;
        work(5);
        CALLGRIND_STOP_INSTRUMENTATION;
        CALLGRIND_ZERO_STATS;
        CALLGRIND_START_INSTRUMENTATION;
        work(turns);
        CALLGRIND_STOP_INSTRUMENTATION;
        CALLGRIND_DUMP_STATS;
    }
}

static void children(void)
{
    if (!fork()) {
        work(100);
        _exit(0);
    }
    wait(NULL);
    if (!fork())
        execl("/proc/self/exe", "child", "calls", NULL);
    wait(NULL);
    work(10);
}

/* The buffer is read before and after it moves. */
static void remap(void)
{
    char *first = mmap(NULL, 4 * sizeof memory, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof memory; i += 64)
        sink += first[i];
    char *moved = mremap(first, sizeof memory, 2 * sizeof memory, MREMAP_MAYMOVE);
    for (size_t i = 0; moved != first && i < sizeof memory; i += 64)
        sink += moved[i];
}

static void ask(void)
{
    printf("%u %u\n", RUNNING_ON_VALGRIND,
           (unsigned)VALGRIND_DO_CLIENT_REQUEST_EXPR(42, 0x7777, 0, 0, 0, 0, 0));
    CALLGRIND_DUMP_STATS_AT(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"calls", calls},     {"dumps", dumps},   {"toggles", toggles},        {"windows", windows},
        {"threads", threads}, {"race", race},     {"children", children},      {"ask", ask},
        {"remap", remap},     {"rounds", rounds}, {"patched", patched_toggles}};
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name))
            modes[i].run();
    return 0;
}
