/* What the programs for tests/cli/test_run.py share. They need a PMU whose counts are exact. */
#pragma once

#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define HARDWARE(name, ...) EVENT(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, __VA_ARGS__)
#define SOFTWARE(name, ...) EVENT(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, __VA_ARGS__)
#define EVENT(type, config, ...)                                                                   \
    (&(struct perf_event_attr){type, sizeof(struct perf_event_attr), config, .exclude_kernel = 1,  \
                               __VA_ARGS__})
#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

#define EXPECT_BETWEEN(value, low, high) expect_between(value, low, high, __LINE__)
#define EXPECT(value, wanted) EXPECT_BETWEEN(value, wanted, wanted)
/* The calls around the work that is measured take a few instructions. */
#define EXPECT_ABOUT(value, wanted) EXPECT_BETWEEN(value, wanted, (wanted) + 3000)

static inline void expect_between(int64_t value, int64_t low, int64_t high, int line)
{
    if (value >= low && value <= high)
        return;
    fprintf(stderr, "line %d: %ld is not from %ld to %ld\n", line, value, low, high);
    exit(1);
}

static inline long or_errno(long result)
{
    return result < 0 ? -errno : result;
}

static inline int try_event(struct perf_event_attr *attr, pid_t tid, int cpu, int group)
{
    return (int)or_errno(syscall(SYS_perf_event_open, attr, tid, cpu, group, 0));
}

#define EXPECT_REFUSAL(error, ...) EXPECT(try_event(__VA_ARGS__), -(error))

static inline int open_event(struct perf_event_attr *attr, pid_t tid, int group)
{
    int fd = try_event(attr, tid, -1, group);
    EXPECT_BETWEEN(fd, 0, INT32_MAX);
    return fd;
}

static inline uint64_t count_of(int fd)
{
    uint64_t words[8];
    assert(read(fd, words, sizeof words) > 0);
    return words[0];
}

#define CONTROL(fd, request, argument)                                                             \
    EXPECT(or_errno(ioctl(fd, PERF_EVENT_IOC_##request, argument)), 0)

static inline struct perf_event_mmap_page *map_event(int fd, size_t data_pages)
{
    void *page = mmap(NULL, (1 + data_pages) * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert(page != MAP_FAILED);
    return page;
}

/* Each turn has two instructions, of which one is a branch. */
static inline void spin(uint64_t turns)
{
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns));
}

/* Counts only the turns, two other instructions, and the system call that ends it. */
static inline void spin_counted(int fd, uint64_t turns)
{
    long number = SYS_ioctl, request = PERF_EVENT_IOC_ENABLE;
    __asm__ volatile("syscall; 1: dec %2; jnz 1b; mov %4, %%eax; inc %%esi; syscall"
                     : "+a"(number), "+S"(request), "+b"(turns)
                     : "D"(fd), "i"(SYS_ioctl), "d"(0)
                     : "rcx", "r11", "memory");
}

static inline void *spin_in_thread(void *turns)
{
    spin((uint64_t)turns);
    return NULL;
}

static inline void await(pid_t child)
{
    int status;
    assert(waitpid(child, &status, 0) == child);
    EXPECT(status, 0);
}

/* Forks a child that goes on once the descriptor is closed. */
static inline pid_t fork_held(int *release)
{
    int ends[2];
    assert(!pipe(ends));
    pid_t child = fork();
    close(ends[!child]);
    *release = ends[1];
    if (!child)
        assert(!read(ends[0], &(char){0}, 1));
    return child;
}
