/* perf_event_open at its limits, and where the virtual PMU can't do all that a kernel does. */
#include "counters.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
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
    EXPECT_BETWEEN(try_event(SOFTWARE(PAGE_FAULTS), 0, -1, first), INT32_MIN, -1);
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

/* Together they are larger than all the room that there is. */
static void frees_the_rings_of_ended_processes(void)
{
    for (int children = 0; children < 252; children++) {
        pid_t child = fork();
        if (!child) {
            map_event(open_event(HARDWARE(INSTRUCTIONS), 0, -1), (1 << 30) / PAGE);
            _exit(0);
        }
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

enum {
    WAYS_TO_WAIT = 6
};

/* Returns the number of ready descriptors. A negative timeout is none. */
static long wait_for(int fd, int way, long ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000}, *timeout = ms < 0 ? NULL : &time;
    struct timeval coarse = {time.tv_sec, time.tv_nsec / 1000};
    struct pollfd entry = {fd, POLLIN};
    struct epoll_event interest = {EPOLLIN};
    sigset_t mask = {0};
    fd_set set = {0};
    FD_SET(fd, &set);
    int waiter = epoll_create1(0);
    assert(!epoll_ctl(waiter, EPOLL_CTL_ADD, fd, &interest));
    long ready = way == 0   ? poll(&entry, 1, ms)
                 : way == 1 ? ppoll(&entry, 1, timeout, &mask)
                 : way == 2 ? syscall(SYS_select, fd + 1, &set, NULL, NULL, ms < 0 ? NULL : &coarse)
                 : way == 3 ? pselect(FD_SETSIZE, &set, NULL, NULL, timeout, &mask)
                 : way == 4 ? epoll_wait(waiter, &interest, 1, ms)
                            : epoll_pwait(waiter, &interest, 1, ms, &mask);
    ready = or_errno(ready);
    if ((way == 2 || way == 3) && ready >= 0)
        EXPECT(FD_ISSET(fd, &set), ready);
    if (way == 2 && !ready)
        EXPECT(coarse.tv_sec | coarse.tv_usec, 0);
    close(waiter);
    return ready;
}

static int64_t now_in_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void notices_a_killed_target(void)
{
    alarm(30);
    for (int way = 0; way < WAYS_TO_WAIT; way++) {
        int release;
        pid_t child = fork_held(&release);
        if (!child && !usleep(20000))
            raise(SIGKILL);
        int fd = open_event(HARDWARE(INSTRUCTIONS), child, -1);
        map_event(fd, 1);
        int64_t start = now_in_ms();
        EXPECT(wait_for(fd, way, 120), 0);
        EXPECT_BETWEEN(now_in_ms() - start, 120, INT64_MAX);
        close(release);
        EXPECT(wait_for(fd, way, -1), 1);
        assert(wait(NULL) == child);
    }
}

static void reports_only_what_is_asked_for(void)
{
    int release, waiter = epoll_create1(0);
    pid_t child = fork_held(&release);
    if (!child) {
        spin(10000);
        _exit(usleep(20000));
    }
    alarm(30);
    struct perf_event_attr *attr =
        HARDWARE(INSTRUCTIONS, .sample_period = 1000, .wakeup_events = 1);
    int own = open_event(attr, 0, -1), others = open_event(attr, child, -1);
    map_event(own, 1);
    map_event(others, 1);
    spin(1000);
    CONTROL(own, DISABLE, 0);
    struct pollfd entry = {own, POLLRDNORM};
    assert(poll(&entry, 1, 0) == 1 && entry.revents == POLLRDNORM);
    struct epoll_event result = {0};
    assert(!epoll_ctl(waiter, EPOLL_CTL_ADD, others, &result) && !close(release));
    EXPECT(epoll_wait(waiter, &result, 1, -1), 1);
    EXPECT(result.events, EPOLLHUP);
}

/* The child makes no system call once its event has started. */
static void starts_before_the_exec_that_it_awaited(void)
{
    for (int way = 0; way < 3; way++) {
        volatile int *stage =
            mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        struct perf_event_attr *attr =
            HARDWARE(BRANCH_INSTRUCTIONS, .inherit = 1, .disabled = 1, .enable_on_exec = 1);
        pid_t opener = fork();
        if (opener) {
            await(opener);
            continue;
        }
        int leader = open_event(attr, 0, -1);
        int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .inherit = 1), 0, leader);
        pid_t child = fork();
        if (!child) {
            close(leader);
            for (*stage = 1; *stage != 2;)
                continue;
            spin(1000000);
            _exit(0);
        }
        while (!*stage)
            usleep(100);
        assert(!(way == 0   ? ioctl(leader, PERF_EVENT_IOC_ENABLE, 0)
                 : way == 1 ? prctl(PR_TASK_PERF_EVENTS_ENABLE)
                            : close(leader)));
        *stage = 2;
        await(child);
        EXPECT_BETWEEN(count_of(fd), 1000000, INT64_MAX);
        _exit(0);
    }
}

static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void stops_waiting_for_a_signal(void)
{
    int fd = open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    map_event(fd, 1);
    handle(SIGALRM, ignore, SA_RESTART);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    ualarm(110000, 110000);
    for (int way = 0; way < WAYS_TO_WAIT; way++)
        EXPECT(wait_for(fd, way, -1), -EINTR);

    /* A signal that the call's mask blocks waits for its end, and the thread's mask is kept. */
    sigset_t mask = {0};
    sigaddset(&mask, SIGALRM);
    EXPECT(ppoll(&(struct pollfd){fd, POLLIN}, 1, &(struct timespec){0, 250000000}, &mask), 0);
    mask = (sigset_t){0};
    sigaddset(&mask, SIGUSR1);
    EXPECT(or_errno(ppoll(&(struct pollfd){fd, POLLIN}, 1, NULL, &mask)), -EINTR);
    assert(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigisemptyset(&mask));
}

/* The case ends well where namespaces are forbidden, and says so. */
static void enter_namespaces(int kinds)
{
    if (unshare(CLONE_NEWUSER | kinds))
        exit(puts("skipped: namespaces are forbidden") < 0);
}

static void wakes_for_another_network_namespace(void)
{
    int release;
    alarm(30);
    enter_namespaces(0);
    pid_t child = fork_held(&release);
    if (!child) {
        assert(!prctl(PR_SET_PDEATHSIG, SIGKILL) && !unshare(CLONE_NEWNET));
        spin(2000000);
        pause();
    }
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .sample_period = 1500000, .wakeup_events = 1),
                        child, -1);
    map_event(fd, 1);
    close(release);
    EXPECT(wait_for(fd, WAYS_TO_WAIT - 1, -1), 1);
    kill(child, SIGKILL);
}

/* To the first process of a new namespace, no other process's number is in use. */
static void keeps_events_of_another_pid_namespace(void)
{
    enter_namespaces(CLONE_NEWPID);
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .sample_period = 1000), 0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1);
    pid_t child = fork();
    if (!child) {
        EXPECT(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
        for (int i = 0; i < 300; i++) /* which has it look for events to free */
            open_event(HARDWARE(INSTRUCTIONS), 0, -1);
        _exit(0);
    }
    await(child);
    spin_counted(fd, 10000);
    EXPECT(count_of(fd), 10000);
    EXPECT(page->data_head, 10 * sizeof(struct perf_event_header));
}

static void gives_a_fixed_counter_to_the_event_that_counts(void)
{
    open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    spin(10000);
    open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    EXPECT_ABOUT(__builtin_ia32_rdpmc(1 << 30), 20000);
}

static void exit_well(int number, siginfo_t *info, void *context)
{
    ignore(number, info, context);
    _exit(0);
}

static void has_no_register_for_a_software_event(void)
{
    open_event(SOFTWARE(TASK_CLOCK), 0, -1);
    handle(SIGSEGV, exit_well, 0);
    EXPECT(__builtin_ia32_rdpmc(0), -1);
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
     CASE(frees_the_events_of_ended_processes), CASE(frees_the_rings_of_ended_processes),
     CASE(refuses_samples_without_software_counts), CASE(samples_its_own_software_counts),
     CASE(waits_again_once_it_is_mapped), CASE(survives_a_filter_against_calls_that_it_never_makes),
     CASE(outlives_a_killed_reader), CASE(notices_a_killed_target),
     CASE(starts_before_the_exec_that_it_awaited), CASE(stops_waiting_for_a_signal),
     CASE(reports_only_what_is_asked_for), CASE(wakes_for_another_network_namespace),
     CASE(keeps_events_of_another_pid_namespace),
     CASE(gives_a_fixed_counter_to_the_event_that_counts),
     CASE(has_no_register_for_a_software_event))
