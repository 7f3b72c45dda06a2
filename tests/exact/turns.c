/* Threads that wait for each other in every way. Most cases also print the order in which their
 * threads ran, which natively differs from run to run. */
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    THREADS = 4,
    HANDOVERS = 2000,
    MS = 1000000,
    UNSUPPORTED = 77
};

static pthread_t threads[THREADS];
static _Atomic unsigned long order;
static _Atomic long turn;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void note(long who)
{
    order = order * 31 + who;
}

static void work(long rounds)
{
    for (volatile long i = 0; i < rounds; i++)
        continue;
}

static void *(*as_start(void (*body)(long)))(void *)
{
    return (void *(*)(void *))(void (*)(void))body;
}

static pthread_t start(void (*body)(long), long number)
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, as_start(body), (void *)number));
    return thread;
}

static void run(int count, void (*body)(long))
{
    for (long i = 0; i < count; i++)
        threads[i] = start(body, i);
    for (int i = 0; i < count; i++)
        assert(!pthread_join(threads[i], NULL));
    /* The same work for any order. */
    char text[17] = {[16] = '\n'};
    for (int i = 0; i < 16; i++)
        text[i] = 'a' + (order >> 4 * i & 15);
    assert(write(1, text, sizeof text) == sizeof text);
}

static long now(clockid_t clock)
{
    struct timespec time;
    assert(!clock_gettime(clock, &time));
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static struct timespec after(clockid_t clock, long length)
{
    long then = now(clock) + length;
    return (struct timespec){then / MS / 1000, then % (1000 * MS)};
}

/* Locks */

static void race(long self)
{
    for (int i = 0; i < 3000000; i++)
        atomic_store_explicit(&order, order * 31 + self, memory_order_relaxed);
}

static void races(void)
{
    run(THREADS, race);
}

static void contend(long self)
{
    for (int i = 0; i < 2000; i++) {
        assert(!pthread_mutex_lock(&mutex));
        note(self);
        turn = turn + 1;
        work(order % 2000);
        assert(!pthread_mutex_unlock(&mutex));
    }
}

static void contends_for_a_mutex(void)
{
    run(THREADS, contend);
    assert(turn == THREADS * 2000);
}

static void make_mutex(int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    assert(!pthread_mutexattr_init(&attributes) && !set(&attributes, value));
    if (pthread_mutex_init(&mutex, &attributes))
        exit(UNSUPPORTED);
}

static void inherits_priority(void)
{
    make_mutex(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    contends_for_a_mutex();
}

static void die_with_lock(long self)
{
    int status = pthread_mutex_lock(&mutex);
    assert(status == (turn++ ? EOWNERDEAD : 0));
    assert(!status || !pthread_mutex_consistent(&mutex));
    note(self);
    work(3000000);
}

static void outlives_a_locks_owner(void)
{
    make_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    run(THREADS, die_with_lock);
}

static void take_turn_by_condition(long self)
{
    for (int i = 0; i < HANDOVERS; i++) {
        pthread_mutex_lock(&mutex);
        for (; turn % THREADS != self; note(self))
            pthread_cond_wait(&condition, &mutex);
        turn++;
        pthread_cond_broadcast(&condition);
        pthread_mutex_unlock(&mutex);
    }
}

static void waits_for_a_condition(void)
{
    run(THREADS, take_turn_by_condition);
}

static sem_t *semaphores;

static void take_turn_by_semaphore(long self)
{
    for (int i = 0; i < HANDOVERS / 10; i++) {
        assert(!sem_wait(&semaphores[self]));
        note(self);
        assert(!sem_post(&semaphores[!self]));
        work(order % 1000);
    }
}

static void shares_semaphores(void)
{
    semaphores = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert(!sem_init(&semaphores[0], true, 1) && !sem_init(&semaphores[1], true, 0));
    run(2, take_turn_by_semaphore);
}

static uint32_t words[2];

static void requeue_or_wait(long self)
{
    if (self) {
        assert(!syscall(SYS_futex, &words[0], FUTEX_WAIT_PRIVATE, 0, NULL));
        return;
    }
    for (long moved = 0; moved < THREADS - 1; usleep(1000))
        moved += syscall(SYS_futex, &words[0], FUTEX_CMP_REQUEUE_PRIVATE, 0, 1, &words[1], 0);
    assert(!syscall(SYS_futex, &words[0], FUTEX_WAKE_PRIVATE, THREADS));
    assert(syscall(SYS_futex, &words[1], FUTEX_WAKE_PRIVATE, 1) == 1);
    assert(syscall(SYS_futex, &words[0], FUTEX_WAKE_OP_PRIVATE, 1, THREADS, &words[1],
                   FUTEX_OP(FUTEX_OP_SET, 7, FUTEX_OP_CMP_EQ, 0)) == THREADS - 2);
    assert(words[1] == 7);
}

static void requeues(void)
{
    run(THREADS, requeue_or_wait);
}

/* Spinning */

#define SPINS(name, waiting)                                                                       \
    static void name##_body(long self)                                                             \
    {                                                                                              \
        for (int i = 0; i < HANDOVERS; i++) {                                                      \
            waiting;                                                                               \
            work(1000);                                                                            \
            turn = !self;                                                                          \
        }                                                                                          \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        run(2, name##_body);                                                                       \
    }

static bool is_my_turn(long self)
{
    pthread_mutex_lock(&mutex);
    bool is_mine = turn == self;
    pthread_mutex_unlock(&mutex);
    return is_mine;
}

static volatile long spin_count;

SPINS(spins_with_pause, while (turn != self) __builtin_ia32_pause())
SPINS(spins_without_pause, while (turn != self) continue)
SPINS(spins_with_yield, while (turn != self) sched_yield())
SPINS(spins_on_a_mutex, while (!is_my_turn(self)) continue)
SPINS(spins_with_exchange, while (!atomic_compare_exchange_weak(&turn, &(long){self}, 2)) continue)
SPINS(spins_and_counts, long count = 0; while (turn != self) count++; spin_count = count)

SPINS(spins_with_jrcxz, __asm__ volatile("1: mov %0, %%rcx; sub %1, %%rcx; jrcxz 1b"
                                         :
                                         : "m"(turn), "r"((long)!self)
                                         : "rcx", "memory"))

/* The work of those, with no waiting. */
static void works_alone(void)
{
    for (int i = 0; i < 2 * HANDOVERS; i++)
        work(1000);
}

static void sleep_or_spin(long self)
{
    if (!self)
        turn = !usleep(200000);
    while (!turn)
        if (self == 1)
            __builtin_ia32_pause();
}

static void spins_during_a_sleep(void)
{
    run(3, sleep_or_spin);
}

/* As an interpreter's loop may, it has no backward branch that is direct. */
static void dispatch_until_told(long self)
{
    if (self)
        turn = 1;
    __asm__ volatile("1: lea 1b(%%rip), %%rax; lea 2f(%%rip), %%rcx;"
                     "cmpq $0, %0; cmovne %%rcx, %%rax; jmp *%%rax; 2:"
                     :
                     : "m"(turn)
                     : "rax", "rcx", "memory");
}

static void spins_indirectly(void)
{
    run(2, dispatch_until_told);
}

/* Its registers stay the same, as a spinning thread's do. */
static void count_in_memory(long self)
{
    static long left[THREADS] = {0, 20000000, 20000000};
    if (self)
        __asm__ volatile("1: decq %0; jnz 1b" : "+m"(left[self]));
    for (turn++; !self && turn < 3;)
        usleep(100000);
}

static void progresses_in_memory(void)
{
    run(3, count_in_memory);
}

/* Descriptors */

static int channels[2][2];
static void (*await_input)(int fd);

static void echo(long self)
{
    uint64_t word = 1;
    for (int i = 0; i < HANDOVERS / 4; i++) {
        assert(self || write(channels[1][1], &word, sizeof word) == sizeof word);
        if (await_input)
            await_input(channels[self][0]);
        assert(read(channels[self][0], &word, sizeof word) == sizeof word);
        assert(!self || write(channels[0][1], &word, sizeof word) == sizeof word);
        note(self);
    }
}

static void talks_through_pipes(void)
{
    assert(!pipe(channels[0]) && !pipe(channels[1]));
    run(2, echo);
}

static void talks_through_eventfds(void)
{
    for (int i = 0; i < 2; i++)
        channels[i][0] = channels[i][1] = eventfd(0, 0);
    run(2, echo);
}

static void poll_in_each_way(int fd)
{
    static _Thread_local int way;
    fd_set set = {0};
    FD_SET(fd, &set);
    struct epoll_event event = {EPOLLIN};
    int poller = epoll_create1(0);
    assert(!epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
    way = (way + 1) % 3;
    assert(1 == (way == 0   ? poll(&(struct pollfd){fd, POLLIN}, 1, -1)
                 : way == 1 ? select(fd + 1, &set, NULL, NULL, &(struct timeval){50})
                            : epoll_wait(poller, &event, 1, 50000)));
    assert(FD_ISSET(fd, &set) && !close(poller));
}

static void polls_sockets(void)
{
    for (int i = 0; i < 2; i++)
        assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, channels[i]));
    await_input = poll_in_each_way;
    run(2, echo);
}

static void write_or_read_much(long self)
{
    static char bytes[2][4 << 20];
    int fd = open("fifo", self ? O_WRONLY : O_RDONLY);
    if (self)
        assert(write(fd, bytes[1], sizeof *bytes) == sizeof *bytes);
    for (long size; !self && (size = read(fd, bytes[0], 50000)); turn += size)
        note(size);
    assert(!close(fd));
}

static void overfills_a_fifo(void)
{
    assert(!mkfifo("fifo", 0600));
    run(2, write_or_read_much);
    assert(turn == 4 << 20 && !unlink("fifo"));
}

static void lock_file(long self)
{
    int fd = open("lock", O_CREAT | O_RDWR, 0600);
    assert(!flock(fd, LOCK_EX));
    note(self);
    work(2000000);
    assert(!close(fd));
}

static void locks_a_file(void)
{
    run(2, lock_file);
}

static int faults;
static uint8_t *lazy_page;

static void touch_or_fill(long self)
{
    struct uffd_msg message;
    static _Alignas(PAGE) uint8_t source[PAGE] = {42};
    if (!self) {
        assert(*(volatile uint8_t *)lazy_page == 42);
        return;
    }
    assert(read(faults, &message, sizeof message) == sizeof message);
    assert(!ioctl(faults, UFFDIO_COPY, &(struct uffdio_copy){(long)lazy_page, (long)source, PAGE}));
}

static void waits_for_a_page(void)
{
    lazy_page = map_pages(1, PROT_READ | PROT_WRITE);
    faults = syscall(SYS_userfaultfd, 0);
    if (faults < 0)
        exit(UNSUPPORTED);
    assert(!ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}));
    assert(
        !ioctl(faults, UFFDIO_REGISTER,
               &(struct uffdio_register){{(long)lazy_page, PAGE}, UFFDIO_REGISTER_MODE_MISSING}));
    run(2, touch_or_fill);
}

/* Time */

static void time_out(long self)
{
    long began = now(CLOCK_MONOTONIC), length = (THREADS - self) * 20 * MS;
    struct timespec date = after(CLOCK_REALTIME, length), moment = after(CLOCK_MONOTONIC, length);
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&own);
    if (self == 0)
        assert(pthread_cond_timedwait(&never, &own, &date) == ETIMEDOUT);
    else if (self == 1)
        assert(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL));
    else if (self == 2)
        assert(!poll(NULL, 0, length / MS));
    else
        assert(!usleep(length / 1000));
    assert(now(CLOCK_MONOTONIC) - began >= length);
    note(now(CLOCK_MONOTONIC));
}

static void times_out(void)
{
    run(THREADS, time_out);
}

static void work_until_deadline(long self)
{
    for (long end = now(CLOCK_MONOTONIC) + 10 * MS; now(CLOCK_MONOTONIC) < end; note(self))
        work(100);
}

static void follows_the_clock(void)
{
    run(THREADS, work_until_deadline);
}

/* Signals */

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    note(number);
    turn++;
}

static void interrupt_or_wait(long self)
{
    sigset_t none = {0}, one = {0};
    sigaddset(&one, SIGUSR1);
    sem_t never;
    sem_init(&never, false, 0);
    char byte;
    if (!self) {
        for (int i = 0; i < 7; i++) {
            usleep(20000);
            assert(!pthread_kill(threads[1], SIGUSR1));
        }
        return;
    }
    struct timespec left;
    assert(nanosleep(&(struct timespec){100}, &left) && errno == EINTR && left.tv_sec == 99);
    assert(sem_wait(&never) && errno == EINTR);
    assert(read(channels[0][0], &byte, 1) < 0 && errno == EINTR);
    while (turn < 4)
        note(spin_count++);
    assert(!pthread_sigmask(SIG_BLOCK, &one, NULL));
    assert(ppoll(NULL, 0, NULL, &none) < 0 && errno == EINTR && turn == 5);
    assert(sigsuspend(&none) && turn == 6);
    assert(sigwaitinfo(&one, NULL) == SIGUSR1 && turn == 6);
}

static void interrupts_waits(void)
{
    handle(SIGUSR1, note_signal, 0);
    assert(!pipe(channels[0]));
    run(2, interrupt_or_wait);
}

static void cancel_or_read(long self)
{
    char byte;
    if (self) {
        assert(read(channels[0][0], &byte, 1) == 1 && turn == 1);
        assert(read(channels[0][0], &byte, 1) && !"cancelled");
    }
    assert(!usleep(20000) && !pthread_kill(threads[1], SIGUSR1));
    assert(!usleep(20000) && write(channels[0][1], "x", 1) == 1);
    assert(!usleep(20000) && !setuid(getuid()) && !pthread_cancel(threads[1]));
}

static void restarts_and_cancels(void)
{
    handle(SIGUSR1, note_signal, SA_RESTART);
    assert(!pipe(channels[0]));
    run(2, cancel_or_read);
}

static void work_until_alarm(long self)
{
    while (turn < 5)
        note(self);
}

static void hears_the_alarm(void)
{
    struct itimerval times = {{0, 3000}, {0, 3000}}, once = {.it_value = {0, 20000}};
    handle(SIGALRM, note_signal, 0);
    assert(!alarm(100) && alarm(0) == 100);
    for (int i = 0; i < 2; i++) {
        long began = now(CLOCK_MONOTONIC);
        assert(!setitimer(ITIMER_REAL, &once, NULL));
        assert(i ? pause() : (int)sleep(100));
        assert(now(CLOCK_MONOTONIC) - began >= 20 * MS && turn == i + 1);
    }
    assert(!setitimer(ITIMER_REAL, &times, NULL));
    run(2, work_until_alarm);
}

static void use_timer(long self)
{
    long began = now(CLOCK_MONOTONIC);
    struct itimerspec times = {.it_value = after(CLOCK_REALTIME, 50 * MS)};
    uint64_t count;
    int fd = timerfd_create(CLOCK_REALTIME, 0);
    assert(!timerfd_settime(fd, TFD_TIMER_ABSTIME, &times, NULL));
    assert(!self || poll(&(struct pollfd){fd, POLLIN}, 1, 50000) == 1);
    assert(read(fd, &count, sizeof count) == sizeof count);
    assert(now(CLOCK_MONOTONIC) - began >= 50 * MS);
}

static void uses_kernel_timers(void)
{
    use_timer(0);
    use_timer(1);
    run(2, use_timer);
}

/* Beginnings and ends */

static void start_more(long depth)
{
    note(depth);
    for (int i = 0; depth && i < 2; i++)
        pthread_join(start(start_more, depth * 2 % 64), NULL);
}

static void starts_many_threads(void)
{
    run(THREADS, start_more);
}

static void join_main(long main)
{
    assert(!pthread_join(main, NULL));
    races();
}

static void outlives_its_main_thread(void)
{
    start(join_main, pthread_self());
    pthread_exit(NULL);
}

static void work_for_ever(long self)
{
    for (;;)
        note(self);
}

static void exits_while_others_run(void)
{
    start(work_for_ever, 1);
    work(5000000);
}

static void exec_races(long self)
{
    work(self * 2000000);
    execl(arguments[0], arguments[0], "races", NULL);
}

static void execs_while_others_run(void)
{
    start(exec_races, 1);
    work_for_ever(0);
}

static void inherits_the_alarm(void)
{
    struct itimerval times;
    assert(!getitimer(ITIMER_REAL, &times));
    assert(times.it_value.tv_sec > 50 && times.it_interval.tv_sec == 7);
}

static void execs_with_an_alarm(void)
{
    start(work_for_ever, 1);
    usleep(1000);
    assert(!setitimer(ITIMER_REAL, &(struct itimerval){{7}, {100}}, NULL));
    assert(!execl(arguments[0], arguments[0], "inherits_the_alarm", NULL));
}

static void fails_without_waiting(void)
{
    int ends[2], pair[2], listener = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte;
    now(CLOCK_MONOTONIC);
    assert(!pipe(ends) && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    assert(!bind(listener, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) &&
           !listen(listener, 1));
    assert(read(listener, &byte, 1) < 0 && errno == EINVAL);
    assert(accept(pair[0], NULL, NULL) < 0 && errno == EINVAL);
    assert(recv(ends[0], &byte, 1, 0) < 0 && errno == ENOTSOCK);
    assert(!readv(ends[0], NULL, 0) && !readv(pair[0], &(struct iovec){&byte, 0}, 1));
}

static void fork_and_listen(long self)
{
    int ends[2], status;
    char byte;
    assert(!pipe(ends));
    if (self == 1) {
        assert(!system("sleep 0.05"));
        return;
    }
    pid_t child = fork();
    if (!child) {
        close(1);
        open("/dev/null", O_WRONLY);
        times_out();
        _exit(write(ends[1], "x", 1));
    }
    assert(read(ends[0], &byte, 1) == 1);
    assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 1);
}

static void waits_for_processes(void)
{
    run(THREADS, fork_and_listen);
}

MAIN(CASE(races), CASE(contends_for_a_mutex), CASE(inherits_priority), CASE(outlives_a_locks_owner),
     CASE(waits_for_a_condition), CASE(shares_semaphores), CASE(requeues), CASE(spins_with_pause),
     CASE(spins_without_pause), CASE(spins_with_yield), CASE(spins_on_a_mutex),
     CASE(spins_with_exchange), CASE(spins_and_counts), CASE(spins_during_a_sleep),
     CASE(progresses_in_memory), CASE(talks_through_pipes), CASE(talks_through_eventfds),
     CASE(polls_sockets), CASE(overfills_a_fifo), CASE(locks_a_file), CASE(waits_for_a_page),
     CASE(times_out), CASE(follows_the_clock), CASE(interrupts_waits), CASE(restarts_and_cancels),
     CASE(starts_many_threads), CASE(outlives_its_main_thread), CASE(exits_while_others_run),
     CASE(execs_while_others_run), CASE(waits_for_processes), CASE(works_alone),
     CASE(spins_indirectly), CASE(spins_with_jrcxz), CASE(hears_the_alarm),
     CASE(uses_kernel_timers), CASE(inherits_the_alarm), CASE(execs_with_an_alarm),
     CASE(fails_without_waiting))
