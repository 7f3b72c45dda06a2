/* A server that forked before anyone attached.
 *
 *   family SECONDS    its grandchild prints its own number, and works for that long
 *   family generated  runs code that it lists in its perf map, and its child then does the same at
 *                     the same address (x86-64 only) */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined_step(unsigned long i)
{
    sink += i * sink;
}

__attribute__((noinline)) static void work(double seconds)
{
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        for (unsigned long i = 0; i < 1000000; i++)
            inlined_step(i);
}

static void run_generated(void *code, const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (!map || fprintf(map, "%lx 10 %s\n", (unsigned long)code, name) < 0 || fclose(map))
        exit(1);
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        ((void (*)(int))code)(1000000);
    unlink(path);
}

static int generate(void)
{
    static const unsigned char count_down[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
    void *code =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run_generated(memcpy(code, count_down, sizeof count_down), "in_parent");
    if (!fork())
        run_generated(code, "in_child");
    wait(NULL);
    return 0;
}

int main(int count, char **words)
{
    if (count > 1 && !strcmp(words[1], "generated"))
        return generate();
    for (int generation = 0; generation < 2; generation++) {
        if (fork()) {
            wait(NULL);
            return 0;
        }
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    work(count > 1 ? strtod(words[1], NULL) : 0);
    return 0;
}
