/* A program that opens counters itself, for the virtual PMU.
 *
 * own_counters costs BLOCKS: runs that many basic blocks, and then prints "NAME NANOSECONDS" lines.
 * own_counters EVENTS COMMAND...: becomes the command, with that many of the two events open. */
#include "os/arch/pmu_register.h"
#include "time_calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CALLS = 2000000
};

static int open_group(int count)
{
    static const uint64_t events[] = {PERF_COUNT_HW_INSTRUCTIONS,
                                      PERF_COUNT_HW_BRANCH_INSTRUCTIONS};
    int leader = -1;
    for (int i = 0; i < count; i++) {
        struct perf_event_attr attr = {PERF_TYPE_HARDWARE, sizeof attr, events[i % 2],
                                       .read_format = PERF_FORMAT_GROUP |
                                                      PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                      PERF_FORMAT_TOTAL_TIME_RUNNING,
                                       .exclude_kernel = 1};
        long fd = syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
        if (fd < 0) {
            perror("perf_event_open");
            exit(1);
        }
        leader = i ? leader : (int)fd;
    }
    return leader;
}

/* Each is an x86 jump to the next. */
static void run_blocks(size_t count)
{
    size_t size = 2 * count + 1;
    uint8_t *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++)
        code[2 * i] = 0xeb;
    code[2 * count] = 0xc3;
    mprotect(code, size, PROT_READ | PROT_EXEC);
    ((void (*)(void))code)();
}

#define LOOP(length)                                                                               \
    for (int i = 0; i < 100000; i++)                                                               \
    __asm__ volatile(".rept " #length "; nop; .endr")

/* Each kind of short loop, up to a limit, makes a reading a little slower. */
static void run_loops(void)
{
    LOOP(1);
    LOOP(2);
    LOOP(3);
    LOOP(4);
    LOOP(5);
    LOOP(6);
    LOOP(7);
    LOOP(8);
    LOOP(9);
    LOOP(10);
    LOOP(11);
    LOOP(12);
    LOOP(13);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    if (strcmp(argv[1], "costs") != 0) {
        open_group((int)strtol(argv[1], NULL, 10));
        return execvp(argv[2], argv + 2);
    }
    int fd = open_group(2);
    struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    run_blocks(strtoul(argv[2], NULL, 10));
    run_loops();
    uint64_t words[5];
    printf("read %.1f\n", TIME_CALLS(CALLS, read(fd, words, sizeof words)));
    printf("rdpmc %.1f\n", TIME_CALLS(CALLS, pmu_register_read(page->index - 1)));
    return 0;
}
