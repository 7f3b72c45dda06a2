/* Code that changes, up to so often that the translator's cache is flushed. */
#include "cases.h"

#include "base/engine_call.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tallyho/regions.h>

enum {
    CODE = PROT_READ | PROT_EXEC,
    DATA = PROT_READ | PROT_WRITE,
    SPIN_ROUNDS = 20000,
    HANDLER_INSTRUCTIONS = 4, /* with its return through the kernel */
    SKIPPED = 77,
};

static uint8_t *code;
static atomic_bool is_done;
static atomic_long spins, published;
static int ends[2];
__thread long handled;

static void write_function(uint8_t *at, uint32_t result)
{
    at[0] = 0xb8; /* mov eax, result; ret */
    memcpy(at + 1, &result, sizeof result);
    at[5] = 0xc3;
}

static long call(uint8_t *at)
{
    __asm__ volatile("" ::: "memory");
    return ((int (*)(void))at)();
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, function, NULL));
    return thread;
}

/* Each round drops a block, and the cache is flushed after 262,144 of those. */
static void rewrite(long rounds)
{
    uint8_t *own = map_pages(1, CODE | DATA);
    for (long round = 0; round < rounds; round++) {
        write_function(own, round);
        assert(call(own) == round);
    }
}

static void flushes_alone(void)
{
    long rounds; /* as text, its digits would move the count */
    assert(read(0, &rounds, sizeof rounds) == sizeof rounds);
    tly_region_begin("rewriting");
    rewrite(rounds);
    tly_region_end("rewriting");
}

__asm__(".globl spin; .type spin, @function; spin: dec %rdi; jnz spin; ret; .size spin, . - spin\n"
        "count_signal: incq %fs:handled@tpoff; ret");

/* The thread's own count for one spin, less its signal handlers; 0 natively. */
static __attribute__((noipa)) uint64_t measure_spin(int fd)
{
    extern void spin(long rounds);
    uint64_t before[ENGINE_COUNTS] = {0}, after[ENGINE_COUNTS] = {0}, alarm = 1 << (SIGALRM - 1);
    handled = 0;
    syscall(ENGINE_CALL_READ, before);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &alarm, NULL, sizeof alarm);
    spin(SPIN_ROUNDS);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &alarm, NULL, sizeof alarm);
    syscall(SYS_read, fd, &alarm, 1);
    bool has_counts = !syscall(ENGINE_CALL_READ, after);
    spins++;
    return has_counts ? after[0] - before[0] - handled * HANDLER_INSTRUCTIONS : 0;
}

static uint64_t usual_count;
static int zeros;

static void *keep_spinning(void *unused)
{
    while (!is_done)
        assert(measure_spin(zeros) == usual_count);
    return unused;
}

static void *sleep_throughout(void *unused)
{
    assert(measure_spin(ends[0]) == usual_count);
    return unused;
}

static void *keep_forking(void *unused)
{
    for (int status, forks = 0; !is_done; forks++) {
        if (!fork()) {
            rewrite(forks ? 10 : 300000);
            _exit(measure_spin(zeros) != usual_count);
        }
        assert(wait(&status) > 0 && !status);
        spins++;
        usleep(20000);
    }
    return unused;
}

/* Prints how many conditional branches ran in `spin`. */
static void flushes_in_a_crowd(void)
{
    extern void count_signal(int);
    signal(SIGALRM, count_signal);
    zeros = open("/dev/zero", O_RDONLY);
    assert(!pipe(ends));
    measure_spin(zeros);
    usual_count = measure_spin(zeros);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_t threads[] = {start(keep_spinning), start(keep_spinning), start(sleep_throughout),
                           start(keep_forking)};
    rewrite(1100000);
    is_done = true;
    assert(write(ends[1], "", 1) == 1);
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", spins * SPIN_ROUNDS);
}

static void flip(uint8_t *at, uint32_t result)
{
    assert(!mprotect(code, 2 * PAGE, DATA));
    write_function(at, result);
    assert(!mprotect(code, 2 * PAGE, CODE));
}

/* The first page's code never changes, and jumps to the second's. Both turn hot. */
static void flips(void)
{
    code = map_pages(2, DATA);
    write_function(code + 16, 1000);
    memcpy(code, (uint8_t[]){0xe9, 0xfb, 0x0f, 0, 0}, 5); /* jmp to the next page */
    for (int round = 0; round < 40; round++) {
        flip(code + PAGE, round / 2);
        for (int i = 0; i < (round % 8 ? 2 : 40000); i++)
            assert(call(code) == round / 2 && call(code + 16) == 1000);
    }
}

static void *only_spin(void *unused)
{
    while (!is_done)
        continue;
    return unused;
}

static void flips_beside_a_thread(void)
{
    pthread_t thread = start(only_spin);
    flips();
    is_done = true;
    pthread_join(thread, NULL);
}

static long resident_pages(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    assert(fscanf(file, "%*d %ld", &pages) == 1 && !fclose(file));
    return pages;
}

/* Translating the 2,000 blocks anew each time would take over 20 MB. */
static void flips_keep_translations(void)
{
    code = map_pages(2, DATA);
    for (int i = 0; i < 4000; i += 2)
        memcpy(code + i, (uint8_t[]){0xeb, 0}, 2); /* jmp to the next instruction */
    write_function(code + 4000, 7);
    long before = resident_pages();
    for (int round = 0; round < 120; round++) {
        flip(code + PAGE, round);
        assert(call(code) == 7 && call(code + PAGE) == round);
    }
    assert(resident_pages() - before < (8 << 20) / PAGE);
}

static void protection_partly_fails(void)
{
    code = map_pages(3, DATA);
    write_function(code, 1);
    write_function(code + 2 * PAGE, 3);
    assert(!munmap(code + PAGE, PAGE) && !mprotect(code + 2 * PAGE, PAGE, CODE));
    assert(mprotect(code, 3 * PAGE, CODE) && errno == ENOMEM);
    assert(call(code) == 1 && call(code + 2 * PAGE) == 3);
    assert(mprotect(code, 3 * PAGE, CODE | DATA) && call(code + 2 * PAGE) == 3);
    write_function(code, 2);
    assert(call(code) == 2);
}

/* It waits inside the code, in a loop that leads straight on to what is patched. */
static void *run_patched(void *unused)
{
    for (long round = 1; round <= 50; round++) {
        assert(((int (*)(atomic_long *, long))code)(&published, round) == round);
        spins = round;
    }
    return unused;
}

static void patch_reaches_another_thread(void)
{
    /* 1: cmp [rdi], rsi; jne 1b */
    code = memcpy(map_pages(1, DATA), (uint8_t[]){0x48, 0x39, 0x37, 0x75, 0xfb}, 5);
    write_function(code + 5, 0);
    assert(!mprotect(code, PAGE, CODE));
    pthread_t thread = start(run_patched);
    for (long round = 1; round <= 50; round++) {
        usleep(300);
        assert(!mprotect(code, PAGE, CODE | DATA));
        write_function(code + 5, round);
        assert(!mprotect(code, PAGE, CODE));
        published = round;
        while (spins != round)
            usleep(100);
    }
    pthread_join(thread, NULL);
}

static int faults;

/* This code too has to be translated while the other thread waits. */
static void *serve_faults(void *unused)
{
    uint8_t *page = map_pages(1, DATA);
    for (struct uffd_msg message; read(faults, &message, sizeof message) > 0;) {
        rewrite(1);
        if (message.event != UFFD_EVENT_PAGEFAULT)
            continue;
        memset(page, 0x90, PAGE); /* nop */
        write_function(page + 64, ++published);
        struct uffdio_copy copy = {message.arg.pagefault.address & -PAGE, (uint64_t)page, PAGE};
        while (ioctl(faults, UFFDIO_COPY, &copy))
            assert(errno == EAGAIN);
    }
    return unused;
}

static void code_from_userfaultfd(void)
{
    struct uffdio_api api = {UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP |
                                           UFFD_FEATURE_EVENT_REMOVE};
    faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (ioctl(faults, UFFDIO_API, &api))
        exit(SKIPPED);
    code = map_pages(4, CODE);
    struct uffdio_register range = {{(uint64_t)code, 4 * PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    assert(!ioctl(faults, UFFDIO_REGISTER, &range));
    start(serve_faults);
    assert(call(code) == 1 && call(code + 128) == 2); /* the second runs on into the next page */
    assert(!madvise(code, PAGE, MADV_DONTNEED) && call(code) == 3);
    assert(!munmap(code + 3 * PAGE, PAGE));
    code = mremap(code, 3 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map_pages(3, DATA));
    assert(call(code) == 3 && call(code + 2 * PAGE) == 4);
    assert(mmap(code, PAGE, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
    range.range = (struct uffdio_range){(uint64_t)code, PAGE};
    assert(!ioctl(faults, UFFDIO_REGISTER, &range));
    syscall(SYS_rt_sigaction, SIGUSR1, NULL, code, sizeof(uint64_t)); /* it must not hang */
}

MAIN(CASE(flushes_alone), CASE(flushes_in_a_crowd), CASE(flips), CASE(flips_beside_a_thread),
     CASE(flips_keep_translations), CASE(protection_partly_fails),
     CASE(patch_reaches_another_thread), CASE(code_from_userfaultfd))
