/* many THING COUNT: a program with that many of one thing, and little else to do.
 *
 *   threads, children   one after another
 *   sleepers            threads that all live until the last has started
 *   execs               of itself
 *   mappings            of its own code, which all stay
 *   regions             of different names
 *   calls               of the function `step`
 *   faults              page faults
 *   counters            of its own instructions, which all stay open */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tallyho.h>
#include <unistd.h>

static void require(int holds)
{
    if (!holds) {
        perror("many");
        exit(1);
    }
}

__attribute__((noinline)) static void step(void)
{
    __asm__ volatile("nop");
}

static void *sleep_if(void *sleeps)
{
    while (sleeps)
        pause();
    return NULL;
}

static void start_thread(void *sleeps)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread;
    require(!pthread_create(&thread, &small, sleep_if, sleeps));
    if (!sleeps)
        pthread_join(thread, NULL);
}

static void thread(void)
{
    start_thread(NULL);
}

static void sleeper(void)
{
    start_thread("sleeps");
}

static void child(void)
{
    pid_t pid = fork();
    if (!pid)
        _exit(0);
    require(pid > 0 && waitpid(pid, NULL, 0) == pid);
}

static void mapping(void)
{
    int self = open("/proc/self/exe", O_RDONLY);
    require(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) != MAP_FAILED);
    close(self);
}

static void region(void)
{
    static long number;
    char name[32];
    snprintf(name, sizeof name, "region %ld", number++);
    tly_region_begin(name);
    tly_region_end(name);
}

static void fault(void)
{
    static volatile char page[1 << 16] __attribute__((aligned(1 << 16)));
    page[0] = 1;
    madvise((void *)page, sizeof page, MADV_DONTNEED);
}

/* Alone on a machine with no PMU, this fails and costs little. */
static void counter(void)
{
    struct perf_event_attr attr = {PERF_TYPE_HARDWARE, sizeof attr, PERF_COUNT_HW_INSTRUCTIONS,
                                   .exclude_kernel = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    uint64_t count;
    require(fd < 0 ? errno == ENOENT : read(fd, &count, sizeof count) == sizeof count);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(void);
    } things[] = {{"threads", thread}, {"sleepers", sleeper}, {"children", child},
                  {"calls", step},     {"mappings", mapping}, {"regions", region},
                  {"faults", fault},   {"counters", counter}};
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (!strcmp(argv[1], "execs") && count) {
        char fewer[32];
        snprintf(fewer, sizeof fewer, "%ld", count - 1);
        require(!execl(argv[0], argv[0], argv[1], fewer, NULL));
    }
    for (size_t i = 0; i < sizeof things / sizeof *things; i++)
        for (long made = 0; !strcmp(argv[1], things[i].name) && made < count; made++)
            things[i].make();
    return 0;
}
