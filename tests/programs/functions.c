/* Runs the steps that its arguments name, in order. Each makes a known number of calls, and touches
 * a known number of fresh pages inside and outside the functions that tests put triggers on. */
#include "base/array.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Weak, so that no compiler inlines, merges or copies one. */
#define FUNCTION(name, ...)                                                                        \
    void name(__VA_ARGS__);                                                                        \
    __attribute__((weak, noinline)) void name(__VA_ARGS__)

static volatile int effect;
volatile int phase;
static char **arguments;
static jmp_buf way_out;

static void touch(size_t pages)
{
    size_t page_size = getpagesize();
    volatile char *memory =
        mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * page_size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        memory[i * page_size] = 1;
    munmap((void *)memory, pages * page_size);
}

#define LEAF(name)                                                                                 \
    FUNCTION(name, void)                                                                           \
    {                                                                                              \
        effect = __LINE__;                                                                         \
    }

LEAF(leaf)
LEAF(second)
LEAF(third)
LEAF(fourth)
LEAF(fifth)
LEAF(begin)
LEAF(finish)

FUNCTION(inside, void)
{
    touch(100);
    leaf();
    effect = 0;
}

static void descend(int depth);

/* Every call, the outermost too, returns to the same address. */
FUNCTION(recursive, int depth)
{
    if (depth)
        descend(depth - 1);
    touch(100);
    effect = 0;
}

__attribute__((noinline)) static void descend(int depth)
{
    recursive(depth);
    effect = 0;
}

FUNCTION(jumping, void)
{
    touch(100);
    longjmp(way_out, 1);
}

static void work(void)
{
    touch(300);
    inside();
    touch(300);
    for (int i = 0; i < 9; i++)
        leaf();
}

static void call_five(void)
{
    void (*const functions[])(void) = {leaf, second, third, fourth, fifth};
    for (size_t i = 0; i < LENGTH_OF(functions); i++)
        for (size_t call = 0; call <= i; call++)
            functions[i]();
}

static void *work_with_signals_blocked(void *nothing)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    work();
    return nothing;
}

static void work_in_threads(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < LENGTH_OF(threads); i++)
        pthread_create(&threads[i], NULL, work_with_signals_blocked, NULL);
    for (size_t i = 0; i < LENGTH_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void work_in_child(void)
{
    if (!fork()) {
        work();
        _exit(0);
    }
    wait(NULL);
}

static void recurse(void)
{
    descend(4);
    touch(300);
}

static void jump(void)
{
    if (!setjmp(way_out))
        jumping();
    touch(300);
}

static void window(void)
{
    touch(300);
    begin();
    touch(100);
    phase = 1;
    touch(100);
    effect = phase;
    touch(100);
    finish();
    touch(300);
}

/* In glibc this is an IFUNC. */
static void search(void)
{
    void *(*volatile find)(const void *, int, size_t) = memrchr;
    for (int i = 0; i < 10; i++)
        find("text", 'x', 4);
}

/* Takes a library and one of its functions. */
static void load(void)
{
    void *library = dlopen(*arguments++, RTLD_LAZY);
    void (*function)(void) = library ? dlsym(library, *arguments++) : NULL;
    if (!function)
        exit(1);
    for (int i = 0; i < 10; i++)
        function();
    touch(300);
    dlclose(library);
}

/* Says that it is ready, and waits for a line. */
static void await_line(void)
{
    if (puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
        exit(1);
}

static void execute(void)
{
    execv(*arguments, arguments);
    exit(1);
}

/* Takes a count. */
static void repeat(void)
{
    for (long count = strtol(*arguments++, NULL, 10); count > 0; count--)
        leaf();
}

/* Takes a count. */
static void alternate(void)
{
    for (long count = strtol(*arguments++, NULL, 10); count > 0; count -= 2) {
        leaf();
        second();
    }
}

static void note_alarm(int signal)
{
    effect = signal;
}

/* 1,000 calls, with signals landing among them. */
static void call_under_alarms(void)
{
    signal(SIGALRM, note_alarm);
    for (int microseconds = 1; microseconds <= 200; microseconds++) {
        ualarm(microseconds, 0);
        for (int i = 0; i < 5; i++)
            leaf();
    }
}

static void work_for_ever(void)
{
    while (puts("working") >= 0 && !fflush(stdout))
        for (int i = 0; i < 100; i++)
            leaf();
}

static void run_step(const char *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"work", work},          {"five", call_five},      {"threads", work_in_threads},
        {"fork", work_in_child}, {"recurse", recurse},     {"jump", jump},
        {"window", window},      {"search", search},       {"load", load},
        {"wait", await_line},    {"exec", execute},        {"forever", work_for_ever},
        {"repeat", repeat},      {"alternate", alternate}, {"alarms", call_under_alarms},
    };
    for (size_t i = 0; i < LENGTH_OF(steps); i++)
        if (!strcmp(name, steps[i].name))
            steps[i].run();
}

int main(int argc, char **argv)
{
    for (arguments = argv + 1; arguments < argv + argc;)
        run_step(*arguments++);
    return 0;
}
