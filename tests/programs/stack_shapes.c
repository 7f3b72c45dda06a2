/* Page faults beneath stacks of known shapes, for the recorder's tests. Each fault is in `touch`.
 *
 *   stack_shapes nested      main > outer > middle > inner, here, in a thread and in a child
 *   stack_shapes signal      in a signal handler, on the same stack
 *   stack_shapes realigned   beneath a frame that is realigned and of variable size
 *   stack_shapes generated   beneath code that was made at run time, and is in a JIT map
 *   stack_shapes trampolines beneath two of the trampolines that `python -X perf` makes
 *   stack_shapes huge        beneath a frame of 100 KiB
 *   stack_shapes untouched   beneath 30 KB that is never written: for each line of input
 *   stack_shapes turns       `first` and `second` in turn, here, in a thread and in a child
 *   stack_shapes burst       100,000 for each line of input
 *   stack_shapes clock       no faults: it calls the vDSO through the PLT for 0.3 s of CPU time
 *   stack_shapes busy N S    N threads spin, until the process has used S seconds of CPU time
 *
 * The modes that read input write a line when they are ready for each. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define SEPARATE __attribute__((noinline, used))
#else
#define SEPARATE __attribute__((noipa, used))
#endif
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
    PAGES = 100
};

static __thread char *pages;
static __thread size_t next_page;
static size_t page_size;

SEPARATE static void touch(void)
{
    if (!pages)
        pages = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                     -1, 0);
    if (next_page % PAGES == 0)
        madvise(pages, PAGES * page_size, MADV_DONTNEED);
    ((volatile char *)pages)[next_page++ % PAGES * page_size] = 1;
}

#define CALLER(name, callee, times)                                                                \
    SEPARATE static void name(void)                                                                \
    {                                                                                              \
        for (int i = 0; i < (times); i++)                                                          \
            callee();                                                                              \
        KEEP(#name);                                                                               \
    }

CALLER(inner, touch, 200)
CALLER(middle, inner, 1)
CALLER(outer, middle, 1)
CALLER(first, touch, 1)
CALLER(second, touch, 1)
CALLER(burst, touch, 100000)

SEPARATE static void turns(void)
{
    for (int i = 0; i < 30000; i++) {
        first();
        second();
    }
}

static void (*work)(void);

SEPARATE static void *thread_main(void *unused)
{
    work();
    KEEP(unused);
    return unused;
}

SEPARATE static void everywhere(void (*chosen)(void))
{
    work = chosen;
    work();
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
        abort();
    if (!fork()) {
        work();
        _exit(0);
    }
    wait(NULL);
}

SEPARATE static void handler(int number)
{
    inner();
    KEEP(number);
}

SEPARATE static void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    KEEP(raise(SIGUSR1));
}

SEPARATE static void realigned(size_t size)
{
    _Alignas(64) char fixed[64] = {0};
    char variable[size];
    KEEP(fixed);
    KEEP(variable);
    inner();
    KEEP(fixed);
}

static void *as_code(const void *code, size_t size)
{
    char *memory = mmap(NULL, page_size, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, code, size);
    __builtin___clear_cache(memory, memory + size);
    return memory;
}

SEPARATE static void generated(void)
{
#if defined(__x86_64__)
    /* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* arm64: stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    void *memory = as_code(code, sizeof code);
    printf("%d %lx %zx made_at_run_time\n", getpid(), (unsigned long)memory, sizeof code);
    (void)fflush(stdout);
    KEEP(getchar());
    ((void (*)(void (*)(void)))memory)(inner);
    KEEP(memory);
}

static void (*trampoline)(void (*)(void));

SEPARATE static void interpret(void)
{
    trampoline(inner);
    KEEP(trampoline);
}

SEPARATE static void trampolines(void)
{
    /* x86-64: sub rsp, 8; call rdi; add rsp, 8; ret */
    static const unsigned char code[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd7,
                                         0x48, 0x83, 0xc4, 8, 0xc3};
    trampoline = as_code(code, sizeof code);
    trampoline(interpret);
    KEEP(trampoline);
}

SEPARATE static void huge(void)
{
    char frame[100 << 10];
    memset(frame, 1, sizeof frame);
    KEEP(frame);
    inner();
    KEEP(frame);
}

SEPARATE static void for_each_line(void (*chosen)(void))
{
    for (char line[16]; write(1, "\n", 1) == 1 && read(0, line, sizeof line) > 0;)
        chosen();
}

SEPARATE static void untouched(void)
{
    char buffer[30000];
    KEEP(buffer);
    for_each_line(inner);
    KEEP(buffer);
}

static void *untouched_thread(void *unused)
{
    untouched();
    return unused;
}

static double seconds;

SEPARATE static void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < 20000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

SEPARATE static void *spin(void *unused)
{
    while ((double)clock() / CLOCKS_PER_SEC < seconds)
        read_clock();
    return unused;
}

static void in_threads(void *(*start)(void *), int count)
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, start, NULL))
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    page_size = getpagesize();
    seconds = argc > 3 ? strtod(argv[3], NULL) : 0.3;
    touch();
    if (!strcmp(mode, "nested"))
        everywhere(outer);
    else if (!strcmp(mode, "signal"))
        interrupted();
    else if (!strcmp(mode, "realigned"))
        realigned(100 + argc);
    else if (!strcmp(mode, "generated"))
        generated();
    else if (!strcmp(mode, "trampolines"))
        trampolines();
    else if (!strcmp(mode, "huge"))
        huge();
    else if (!strcmp(mode, "untouched")) /* a new thread's stack has no pages yet */
        in_threads(untouched_thread, 1);
    else if (!strcmp(mode, "turns"))
        everywhere(turns);
    else if (!strcmp(mode, "burst"))
        for_each_line(burst);
    else if (!strcmp(mode, "clock"))
        spin(NULL);
    else if (!strcmp(mode, "busy") && argc > 3)
        in_threads(spin, (int)strtol(argv[2], NULL, 10));
    else
        return 2;
    KEEP(mode);
    return 0;
}
