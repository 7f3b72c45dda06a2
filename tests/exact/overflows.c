/* Overflow signals and samples, with perf_event_open. */
#include "counters.h"

#include <asm/perf_regs.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

enum {
    ROUNDS = 20000,
    ROUND_LENGTH = 13,
    SAMPLE_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ,
};

/* It enables the event, and runs rounds of ten one-byte instructions, an addition of doubles, and a
 * loop's two. RBX has the rounds that are left. */
void run_rounds(int fd, long rounds);
extern const char round_start[], round_addition[], round_branch[];
__asm__(".text; run_rounds: push %rbx; mov %rsi, %rbx; mov $16, %eax; mov $0x2400, %esi\n"
        "xor %edx, %edx; syscall\n"
        "round_start: .rept 10; nop; .endr; round_addition: addsd %xmm0, %xmm0; dec %rbx\n"
        "round_branch: jnz round_start\n"
        "mov $16, %eax; inc %esi; syscall; pop %rbx; ret");

static const char *address_in_round(uint64_t place)
{
    return place <= 10 ? round_start + place : place == 11 ? round_addition + 4 : round_branch;
}

struct sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t period, count;
    uint64_t rest[];
};

/* The ring must not wrap. */
static const void *next_record(struct perf_event_mmap_page *page)
{
    if (page->data_tail == page->data_head)
        return NULL;
    const struct perf_event_header *record =
        (void *)((char *)page + page->data_offset + page->data_tail % page->data_size);
    page->data_tail += record->size;
    return record;
}

static void direct_signal(int fd, int number, pid_t tid)
{
    assert(!fcntl(fd, F_SETFL, O_ASYNC) && !fcntl(fd, F_SETSIG, number));
    assert(!fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}));
    assert(fcntl(fd, F_GETFL) & O_ASYNC);
}

static volatile struct {
    int count, code, fd;
    greg_t pc, rounds_left;
} seen;

static void note(int number, siginfo_t *info, void *context)
{
    (void)number;
    seen.code = info->si_code;
    seen.fd = info->si_fd;
    seen.pc = registers_of(context)[REG_RIP];
    seen.rounds_left = registers_of(context)[REG_RBX];
    seen.count++;
}

static void signals_with_no_skid(void)
{
    handle(SIGIO, note, 0);
    for (uint64_t period = 1; period < 100000; period += period < 40 ? 1 : period / 3) {
        int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .sample_period = 1 << 30), 0, -1);
        direct_signal(fd, SIGIO, gettid());
        CONTROL(fd, REFRESH, 1);
        CONTROL(fd, DISABLE, 0);
        CONTROL(fd, RESET, 0);
        CONTROL(fd, PERIOD, &period);
        seen.count = 0;
        run_rounds(fd, ROUNDS);
        EXPECT(seen.count, 1);
        EXPECT(count_of(fd), period);
        assert(seen.code == POLL_HUP && seen.fd == fd);
        EXPECT(seen.pc, (greg_t)address_in_round(period % ROUND_LENGTH));
        EXPECT(ROUNDS - seen.rounds_left, (period + 1) / ROUND_LENGTH);
        close(fd);
    }
}

static void signals_each_overflow(void)
{
    handle(SIGIO, note, 0);
    int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .sample_period = 1000), 0, -1);
    assert(!fcntl(fd, F_SETFL, O_ASYNC) && !fcntl(fd, F_SETOWN, getpid()));
    run_rounds(fd, ROUNDS);
    EXPECT(seen.count, count_of(fd) / 1000);
    EXPECT(seen.code, SI_KERNEL);
}

static void signals_the_parent(void)
{
    int release;
    pid_t child = fork_held(&release);
    if (!child) {
        spin(10500);
        _exit(0);
    }
    handle(SIGRTMIN, note, SA_RESTART);
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .sample_period = 1000), child, -1);
    direct_signal(fd, SIGRTMIN, gettid());
    close(release);
    await(child);
    EXPECT(seen.count, count_of(fd) / 1000);
    assert(seen.count >= 10 && seen.code == POLL_IN && seen.fd == fd);
}

static void traps(void)
{
    handle(SIGTRAP, note, 0);
    int fd = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .sample_period = 10000, .sigtrap = 1,
                                 .remove_on_exec = 1),
                        0, -1);
    run_rounds(fd, ROUNDS);
    EXPECT(seen.count, count_of(fd) / 10000);
    EXPECT(seen.code, 6);
}

/* `address` is where each sample must be, or NULL for the instruction that the count leads to. */
static void check_samples(struct perf_event_attr *attr, uint64_t period, const char *address)
{
    attr->disabled = 1;
    attr->sample_period = period;
    attr->sample_type = SAMPLE_FIELDS;
    int fd = open_event(attr, 0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 256);
    run_rounds(fd, ROUNDS);
    uint64_t count = 0;
    for (const struct sample *sample; (sample = next_record(page));) {
        count += period;
        assert(sample->header.type == PERF_RECORD_SAMPLE && sample->header.size == sizeof *sample);
        assert((pid_t)sample->tid == gettid() && sample->period == period);
        EXPECT(sample->count, count);
        if (count <= ROUNDS * ROUND_LENGTH)
            EXPECT(sample->ip, (int64_t)(address ?: address_in_round((count - 1) % ROUND_LENGTH)));
    }
    assert(count);
    EXPECT(count / period, count_of(fd) / period);
    munmap(page, 257 * PAGE);
    close(fd);
}

static void samples_with_no_skid(void)
{
    check_samples(HARDWARE(INSTRUCTIONS), 17, NULL);
    check_samples(HARDWARE(INSTRUCTIONS), 1009, NULL);
    check_samples(HARDWARE(BRANCH_INSTRUCTIONS), 1, round_branch);
    check_samples(HARDWARE(BRANCH_INSTRUCTIONS), 777, round_branch);
    check_samples(EVENT(PERF_TYPE_RAW, 0x01c7), 999, round_addition); /* scalar doubles */
}

static void samples_cycles(void)
{
    int fd = open_event(
        HARDWARE(CPU_CYCLES, .disabled = 1, .sample_period = 5000, .sample_type = SAMPLE_FIELDS), 0,
        -1);
    struct perf_event_mmap_page *page = map_event(fd, 16);
    run_rounds(fd, 10 * ROUNDS);
    uint64_t count = 0;
    for (const struct sample *sample; (sample = next_record(page));) {
        count += 5000;
        EXPECT_BETWEEN(sample->count, count, count + 50);
        EXPECT_BETWEEN(sample->ip, (int64_t)round_start, (int64_t)round_branch);
    }
    assert(count);
    EXPECT(count / 5000, count_of(fd) / 5000);
}

static uint64_t cpu_ns(void)
{
    struct timespec now;
    assert(!clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now));
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void samples_the_clocks(void)
{
    enum {
        PERIOD = 100000
    };
    struct perf_event_attr *attrs[] = {
        SOFTWARE(CPU_CLOCK, .sample_period = PERIOD),
        SOFTWARE(TASK_CLOCK, .sample_freq = 1000000000 / PERIOD, .freq = 1)};
    for (int i = 0; i < 2; i++) {
        attrs[i]->disabled = 1;
        attrs[i]->sample_type = SAMPLE_FIELDS;
        int fd = open_event(attrs[i], 0, -1);
        struct perf_event_mmap_page *page = map_event(fd, 256);
        uint64_t start = cpu_ns();
        run_rounds(fd, 500 * ROUNDS);
        uint64_t taken = cpu_ns() - start, count = 0, in_loop = 0;
        for (const struct sample *sample; (sample = next_record(page)); count++) {
            EXPECT(sample->period, PERIOD);
            in_loop += sample->ip == (uint64_t)round_start;
        }
        EXPECT_BETWEEN(count_of(fd), taken / 2, taken * 2);
        EXPECT_BETWEEN(count, count_of(fd) / PERIOD / 2, count_of(fd) / PERIOD);
        EXPECT_BETWEEN(in_loop, count / 2 + 1, count);
        close(fd);
    }
}

/* Nearly all of the time goes in the kernel's filling of a buffer. */
static void samples_a_clock_in_system_calls(void)
{
    static char buffer[1 << 22];
    int zeros = open("/dev/zero", O_RDONLY);
    for (int excludes = 0; excludes < 2; excludes++) {
        struct perf_event_attr *attr =
            SOFTWARE(CPU_CLOCK, .sample_period = 100000, .sample_type = SAMPLE_FIELDS);
        attr->exclude_kernel = excludes;
        int fd = open_event(attr, 0, -1);
        struct perf_event_mmap_page *page = map_event(fd, 256);
        while (count_of(fd) < 30000000)
            EXPECT(read(zeros, buffer, sizeof buffer), sizeof buffer);
        CONTROL(fd, DISABLE, 0);
        uint64_t due = count_of(fd) / 100000, count = 0, at_call = 0;
        for (const struct sample *sample; (sample = next_record(page)); count++)
            at_call += !memcmp((char *)sample->ip - 2, "\x0f\x05", 2);
        if (excludes)
            EXPECT_BETWEEN(count, 0, due / 2);
        else
            EXPECT_BETWEEN(at_call, due / 2, due);
        close(fd);
    }
}

static void samples_registers_and_stack(void)
{
    uint64_t fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    int fd =
        open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .sample_period = ROUNDS / 2 + 1,
                            .sample_type = SAMPLE_FIELDS | fields,
                            .sample_regs_user = 1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_IP,
                            .sample_stack_user = 16, .sample_max_stack = 2),
                   0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1);
    run_rounds(fd, ROUNDS);
    const struct sample *sample = next_record(page);
    const uint64_t *rest = sample->rest;
    /* run_rounds keeps no frame, so the first frame is this function's. */
    uint64_t wanted[] = {3,
                         PERF_CONTEXT_USER,
                         (uint64_t)round_branch,
                         (uint64_t)__builtin_return_address(0),
                         PERF_SAMPLE_REGS_ABI_64,
                         ROUNDS / 2 - 1,
                         (uint64_t)round_start,
                         16};
    assert(!memcmp(rest, wanted, sizeof wanted) && rest[10] == 16);
    EXPECT_BETWEEN(rest[9] - (uint64_t)samples_registers_and_stack, 1, 1000);
    EXPECT(sample->header.size, sizeof *sample + 11 * 8);
}

/* The system call that ends the child overflows the counter, and its frame pointer is bad. */
static void samples_the_last_instruction(void)
{
    int release;
    pid_t child = fork_held(&release);
    if (!child)
        __asm__ volatile("mov $8, %%ebp; xor %%esp, %%esp; syscall" ::"a"(SYS_exit_group), "D"(0));
    int fd = open_event(HARDWARE(INSTRUCTIONS, .sample_period = 1, .sample_stack_user = 64,
                                 .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
                        child, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1024);
    close(release);
    await(child);
    uint64_t count = 0;
    while (next_record(page))
        count++;
    EXPECT(count, count_of(fd));
}

static void counts_lost_samples(void)
{
    int fd = open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .sample_period = 10,
                                 .sample_type = PERF_SAMPLE_IP, .read_format = 1 << 4),
                        0, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1);
    run_rounds(fd, ROUNDS);
    uint64_t kept = 0, words[2];
    while (next_record(page))
        kept++;
    assert(read(fd, words, sizeof words) == sizeof words && kept == PAGE / 16 - 1);
    EXPECT(kept + words[1], ROUNDS / 10);
    run_rounds(fd, 10);
    const struct perf_event_header *lost = next_record(page);
    EXPECT(lost->type, PERF_RECORD_LOST);
    EXPECT(*(uint64_t *)((char *)page + PAGE), words[1]); /* the record wraps around */
}

/* Each sample has 32 KiB of the stack, so that they fill most of two large rings side by side. */
static void fills_large_rings(void)
{
    struct perf_event_attr *attr =
        HARDWARE(INSTRUCTIONS, .disabled = 1, .sample_period = 200, .sample_stack_user = 1 << 15,
                 .sample_type = SAMPLE_FIELDS | PERF_SAMPLE_STACK_USER);
    int fds[2] = {open_event(attr, 0, -1), open_event(attr, 0, -1)};
    struct perf_event_mmap_page *pages[2] = {map_event(fds[0], 16384), map_event(fds[1], 16384)};
    for (int i = 0; i < 2; i++)
        run_rounds(fds[i], ROUNDS);
    for (int i = 0; i < 2; i++) {
        uint64_t count = 0;
        for (const struct sample *sample; (sample = next_record(pages[i])); count++)
            EXPECT(sample->count, (count + 1) * 200);
        EXPECT(count, ROUNDS * ROUND_LENGTH / 200);
        assert(!munmap(pages[i], 16385 * PAGE));
    }
}

static void shares_a_ring(void)
{
    int first = open_event(HARDWARE(INSTRUCTIONS, .disabled = 1, .sample_period = 13000,
                                    .sample_type = PERF_SAMPLE_ID),
                           0, -1);
    int second = open_event(
        HARDWARE(BRANCH_INSTRUCTIONS, .sample_period = 500, .sample_type = PERF_SAMPLE_ID), 0,
        first);
    struct perf_event_mmap_page *page = map_event(first, 1);
    uint64_t id, counts[2] = {0};
    CONTROL(second, SET_OUTPUT, first);
    CONTROL(second, ID, &id);
    run_rounds(first, ROUNDS);
    CONTROL(first, PAUSE_OUTPUT, 1);
    run_rounds(first, ROUNDS);
    for (const uint64_t *record; (record = next_record(page));)
        counts[record[1] == id]++;
    assert(counts[0] == 20 && counts[1] == 40);
}

/* Either of the two may own the ring. */
static void shares_a_ring_with_software_events(void)
{
    for (int owner = 0; owner < 2; owner++) {
        uint64_t type = PERF_SAMPLE_ID | PERF_SAMPLE_TIME, id, counts[2] = {0}, last[2] = {0};
        int fds[] = {open_event(HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .sample_period = 500,
                                         .sample_type = type),
                                0, -1),
                     open_event(SOFTWARE(PAGE_FAULTS, .disabled = 1, .sample_period = 1,
                                         .sample_type = type),
                                0, -1)};
        struct perf_event_mmap_page *page = map_event(fds[owner], 16);
        CONTROL(fds[!owner], SET_OUTPUT, fds[owner]);
        CONTROL(fds[1], ID, &id);
        run_rounds(fds[0], ROUNDS);
        CONTROL(fds[1], ENABLE, 0);
        *(volatile uint8_t *)map_pages(1, PROT_READ | PROT_WRITE) = 1;
        CONTROL(fds[1], DISABLE, 0);
        for (const uint64_t *record; (record = next_record(page)); counts[record[2] == id]++)
            last[record[2] == id] = record[1];
        EXPECT(counts[0], ROUNDS / 500);
        EXPECT_BETWEEN(counts[1], 1, INT64_MAX);
        EXPECT(counts[1], count_of(fds[1]));
        EXPECT_BETWEEN(last[1] - last[0], 1, 60000000000);
        assert(!munmap(page, 17 * PAGE) && !close(fds[0]) && !close(fds[1]));
    }
}

static int polled(int fd, int timeout)
{
    struct pollfd entry = {fd, POLLIN | POLLOUT};
    int ready = poll(&entry, 1, timeout);
    EXPECT(ready, !!entry.revents);
    return entry.revents;
}

static void wakes_up(void)
{
    int fd = open_event(
        HARDWARE(BRANCH_INSTRUCTIONS, .disabled = 1, .sample_period = 100, .wakeup_events = 3), 0,
        -1);
    EXPECT(polled(fd, -1), POLLHUP);
    map_event(fd, 1);
    run_rounds(fd, 200);
    EXPECT(polled(fd, 150), 0);
    run_rounds(fd, 100);
    EXPECT(polled(fd, -1), POLLIN);
    EXPECT(polled(fd, 0), 0);

    int epoll = epoll_create1(0);
    struct epoll_event result;
    assert(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.u64 = 7}}));
    run_rounds(fd, 300);
    assert(epoll_wait(epoll, &result, 1, -1) == 1 && result.events == EPOLLIN &&
           result.data.u64 == 7);
    EXPECT(epoll_wait(epoll, &result, 1, 0), 0);

    run_rounds(fd, 300);
    for (int ready = 1; ready >= 0; ready--) {
        fd_set set = {0};
        FD_SET(fd, &set);
        EXPECT(select(fd + 1, &set, NULL, NULL, &(struct timeval){0}), ready);
    }
}

static void hangs_up(void)
{
    for (int is_killed = 0; is_killed < 2; is_killed++) {
        int release;
        pid_t child = fork_held(&release);
        if (!child) {
            usleep(20000);
            _exit(is_killed ? raise(SIGKILL) : 0);
        }
        int fd = open_event(HARDWARE(INSTRUCTIONS), child, -1);
        map_event(fd, 1);
        EXPECT(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
        close(release);
        EXPECT(polled(fd, -1), POLLHUP);
        assert(wait(NULL) == child);
    }
}

static void describes_tasks_and_mappings(void)
{
    int release, kinds[PERF_RECORD_MAX] = {0}, libraries = 0;
    pid_t child = fork_held(&release);
    if (!child)
        execl("/bin/sh", "sh", "-c", "(exit 0)", NULL);
    int fd = open_event(
        HARDWARE(INSTRUCTIONS, .disabled = 1, .enable_on_exec = 1, .comm = 1, .mmap = 1, .task = 1),
        child, -1);
    struct perf_event_mmap_page *page = map_event(fd, 4);
    close(release);
    await(child);
    for (const struct perf_event_header *record; (record = next_record(page));) {
        const char *body = (const char *)(record + 1);
        kinds[record->type]++;
        if (record->type == PERF_RECORD_COMM)
            assert(record->misc == PERF_RECORD_MISC_COMM_EXEC && !strcmp(body + 8, "sh"));
        libraries += record->type == PERF_RECORD_MMAP && strstr(body + 32, "/libc.so");
        EXPECT(((const pid_t *)body)[record->type == PERF_RECORD_FORK], child);
    }
    assert(kinds[PERF_RECORD_COMM] == 1 && kinds[PERF_RECORD_FORK] == 1 &&
           kinds[PERF_RECORD_EXIT] == 1 && libraries == 1);
}

static void *sample_thread(void *unused)
{
    check_samples(HARDWARE(INSTRUCTIONS), 101, NULL);
    check_samples(HARDWARE(BRANCH_INSTRUCTIONS), 7, round_branch);
    return unused;
}

static void samples_in_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert(!pthread_create(&threads[i], NULL, sample_thread, NULL));
    for (int i = 0; i < 4; i++)
        assert(!pthread_join(threads[i], NULL));
}

static void records_each_childs_count(void)
{
    cpu_set_t here = {0};
    int cpu = sched_getcpu();
    CPU_SET(cpu, &here);
    assert(!sched_setaffinity(0, sizeof here, &here));
    int fd = try_event(HARDWARE(BRANCH_INSTRUCTIONS, .inherit = 1, .inherit_stat = 1), 0, cpu, -1);
    struct perf_event_mmap_page *page = map_event(fd, 1);
    for (int turns = ROUNDS; turns <= 2 * ROUNDS; turns += ROUNDS) {
        pid_t child = fork();
        if (!child) {
            spin(turns);
            _exit(0);
        }
        await(child);
        const struct {
            struct perf_event_header header;
            uint32_t pid, tid;
            uint64_t count;
        } *record = next_record(page);
        assert(record && record->header.type == PERF_RECORD_READ && !next_record(page));
        EXPECT(record->tid, child);
        EXPECT_ABOUT(record->count, turns);
    }
}

MAIN(CASE(signals_with_no_skid), CASE(signals_each_overflow), CASE(signals_the_parent), CASE(traps),
     CASE(samples_with_no_skid), CASE(samples_cycles), CASE(samples_the_clocks),
     CASE(samples_a_clock_in_system_calls), CASE(samples_registers_and_stack),
     CASE(samples_the_last_instruction), CASE(counts_lost_samples), CASE(fills_large_rings),
     CASE(shares_a_ring), CASE(shares_a_ring_with_software_events), CASE(wakes_up), CASE(hangs_up),
     CASE(describes_tasks_and_mappings), CASE(samples_in_threads), CASE(records_each_childs_count))
