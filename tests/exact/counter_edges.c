/* perf_event_open at its limits, and where the virtual PMU can't do all that a kernel does. */
#include "counters.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define SAMPLES_GROUP                                                                              \
    .sample_period = 100000, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,                    \
    .read_format = PERF_FORMAT_GROUP

static void limits_the_attribute(void)
{
    struct perf_event_attr *attr = (void *)map_pages(2, PROT_READ | PROT_WRITE);
    const uint32_t sizes[] = {0, 63, 64, 4096, 4097};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        *attr = *HARDWARE(INSTRUCTIONS);
        attr->size = sizes[i];
        EXPECT(try_event(attr, 0, -1, -1) == -E2BIG, sizes[i] % 2);
    }
    open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .freq = 1, .sample_freq = 100000), 0, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .freq = 1, .sample_freq = 100001), 0, -1, -1);
    open_event(HARDWARE(INSTRUCTIONS, .sample_period = INT64_MAX), 0, -1);
}

static void limits_a_ring(void)
{
    int fd = open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    EXPECT(or_errno((long)mmap(NULL, PAGE + (2UL << 30), PROT_READ, MAP_SHARED, fd, 0)), -EPERM);
    EXPECT(map_event(fd, (16 << 20) / PAGE)->data_size, 16 << 20);
}

static void fill_group(int leader)
{
    uint64_t words[1 + 64];
    for (int i = 1; i < 64; i++)
        open_event(HARDWARE(INSTRUCTIONS), 0, leader);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS), 0, -1, leader);
    EXPECT_REFUSAL(EINVAL, SOFTWARE(PAGE_FAULTS), 0, -1, leader);
    EXPECT(read(leader, words, sizeof words), sizeof words);
}

static void limits_a_group(void)
{
    fill_group(open_event(HARDWARE(INSTRUCTIONS, .read_format = PERF_FORMAT_GROUP), 0, -1));
}

static void limits_a_software_leaders_group(void)
{
    fill_group(open_event(SOFTWARE(PAGE_FAULTS, .read_format = PERF_FORMAT_GROUP), 0, -1));
}

static void limits_the_events(void)
{
    assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){16500, 16500}));
    int first = open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    for (int i = 1; i < 16383; i++)
        open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    EXPECT_REFUSAL(ENOMEM, HARDWARE(INSTRUCTIONS), 0, -1, -1);
    close(first);
    int last = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    spin_counted(last, 5);
    EXPECT(count_of(last), 13);
}

/* Each child leaves its events open. */
static void frees_the_events_of_ended_processes(void)
{
    for (int children = 0; children < 34; children++) {
        pid_t child = fork();
        for (int i = 0; !child && i < 500; i++)
            open_event(HARDWARE(INSTRUCTIONS), 0, -1);
        if (!child)
            _exit(0);
        await(child);
    }
}

/* Each of these samples would have 0 for one of the members. */
static void refuses_samples_without_software_counts(void)
{
    int leader = open_event(HARDWARE(INSTRUCTIONS, .inherit = 1, SAMPLES_GROUP), 0, -1);
    EXPECT_REFUSAL(EOPNOTSUPP, SOFTWARE(PAGE_FAULTS, .inherit = 1), 0, -1, leader);
    leader = open_event(SOFTWARE(PAGE_FAULTS, SAMPLES_GROUP), 0, -1);
    EXPECT_REFUSAL(EOPNOTSUPP, HARDWARE(INSTRUCTIONS), 0, -1, leader);
    leader = open_event(SOFTWARE(PAGE_FAULTS), 0, -1);
    open_event(HARDWARE(INSTRUCTIONS), 0, leader);
    EXPECT_REFUSAL(EOPNOTSUPP, SOFTWARE(PAGE_FAULTS, SAMPLES_GROUP), 0, -1, leader);
}

static void samples_its_own_software_counts(void)
{
    int leader = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, SAMPLES_GROUP), 0, -1);
    open_event(SOFTWARE(TASK_CLOCK), 0, leader);
    const uint64_t *sample = (uint64_t *)((char *)map_event(leader, 1) + PAGE);
    spin_counted(leader, 60000);
    EXPECT(sample[2], 2);
    EXPECT(sample[3], 100000);
    EXPECT_BETWEEN(sample[4], 1, INT64_MAX);
}

static void starts_a_software_event_whose_leader_is_closed(void)
{
    int leader = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    int member = open_event(SOFTWARE(TASK_CLOCK), 0, leader);
    EXPECT(count_of(member), 0);
    close(leader);
    usleep(1000);
    EXPECT_BETWEEN(count_of(member), 1, INT64_MAX);
}

/* An event with no ring has hung up. */
static int hang_up_and_map(void)
{
    struct pollfd entry = {open_event(HARDWARE(INSTRUCTIONS), 0, -1), POLLIN};
    assert(poll(&entry, 1, 0) == 1 && entry.revents == POLLHUP);
    map_event(entry.fd, 1);
    return entry.fd;
}

static void waits_again_once_it_is_mapped(void)
{
    struct epoll_event interest = {EPOLLIN};
    int waiter = epoll_create1(0);
    assert(!epoll_ctl(waiter, EPOLL_CTL_ADD, hang_up_and_map(), &interest));
    EXPECT(epoll_wait(waiter, &interest, 1, 0), 0);
    fd_set set = {0};
    FD_SET(hang_up_and_map(), &set);
    EXPECT(select(FD_SETSIZE, &set, NULL, NULL, &(struct timeval){0}), 0);
    struct timespec left = {.tv_nsec = 20000000};
    EXPECT(syscall(SYS_ppoll, &(struct pollfd){hang_up_and_map(), POLLIN}, 1, &left, NULL, 8), 0);
    EXPECT(left.tv_nsec, 0);
}

#define KILL_FOR(name)                                                                             \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

static void *read_often(void *fd)
{
    for (int i = 0; i < 300000; i++)
        count_of(*(int *)fd);
    return NULL;
}

static void survives_a_filter_against_calls_that_it_never_makes(void)
{
    int fd = open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  KILL_FOR(socket), KILL_FOR(sched_yield),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
    pthread_t other;
    assert(!pthread_create(&other, NULL, read_often, &fd));
    read_often(&fd);
    assert(!pthread_join(other, NULL) && !close(fd));
    EXPECT_REFUSAL(EPERM, HARDWARE(INSTRUCTIONS), 0, -1, -1);
}

/* The child spends nearly all its time with the PMU's lock. */
static void outlives_a_killed_reader(void)
{
    uint64_t words[1 + 64];
    int fd = open_event(HARDWARE(INSTRUCTIONS, .read_format = PERF_FORMAT_GROUP), 0, -1);
    for (int i = 1; i < 64; i++)
        open_event(HARDWARE(INSTRUCTIONS), 0, fd);
    pid_t child = fork();
    while (!child)
        assert(read(fd, words, sizeof words) > 0);
    usleep(50000);
    assert(!kill(child, SIGKILL) && wait(NULL) == child);
    fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    spin_counted(fd, 5);
    EXPECT(count_of(fd), 13);
}

MAIN(CASE(limits_the_attribute), CASE(limits_a_ring),
     CASE(starts_a_software_event_whose_leader_is_closed), CASE(limits_a_group),
     CASE(limits_a_software_leaders_group), CASE(limits_the_events),
     CASE(frees_the_events_of_ended_processes), CASE(refuses_samples_without_software_counts),
     CASE(samples_its_own_software_counts), CASE(waits_again_once_it_is_mapped),
     CASE(survives_a_filter_against_calls_that_it_never_makes), CASE(outlives_a_killed_reader))
