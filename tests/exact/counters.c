/* Counting with perf_event_open. */
#include "counters.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

enum {
    TURNS = 1000000
};

static void counts_exactly(void)
{
    int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    spin(TURNS);
    EXPECT(count_of(fd), 0);
    spin_counted(fd, TURNS);
    EXPECT(count_of(fd), 2 * TURNS + 3);
    /* A further kind of count has all code translated again. */
    int branches = open_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, fd);
    spin_counted(fd, 5);
    EXPECT(count_of(fd), 2 * TURNS + 3 + 13);
    EXPECT(count_of(branches), 5);
    CONTROL(fd, RESET, 0);
    EXPECT(count_of(fd), 0);
    EXPECT(count_of(branches), 5);
    CONTROL(fd, RESET, PERF_IOC_FLAG_GROUP);
    EXPECT(count_of(branches), 0);
}

static void ignore(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static volatile int ticks;

static void tick(int number, siginfo_t *info, void *context)
{
    ignore(number, info, context);
    ticks++;
}

static void counts_through_signals(void)
{
    handle(SIGALRM, tick, SA_RESTART);
    int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    int calls = open_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, fd);
    timer_t timer;
    assert(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
    assert(!timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL));
    spin_counted(fd, 100 * TURNS);
    assert(!timer_delete(timer));
    /* Each handler that ran meanwhile has one branch, its return. */
    int64_t handlers = count_of(calls) - 100 * TURNS, extra = count_of(fd) - 200 * TURNS - 3;
    EXPECT_BETWEEN(handlers, 1, ticks);
    EXPECT(extra % handlers, 0);
}

static void reads_every_format(void)
{
    uint64_t all = TIMES | PERF_FORMAT_ID | 1 << 4, words[16], ids[2];
    int leader = open_event(
        HARDWARE(INSTRUCTIONS, .disabled = 1, .read_format = all | PERF_FORMAT_GROUP), 0, -1);
    int member = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .read_format = all), 0, leader);
    CONTROL(leader, ID, &ids[0]);
    CONTROL(member, ID, &ids[1]);
    assert(ids[0] != ids[1]);
    spin_counted(leader, TURNS);
    EXPECT(or_errno(read(leader, words, 9 * 8 - 1)), -ENOSPC);
    EXPECT(or_errno(syscall(SYS_read, leader, NULL, sizeof words)), -EFAULT);
    EXPECT(read(leader, words, sizeof words), 9 * 8);
    uint64_t time = words[1];
    assert(time &&
           !memcmp(words, (uint64_t[]){2, time, time, 2 * TURNS + 3, ids[0], 0, TURNS, ids[1], 0},
                   9 * 8));
    EXPECT(read(member, words, sizeof words), 5 * 8);
    assert(words[0] == TURNS && words[1] && words[2] == words[1] && words[3] == ids[1]);

    /* The times are the task's, so they stand still while it sleeps. */
    CONTROL(leader, ENABLE, 0);
    usleep(200000);
    EXPECT(read(leader, words, sizeof words), 9 * 8);
    EXPECT_BETWEEN(words[1] - time, 1, 150000000);
    close(member);
    EXPECT(read(leader, words, sizeof words), 6 * 8);
}

static void touch_pages(size_t count)
{
    volatile uint8_t *pages = map_pages(count, PROT_READ | PROT_WRITE);
    madvise((void *)pages, count * PAGE, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        pages[i * PAGE] = 1;
}

static void check_mixed_group(int leader, size_t instructions, size_t faults)
{
    uint64_t words[8], before[8];
    touch_pages(1000);
    EXPECT(read(leader, words, sizeof words), 4 * 8);
    EXPECT(words[0], 3);
    EXPECT(words[1] + words[2] + words[3], 0);
    CONTROL(leader, ENABLE, 0);
    spin(TURNS);
    touch_pages(1000);
    CONTROL(leader, DISABLE, 0);
    EXPECT(read(leader, before, sizeof before), 4 * 8);
    EXPECT_BETWEEN(before[instructions], 2 * TURNS, 2 * TURNS + 10000);
    EXPECT_BETWEEN(before[faults], 1000, 1900);
    EXPECT_BETWEEN(before[3], 10000, INT64_MAX);
    touch_pages(1000);
    assert(read(leader, words, sizeof words) == 4 * 8 && !memcmp(words, before, 4 * 8));
    CONTROL(leader, RESET, PERF_IOC_FLAG_GROUP);
    assert(read(leader, words, sizeof words) == 4 * 8 && !(words[1] | words[2] | words[3]));
}

static void leads_software_events(void)
{
    int leader =
        open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .read_format = PERF_FORMAT_GROUP), 0, -1);
    open_event(SOFTWARE(PAGE_FAULTS, .read_format = PERF_FORMAT_GROUP), 0, leader);
    open_event(SOFTWARE(TASK_CLOCK), 0, leader);
    check_mixed_group(leader, 1, 2);
}

static void follows_a_software_leader(void)
{
    int first =
        open_event(SOFTWARE(PAGE_FAULTS, .disabled = 1, .read_format = PERF_FORMAT_GROUP), 0, -1);
    int leader = dup(first);
    close(first);
    open_event(HARDWARE(INSTRUCTIONS), 0, leader);
    open_event(SOFTWARE(TASK_CLOCK, .read_format = PERF_FORMAT_GROUP), 0, leader);
    check_mixed_group(leader, 2, 1);
}

static void start_thread_and_child(void)
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, spin_in_thread, (void *)TURNS) &&
           !pthread_join(thread, NULL));
    pid_t child = fork();
    if (!child) {
        spin(10 * TURNS);
        _exit(0);
    }
    await(child);
}

static void inherits(void)
{
    start_thread_and_child();
    int own = open_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, -1);
    int threads =
        open_event(HARDWARE(BRANCH_INSTRUCTIONS, .inherit = 1, .inherit_thread = 1), 0, -1);
    int all = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .inherit = 1), 0, -1);
    start_thread_and_child();
    EXPECT_ABOUT(count_of(own), 0);
    EXPECT_ABOUT(count_of(threads), TURNS);
    EXPECT_ABOUT(count_of(all), 11 * TURNS);
}

static void spins(void)
{
    spin(10 * TURNS);
}

static void starts_at_exec(void)
{
    int release;
    pid_t child = fork_held(&release);
    if (!child) {
        spin(100 * TURNS);
        execl(arguments[0], arguments[0], "spins", NULL);
    }
    int after = open_event(
        HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .enable_on_exec = 1, .read_format = TIMES),
        child, -1);
    int before = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .remove_on_exec = 1), child, -1);
    int both = open_event(HARDWARE(BRANCH_INSTRUCTIONS), child, -1);
    close(release);
    await(child);
    EXPECT_BETWEEN(count_of(after), 10 * TURNS, 11 * TURNS);
    EXPECT_ABOUT(count_of(before), 100 * TURNS);
    EXPECT(count_of(both), count_of(before) + count_of(after));
    EXPECT(try_event(HARDWARE(INSTRUCTIONS), child, -1, -1), -ESRCH);
}

struct turnstile {
    _Atomic pid_t tid;
    _Atomic int stage;
};

/* It makes no system call between saying that it is there and ending its work. */
static void *spin_when_told(void *shared)
{
    struct turnstile *turnstile = shared;
    turnstile->tid = gettid();
    while (!turnstile->stage)
        continue;
    spin(100 * TURNS);
    turnstile->stage = 2;
    pause();
    return NULL;
}

static struct turnstile *new_turnstile(void)
{
    return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void count_the_running(struct turnstile *turnstile, bool stops_it)
{
    while (!turnstile->tid)
        usleep(1000);
    usleep(10000);
    if (stops_it)
        assert(!kill(turnstile->tid, SIGSTOP) && waitpid(turnstile->tid, NULL, WUNTRACED) > 0);
    int fd = open_event(HARDWARE(INSTRUCTIONS), turnstile->tid, -1);
    if (stops_it)
        kill(turnstile->tid, SIGCONT);
    turnstile->stage = 1;
    uint64_t start = count_of(fd);
    for (uint64_t last = start; turnstile->stage != 2; usleep(100))
        assert(count_of(fd) >= last && (last = count_of(fd)) >= start);
    EXPECT_BETWEEN(count_of(fd), 200 * TURNS, INT64_MAX);
}

static void counts_a_running_thread(void)
{
    struct turnstile *turnstile = new_turnstile();
    assert(!pthread_create(&(pthread_t){0}, NULL, spin_when_told, turnstile));
    count_the_running(turnstile, false);
}

static void counts_a_running_child(void)
{
    for (int stops_it = 0; stops_it < 2; stops_it++) {
        struct turnstile *turnstile = new_turnstile();
        pid_t child = fork();
        if (!child) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            spin_when_told(turnstile);
        }
        count_the_running(turnstile, stops_it);
        kill(child, SIGKILL);
    }
}

/* Wherever the child has got to, opening an event must do it no harm. */
static void counts_children_as_they_start(void)
{
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (!child)
            _exit(usleep(i % 3 * 100) || execl("/bin/sleep", "sleep", "0.002", NULL));
        usleep(i * 50);
        int fd = try_event(HARDWARE(INSTRUCTIONS), child, -1, -1);
        EXPECT_BETWEEN(fd == -ESRCH ? 0 : fd, 0, INT32_MAX);
        await(child);
        close(fd);
    }
}

static void keeps_a_killed_childs_count(void)
{
    int release;
    pid_t child = fork_held(&release);
    if (!child) {
        spin(TURNS);
        raise(SIGKILL);
    }
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .read_format = TIMES), child, -1);
    close(release);
    assert(wait(NULL) == child);
    uint64_t words[3];
    EXPECT(read(fd, words, sizeof words), sizeof words);
    EXPECT_ABOUT(words[0], TURNS);
    assert(words[1] && words[2] == words[1]);
}

static void reads_descriptor_50(void)
{
    EXPECT(count_of(50), 2 * TURNS + 3);
}

static void is_a_descriptor(void)
{
    int first = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1), ends[2];
    spin_counted(first, TURNS);
    assert(dup2(first, 50) == 50 && !close(first) && !pipe(ends) && ends[0] == first);
    assert(write(ends[1], "x", 1) == 1 && read(first, &(uint64_t){0}, 8) == 1);
    reads_descriptor_50();
    pid_t child = fork();
    if (!child)
        execl(arguments[0], arguments[0], "reads_descriptor_50", NULL);
    await(child);
    if (!(child = vfork()))
        _exit(close(50));
    await(child);
    reads_descriptor_50();
    assert(dup2(first, 50) == 50 && write(ends[1], "x", 1) == 1 &&
           read(50, &(uint64_t){0}, 8) == 1);

    int fd = syscall(SYS_perf_event_open, HARDWARE(INSTRUCTIONS), 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    EXPECT(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert(!close_range(fd, fd, 0));
    EXPECT(or_errno(read(fd, &(uint64_t){0}, 8)), -EBADF);
    /* More than there is room for at once. */
    for (int i = 0; i < 17000; i++)
        close(open_event(HARDWARE(INSTRUCTIONS), 0, -1));
}

static void lasts_as_long_as_a_childs_copy(void)
{
    uint64_t words[3];
    int leader = open_event(HARDWARE(INSTRUCTIONS, .read_format = PERF_FORMAT_GROUP), 0, -1),
        release;
    int member = open_event(HARDWARE(INSTRUCTIONS), 0, leader);
    pid_t child = fork_held(&release);
    if (!child)
        _exit(0);
    close(member);
    EXPECT(read(leader, words, sizeof words), 3 * 8);
    close(release);
    await(child);
    EXPECT(read(leader, words, sizeof words), 2 * 8);
}

static void outlives_its_leader(void)
{
    int leader = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), 0, -1);
    int member = open_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, leader);
    close(leader);
    spin(TURNS);
    EXPECT_ABOUT(count_of(member), TURNS);
}

static uint64_t read_page(const volatile struct perf_event_mmap_page *page)
{
    uint64_t count;
    uint32_t lock;
    do {
        lock = page->lock;
        count = page->offset;
        int unused = 64 - page->pmc_width;
        if (page->cap_user_rdpmc && page->index)
            count += (int64_t)(__builtin_ia32_rdpmc(page->index - 1) << unused) >> unused;
    } while (page->lock != lock);
    return count;
}

static void exit_well(int number, siginfo_t *info, void *context)
{
    ignore(number, info, context);
    _exit(0);
}

static void reads_registers(void)
{
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1), 0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 0);
    spin_counted(fd, TURNS);
    assert(!page->index && page->time_enabled && page->time_running == page->time_enabled);
    EXPECT(read_page(page), TURNS);
    CONTROL(fd, ENABLE, 0);
    close(fd); /* the mapping keeps it */
    uint32_t number = page->index - 1;
    uint64_t before = __builtin_ia32_rdpmc(number);
    spin(TURNS);
    EXPECT(__builtin_ia32_rdpmc(number) - before, TURNS);
    EXPECT_ABOUT(read_page(page), 2 * TURNS);
    open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    before = __builtin_ia32_rdpmc(1 << 30); /* the fixed counter of instructions */
    spin(TURNS);
    EXPECT_ABOUT(__builtin_ia32_rdpmc(1 << 30) - before, 2 * TURNS);
    handle(SIGSEGV, exit_well, 0);
    EXPECT(__builtin_ia32_rdpmc(1000), -1);
}

static void is_switched_by_prctl(void)
{
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, -1);
    assert(!prctl(PR_TASK_PERF_EVENTS_DISABLE));
    spin(10 * TURNS);
    assert(!prctl(PR_TASK_PERF_EVENTS_ENABLE));
    spin(TURNS);
    EXPECT_ABOUT(count_of(fd), TURNS);
}

static void counts_on_each_cpu(void)
{
    cpu_set_t allowed, one;
    assert(!sched_getaffinity(0, sizeof allowed, &allowed));
    int fds[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            fds[cpu] = try_event(HARDWARE(BRANCH_INSTRUCTIONS), 0, cpu, -1);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        assert(!sched_setaffinity(0, sizeof one, &one));
        spin(TURNS);
    }
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            EXPECT_BETWEEN(count_of(fds[cpu]), TURNS, TURNS + 20000);
}

/* The thread has an event already, and is on the last of its CPUs, unless it moves again. */
static void counts_on_its_current_cpu(void)
{
    cpu_set_t allowed, last;
    assert(!sched_getaffinity(0, sizeof allowed, &allowed));
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            CPU_ZERO(&last);
            CPU_SET(cpu, &last);
        }
    }
    open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    for (int good = 0, tries = 0; good < 10; tries++) {
        assert(tries < 100 && !sched_setaffinity(0, sizeof last, &last) &&
               !sched_setaffinity(0, sizeof allowed, &allowed));
        int cpu = sched_getcpu();
        int fd = try_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .read_format = TIMES), 0, cpu, -1);
        spin_counted(fd, TURNS);
        uint64_t words[3];
        EXPECT(read(fd, words, sizeof words), sizeof words);
        EXPECT(words[2], words[0] ? words[1] : 0);
        good += words[0] == 2 * TURNS + 3;
        close(fd);
    }
}

static void counts_software_clocks_without_privileges(void)
{
    struct perf_event_attr *clock = SOFTWARE(TASK_CLOCK);
    clock->exclude_kernel = false;
    int fd = open_event(clock, 0, -1);
    spin(TURNS);
    EXPECT_BETWEEN(count_of(fd), 10000, INT64_MAX);
}

static void refuses(void)
{
    int leader = open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    int member = open_event(HARDWARE(INSTRUCTIONS), 0, leader);
    EXPECT_REFUSAL(EACCES, HARDWARE(INSTRUCTIONS), -1, 0, -1);
    EXPECT_REFUSAL(EACCES, HARDWARE(INSTRUCTIONS), getppid(), -1, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS), -1, -1, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS), 0, 100000, -1);
    EXPECT_REFUSAL(ESRCH, HARDWARE(INSTRUCTIONS), INT32_MAX, -1, -1);
    EXPECT_REFUSAL(EBADF, HARDWARE(INSTRUCTIONS), 0, -1, STDERR_FILENO);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS), 0, -1, member);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS), 0, 0, leader);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .pinned = 1), 0, -1, leader);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .read_format = 1 << 20), 0, -1, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .sample_period = -1), 0, -1, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .freq = 1, .sample_freq = 1 << 30), 0, -1, -1);
    EXPECT_REFUSAL(
        EOPNOTSUPP,
        HARDWARE(INSTRUCTIONS, .sample_period = 1000, .sample_type = PERF_SAMPLE_BRANCH_STACK), 0,
        -1, -1);
    EXPECT_REFUSAL(EINVAL, HARDWARE(INSTRUCTIONS, .inherit = 1), 0, -1, leader);
    EXPECT_REFUSAL(
        EOVERFLOW,
        HARDWARE(INSTRUCTIONS, .sample_type = PERF_SAMPLE_CALLCHAIN, .sample_max_stack = 128), 0,
        -1, -1);
    EXPECT_REFUSAL(EOPNOTSUPP,
                   EVENT(PERF_TYPE_RAW, 0x81d0, .sample_period = 1000,
                         .sample_type = PERF_SAMPLE_ADDR, .precise_ip = 2),
                   0, -1, -1);
    EXPECT_REFUSAL(EBADF, HARDWARE(INSTRUCTIONS), -1, 0, -2);
    EXPECT_REFUSAL(EINVAL, HARDWARE(MAX), 0, -1, -1);
    EXPECT_REFUSAL(EINVAL, EVENT(PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_MAX), 0, -1, -1);
    EXPECT_REFUSAL(ENOENT, HARDWARE(BUS_CYCLES), 0, -1, -1);
    EXPECT_REFUSAL(ENOENT, EVENT(PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_NODE), 0, -1, -1);
    EXPECT_REFUSAL(ENOENT, EVENT(PERF_TYPE_RAW, 0xfffe), 0, -1, -1);
    struct perf_event_attr *newer = (void *)map_pages(1, PROT_READ | PROT_WRITE);
    *newer = *HARDWARE(INSTRUCTIONS);
    newer->size = 512;
    close(open_event(newer, 0, -1));
    ((char *)newer)[511] = 1;
    EXPECT_REFUSAL(E2BIG, newer, 0, -1, -1);
    EXPECT_BETWEEN(newer->size, PERF_ATTR_SIZE_VER7, 511);

    EXPECT(or_errno(ioctl(leader, PERF_EVENT_IOC_REFRESH, 1)), -EINVAL);
    EXPECT(or_errno(ioctl(leader, PERF_EVENT_IOC_PERIOD, &(uint64_t){5})), -EINVAL);
    EXPECT(or_errno(ioctl(leader, PERF_EVENT_IOC_SET_OUTPUT, member)), -EINVAL);
    EXPECT(or_errno(ioctl(leader, FIONREAD, &(int){0})), -ENOTTY);
    EXPECT(or_errno((long)mmap(NULL, 4 * PAGE, PROT_READ, MAP_SHARED, leader, 0)), -EINVAL);
    EXPECT(or_errno((long)mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, leader, 0)), -EINVAL);
    int inherited = open_event(HARDWARE(INSTRUCTIONS, .inherit = 1), 0, -1);
    EXPECT(or_errno((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, inherited, 0)), -EINVAL);
}

static void refuses_software_counts_out_of_reach(void)
{
    struct perf_event_attr *sampler =
        HARDWARE(INSTRUCTIONS, .sample_period = TURNS, .sample_type = PERF_SAMPLE_READ,
                 .read_format = PERF_FORMAT_GROUP);
    int release;
    pid_t child = fork_held(&release);
    if (!child)
        _exit(0);
    EXPECT_REFUSAL(EOPNOTSUPP, SOFTWARE(PAGE_FAULTS), child, -1, open_event(sampler, child, -1));
    EXPECT_REFUSAL(EOPNOTSUPP, sampler, child, -1, open_event(SOFTWARE(PAGE_FAULTS), child, -1));
    close(release);
    await(child);

    int leader = open_event(sampler, 0, -1), member = open_event(SOFTWARE(PAGE_FAULTS), 0, leader);
    uint64_t words[3];
    if (!(child = fork())) {
        EXPECT(read(leader, words, sizeof words), sizeof words);
        close(member);
        EXPECT(or_errno(read(leader, words, sizeof words)), -EIO);
        _exit(0);
    }
    await(child);
}

static void has_no_cycles(void)
{
    EXPECT_REFUSAL(ENOENT, HARDWARE(CPU_CYCLES), 0, -1, -1);
}

#define L1_MISSES (PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

static void *count_misses(void *unused)
{
    enum {
        LINES = 1 << 16
    };
    volatile uint8_t *lines = map_pages(LINES * 64 / PAGE, PROT_READ);
    int misses = open_event(EVENT(PERF_TYPE_HW_CACHE, L1_MISSES), 0, -1);
    for (size_t i = 0; i < LINES; i++)
        (void)lines[i * 64];
    EXPECT_BETWEEN(count_of(misses), LINES, LINES + 100);
    return unused;
}

/* The simulator starts while other threads are running and waiting. */
static void simulates(void)
{
    struct turnstile *turnstile = new_turnstile();
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, spin_when_told, turnstile));
    assert(!pthread_create(&thread, NULL, count_misses, NULL) && !pthread_join(thread, NULL));
    count_misses(NULL);
    int fd = open_event(HARDWARE(CPU_CYCLES, .disabled = 1), 0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 0);
    spin_counted(fd, TURNS);
    uint64_t cycles = count_of(fd);
    EXPECT_BETWEEN(cycles, TURNS / 2, 2 * TURNS);
    CONTROL(fd, ENABLE, 0);
    spin(1000);
    EXPECT_BETWEEN(read_page(page) - cycles, 500, 20000);
    printf("%lu\n", cycles);
}

static void *open_and_end(void *unused)
{
    open_event(HARDWARE(INSTRUCTIONS), 0, -1);
    return unused;
}

static void *open_when_told(void *pipe_end)
{
    assert(!read((int)(long)pipe_end, &(char){0}, 1));
    counts_exactly();
    return NULL;
}

/* One thread has all code translated again, and ends before another has noticed. */
static void sleeps_through_a_flush(void)
{
    int ends[2];
    pthread_t sleeper, opener;
    assert(!pipe(ends) && !pthread_create(&sleeper, NULL, open_when_told, (void *)(long)ends[0]));
    usleep(10000);
    assert(!pthread_create(&opener, NULL, open_and_end, NULL) && !pthread_join(opener, NULL));
    start_thread_and_child();
    assert(!close(ends[1]) && !pthread_join(sleeper, NULL));
}

static void prints_times(void)
{
    uint64_t words[3];
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .read_format = TIMES), 0, -1);
    spin_counted(fd, TURNS);
    EXPECT(read(fd, words, sizeof words), sizeof words);
    printf("%lu %lu\n", words[1] / 10, words[2] / 10);
}

static void counts_a_traced_child(void)
{
    int release, status;
    pid_t child = fork_held(&release);
    if (!child) {
        spin(TURNS);
        _exit(0);
    }
    if (ptrace(PTRACE_SEIZE, child, 0, 0))
        assert(errno == EPERM);
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS), child, -1);
    open_event(HARDWARE(CPU_CYCLES), child, -1);
    close(release);
    assert(wait(&status) == child && !status);
    EXPECT_ABOUT(count_of(fd), TURNS);
}

static void misses_a_native_child(void)
{
    int status;
    pid_t child = fork();
    if (!child) {
        if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
            execl("/bin/true", "true", NULL);
        _exit(0);
    }
    assert(wait(&status) == child);
    if (!WIFSTOPPED(status))
        exit(77);
    int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1), child, -1);
    CONTROL(fd, ENABLE, 0);
    assert(!ptrace(PTRACE_CONT, child, 0, 0));
    await(child);
    CONTROL(fd, DISABLE, 0);
    EXPECT(or_errno(read(fd, &(uint64_t){0}, sizeof(uint64_t))), -EIO);
}

MAIN(CASE(counts_a_traced_child), CASE(misses_a_native_child), CASE(sleeps_through_a_flush),
     CASE(prints_times), CASE(counts_exactly), CASE(counts_through_signals),
     CASE(reads_every_format), CASE(leads_software_events), CASE(follows_a_software_leader),
     CASE(inherits), CASE(spins), CASE(starts_at_exec), CASE(counts_a_running_thread),
     CASE(counts_a_running_child), CASE(counts_children_as_they_start),
     CASE(keeps_a_killed_childs_count), CASE(reads_descriptor_50), CASE(is_a_descriptor),
     CASE(outlives_its_leader), CASE(lasts_as_long_as_a_childs_copy), CASE(reads_registers),
     CASE(is_switched_by_prctl), CASE(counts_on_each_cpu), CASE(counts_on_its_current_cpu),
     CASE(counts_software_clocks_without_privileges), CASE(refuses),
     CASE(refuses_software_counts_out_of_reach), CASE(has_no_cycles), CASE(simulates))
