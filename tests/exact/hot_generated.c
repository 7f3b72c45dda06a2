/* Generated code that turns hot, so that the translator stops comparing its bytes, and then
 * changes.
 */
#include "cases.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    CODE = PROT_READ | PROT_EXEC,
    DATA = PROT_READ | PROT_WRITE,
    HOT_CALLS = 60000, /* enough for write protection, and then for a trace */
    FUNCTION_BYTES = 6,
    SKIPPED = 77,
};

static uint8_t *code;
static int ends[2];

static uint8_t *write_function(uint8_t *at, uint32_t result)
{
    at[0] = 0xb8; /* mov eax, result; ret */
    memcpy(at + 1, &result, sizeof result);
    at[5] = 0xc3;
    return at;
}

static int call(uint8_t *at)
{
    __asm__ volatile("" ::: "memory");
    return ((int (*)(void))at)();
}

static void heat(uint8_t *at, int result)
{
    for (int i = 0; i < HOT_CALLS; i++)
        assert(call(at) == result);
}

/* A new page, whose hot function returns 1. */
static uint8_t *hot_page(void)
{
    code = write_function(map_pages(1, CODE | DATA), 1);
    heat(code, 1);
    return code;
}

static void await_child(void)
{
    int status;
    assert(wait(&status) > 0 && !status);
}

/* The page is written often enough to lose its protection, and to get it again. */
static void patches(void)
{
    write_function(hot_page() + 64, 1000);
    for (int round = 0; round < 300; round++) {
        write_function(code, round);
        assert(call(code + 64) == 1000 && call(code) == round);
        if (round % 50 == 0)
            heat(code, round);
    }
}

static void patch_across_pages(void)
{
    for (int before = 1; before < FUNCTION_BYTES; before++) {
        uint8_t *at = write_function(map_pages(2, CODE | DATA) + PAGE - before, 0);
        for (int i = 0, result = 0; i < 4; i++) {
            heat(at, result);
            at[1 + i] = 1;
            result |= 1 << 8 * i;
            assert(call(at) == result);
        }
    }
}

static void patch_beside_constant_code(void)
{
    uint8_t *pages = map_pages(2, CODE | DATA), *at = write_function(pages + PAGE - 1, 0);
    assert(!mprotect(pages, PAGE, CODE));
    for (int round = 0; round < 3; round++) {
        at[1] = round;
        heat(at, round);
    }
}

/* The store is harmless until its loop is hot, and then changes the very next instruction. */
static void patch_to_running_trace(void)
{
    static const uint8_t loop[] = {
        0x48, 0x83, 0xff, 1,       /* 1: cmp rdi, 1 */
        0x48, 0x0f, 0x44, 0xf2,    /* cmove rsi, rdx */
        0xc6, 0x06, 9,             /* mov byte [rsi], 9 */
        0xb8, 0,    0,    0,    0, /* mov eax, 0 */
        0x48, 0xff, 0xcf,          /* dec rdi */
        0x75, 0xeb, 0xc3,          /* jnz 1b; ret */
    };
    uint8_t harmless;
    code = memcpy(map_pages(1, CODE | DATA), loop, sizeof loop);
    assert(((int (*)(long, uint8_t *, uint8_t *))code)(HOT_CALLS, &harmless, code + 12) == 9);
}

/* Reads how many rounds to run. */
static void data_beside_code(void)
{
    static const uint8_t loop[] = {
        0x48, 0xff, 0x06, /* 1: inc qword [rsi] */
        0x48, 0xff, 0xcf, /* dec rdi */
        0x75, 0xf8, 0xc3, /* jnz 1b; ret */
    };
    long rounds;
    assert(read(0, &rounds, sizeof rounds) == sizeof rounds);
    code = memcpy(map_pages(1, CODE | DATA), loop, sizeof loop);
    ((void (*)(long, uint8_t *))code)(rounds, code + 128);
    assert(*(long *)(code + 128) == rounds);
}

static void send_function(int result)
{
    uint8_t function[FUNCTION_BYTES];
    assert(write(ends[1], write_function(function, result), sizeof function) == sizeof function);
}

/* A datagram is lost if the kernel can't store it. */
static void written_by_system_calls(void)
{
    assert(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    for (int result = 2; result < 7; result++)
        send_function(result);
    assert(!ioctl(ends[0], FIONREAD, hot_page() + 1) && call(code) == FUNCTION_BYTES);
    assert(read(ends[0], hot_page(), PAGE) == FUNCTION_BYTES && call(code) == 2);
    struct iovec piece = {hot_page(), PAGE};
    assert(readv(ends[0], &piece, 1) == FUNCTION_BYTES && call(code) == 3);
    struct mmsghdr message = {{.msg_iov = &piece, .msg_iovlen = 1}};
    piece.iov_base = hot_page();
    assert(recvmsg(ends[0], &message.msg_hdr, 0) == FUNCTION_BYTES && call(code) == 4);
    piece.iov_base = hot_page();
    assert(recvmmsg(ends[0], &message, 1, 0, NULL) == 1 && call(code) == 5);
    assert(!stat("/", (struct stat *)(hot_page() + 64)));
    assert(!sigaction(SIGUSR1, NULL, (struct sigaction *)(hot_page() + 64)));
    assert(!syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, hot_page() + 64, sizeof(uint64_t)));

    uint8_t *pages = map_pages(4, CODE | DATA);
    heat(write_function(pages + 3 * PAGE, 1), 1);
    assert(read(open("/dev/zero", O_RDONLY), pages, 3 * PAGE + 2) == 3 * PAGE + 2);
    pages[3 * PAGE] = 0xb8;
    assert(call(pages + 3 * PAGE) == 0);
}

static void *read_function(void *unused)
{
    assert(read(ends[0], code, FUNCTION_BYTES) == FUNCTION_BYTES);
    return unused;
}

static void written_by_a_call_that_waits(void)
{
    pthread_t thread;
    code = write_function(map_pages(1, CODE | DATA), 1);
    assert(!pipe(ends) && !pthread_create(&thread, NULL, read_function, NULL));
    usleep(50000);
    heat(code, 1);
    send_function(2);
    assert(!pthread_join(thread, NULL) && call(code) == 2);
}

static void written_asynchronously(void)
{
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 1, &context))
        exit(SKIPPED);
    assert(!pipe(ends));
    send_function(2);
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = ends[0],
                           .aio_buf = (uint64_t)hot_page(),
                           .aio_nbytes = FUNCTION_BYTES};
    struct io_event event;
    assert(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    assert(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1 && call(code) == 2);
}

static int heat_and_end(void *unused)
{
    heat(code, 1);
    return unused != NULL;
}

static void written_when_a_thread_ends(void)
{
    code = write_function(map_pages(1, CODE | DATA), 1);
    atomic_int *is_running = (atomic_int *)(code + 64);
    *is_running = 1;
    int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID;
    assert(clone(heat_and_end, map_pages(4, DATA) + 4 * PAGE, flags, NULL, NULL, NULL, is_running) >
           0);
    for (int waits = 0; *is_running; waits++)
        assert(waits < 20000 && !usleep(1000));
}

static sigjmp_buf landing;

static void land(int number, siginfo_t *info, void *context)
{
    (void)context;
    assert(number != SIGSEGV || info->si_addr == code);
    siglongjmp(landing, 1);
}

static void signal_frame_beside_code(void)
{
    uint8_t *stack = map_pages(16, CODE | DATA), *top = stack + 16 * PAGE - 64;
    assert(!sigaltstack(&(stack_t){stack, 0, top - stack}, NULL));
    handle(SIGALRM, land, SA_ONSTACK);
    write_function(top, 1);
    heat(top, 1);
    if (!sigsetjmp(landing, 1))
        assert(raise(SIGALRM) && 0);
    heat(top, 1);
}

static void keeps_its_own_protection(void)
{
    uint8_t *pages = map_pages(5, PROT_NONE) + PAGE;
    assert(!mprotect(pages, 3 * PAGE, CODE | DATA));
    heat(write_function(pages + PAGE, 1), 1);
    char wanted[64], line[512];
    snprintf(wanted, sizeof wanted, "%lx-%lx rwxp", (long)pages, (long)pages + 3 * PAGE);
    FILE *maps = fopen("/proc/self/maps", "r");
    do
        assert(fgets(line, sizeof line, maps));
    while (!strstr(line, wanted));

    handle(SIGSEGV, land, 0);
    assert(!mprotect(hot_page(), PAGE, CODE));
    if (!sigsetjmp(landing, 1))
        assert(!(*(volatile uint8_t *)code = 1));
    assert(!mprotect(hot_page(), PAGE, DATA));
    if (!sigsetjmp(landing, 1))
        assert(call(code) && 0);
    assert(!mprotect(hot_page(), PAGE, CODE | DATA) && call(write_function(code, 2)) == 2);
}

static void mapped_anew(void)
{
    uint8_t *pages = map_pages(3, CODE | DATA);
    heat(write_function(pages + PAGE, 1), 1);
    pages = mremap(pages, 3 * PAGE, 300 * PAGE, MREMAP_MAYMOVE);
    assert(pages != MAP_FAILED && call(write_function(pages + PAGE, 2)) == 2);
    assert(mmap(hot_page(), PAGE, CODE | DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
           code);
    for (int result = 2; result < 5; result++)
        assert(call(write_function(code, result)) == result);
}

static void patched_after_fork(void)
{
    hot_page();
    if (!fork())
        _exit(call(code) != 1 || call(write_function(code, 2)) != 2);
    await_child();
    assert(call(code) == 1 && call(write_function(code, 3)) == 3);
}

/* The kernel chooses the address, so the call that maps it does not name the page. */
static void mapped_where_a_fork_left_a_gap(void)
{
    assert(!madvise(hot_page(), PAGE, MADV_DONTFORK));
    heat(code, 1);
    if (fork()) {
        await_child();
        return;
    }
    for (int tries = 0; map_pages(1, CODE | DATA) != code; tries++)
        assert(tries < 10000);
    for (int result = 2; result < 5; result++)
        assert(call(write_function(code, result)) == result);
}

/* A new page gets the protection of the lowest one so far. */
static void in_memory_that_grows_down(void)
{
    uint8_t *top = map_pages(1024, PROT_NONE) + 1023 * PAGE;
    assert(!munmap(top - 1023 * PAGE, 1023 * PAGE));
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN;
    assert(mmap(top, PAGE, CODE | DATA, flags, -1, 0) == top);
    heat(write_function(top, 1), 1);
    *(volatile uint8_t *)(top - 1) = 1;
}

static atomic_int published, seen;

static void *follow_patches(void *unused)
{
    for (int least = 0; least < 200; seen = least) {
        least = published;
        assert(call(code) >= least);
    }
    return unused;
}

static void patched_by_another_thread(void)
{
    code = write_function(map_pages(1, CODE | DATA) + 3, 0);
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, follow_patches, NULL));
    for (int round = 1; round <= 200; round++) {
        *(atomic_int *)(code + 1) = round;
        published = round;
        do
            usleep(100);
        while (seen != round);
    }
    pthread_join(thread, NULL);
}

static uint8_t *hot_shared_page(int protection)
{
    code = mmap(NULL, 2 * PAGE, DATA, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert(!mprotect(write_function(code, 1), PAGE, protection));
    heat(code, 1);
    return code;
}

static void shared_memory_gets_a_second_view(void)
{
    for (int protection = CODE; protection <= (CODE | DATA); protection += PROT_WRITE) {
        hot_shared_page(protection);
        if (!fork())
            _exit(mprotect(code, PAGE, DATA) || !write_function(code, 2));
        await_child();
        assert(call(code) == 2);

        uint8_t *view = mremap(hot_shared_page(protection), 0, PAGE, MREMAP_MAYMOVE);
        assert(!mprotect(view, PAGE, DATA) && write_function(view, 3) && call(code) == 3);

        view = hot_shared_page(protection) + PAGE;
        if (!remap_file_pages(view, PAGE, 0, 0, 0))
            assert(write_function(view, 4) && call(code) == 4);
    }
}

MAIN(CASE(patches), CASE(patch_across_pages), CASE(patch_beside_constant_code),
     CASE(patch_to_running_trace), CASE(data_beside_code), CASE(written_by_system_calls),
     CASE(written_by_a_call_that_waits), CASE(written_asynchronously),
     CASE(written_when_a_thread_ends), CASE(signal_frame_beside_code),
     CASE(keeps_its_own_protection), CASE(mapped_anew), CASE(patched_after_fork),
     CASE(mapped_where_a_fork_left_a_gap), CASE(in_memory_that_grows_down),
     CASE(patched_by_another_thread), CASE(shared_memory_gets_a_second_view))
