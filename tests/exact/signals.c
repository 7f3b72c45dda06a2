#include "cases.h"

#include "base/engine_call.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/time.h>

volatile int handled;
static sigjmp_buf escape;
static uint8_t *pages;
static int ends[2];

static void count(int number, siginfo_t *info, void *context)
{
    assert(number == info->si_signo && context);
    handled++;
}

static void skip_ud2(int number, siginfo_t *info, void *context)
{
    extern char the_ud2[];
    greg_t *registers = registers_of(context);
    assert(number == SIGILL && info->si_addr == the_ud2 && registers[REG_RIP] == (greg_t)the_ud2);
    assert(registers[REG_RCX] == 5 && registers[REG_R11] == 7 && registers[REG_EFL] & 1);
    registers[REG_RIP] += 2;
    registers[REG_RCX] = 100;
}

static void fault_in_mid_block(void)
{
    handle(SIGILL, skip_ud2, 0);
    long result;
    __asm__ volatile("mov $5, %%ecx; mov $7, %%r11d; stc; the_ud2: ud2; adc %%r11, %%rcx"
                     : "=c"(result)::"r11", "cc");
    assert(result == 108);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    assert(info->si_addr == pages + PAGE && !mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE));
}

static void guard_second_page(void *content)
{
    pages = map_pages(2, PROT_READ | PROT_WRITE);
    *(void **)(pages + PAGE) = content;
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    handle(SIGSEGV, unprotect, 0);
}

static void repeated_strings(void)
{
    guard_second_page(NULL);
    static const char source[1000] = {[999] = 9};
    for (size_t size = 0; size <= sizeof source; size += sizeof source) {
        const void *from = source, *to = pages + PAGE - 500;
        size_t left = size;
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(left)::"memory");
    }
    assert(handled == 1 && pages[PAGE + 499] == 9);
}

static void fault_in_indirect_jump(void)
{
    extern char jump_target[];
    guard_second_page(jump_target);
    long rcx = 3;
    __asm__ volatile("mov $4, %%r11d; jmp *(%1); jump_target: add %%r11, %%rcx"
                     : "+c"(rcx)
                     : "d"(pages + PAGE)
                     : "r11", "memory", "cc");
    assert(handled == 1 && rcx == 7);
}

static void leave(int number, siginfo_t *info, void *context)
{
    pages = info->si_addr;
    count(number, info, context);
    siglongjmp(escape, info->si_code);
}

static void jump_to_data(void)
{
    handle(SIGSEGV, leave, 0);
    uint8_t *data = map_pages(1, PROT_READ);
    switch (sigsetjmp(escape, 1)) {
    case 0:
        ((void (*)(void))data)();
        break;
    case SEGV_ACCERR:
        munmap(data, PAGE);
        ((void (*)(void))data)();
    }
    assert(handled == 2 && pages == data);
}

static void breakpoint_and_segment(void)
{
    handle(SIGTRAP, count, 0);
    __asm__ volatile("nop; int3; nop; mov %%ss, %%eax; mov %%eax, %%ss; nop; nop" ::
                         : "rax", "memory");
    assert(handled == 1);
}

static void crash(void)
{
    __asm__ volatile("xor %%eax, %%eax; nop; mov (%%rax), %%eax; nop; nop" ::: "rax", "cc");
}

static char other_stack[1 << 16];

static void check_stack(int number, siginfo_t *info, void *context)
{
    stack_t now;
    assert((size_t)((char *)&now - other_stack) < sizeof other_stack);
    assert(!sigaltstack(NULL, &now) && now.ss_flags == SS_ONSTACK);
    count(number, info, context);
}

static void alternate_stack(void)
{
    stack_t stack = {other_stack, 0, sizeof other_stack}, former;
    assert(!sigaltstack(&stack, &former) && former.ss_flags == SS_DISABLE);
    handle(SIGUSR1, check_stack, SA_ONSTACK | SA_RESETHAND);
    raise(SIGUSR1);
    assert(handled == 1 && signal(SIGUSR1, SIG_IGN) == SIG_DFL);
}

static void raise_again(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    if (handled < 100)
        kill(getpid(), number);
}

static void alternate_stack_overflows(void)
{
    uint8_t *memory = map_pages(1000, PROT_READ | PROT_WRITE);
    assert(!sigaltstack(&(stack_t){memory + 990 * PAGE, 0, 10 * PAGE}, NULL));
    handle(SIGUSR1, raise_again, SA_ONSTACK | SA_NODEFER);
    kill(getpid(), SIGUSR1);
}

static void masks(void)
{
    sigset_t both, none, now;
    sigemptyset(&none);
    both = none;
    sigaddset(&both, SIGSEGV);
    sigaddset(&both, SIGUSR1);
    handle(SIGSEGV, count, 0);
    handle(SIGUSR1, count, 0);
    sigprocmask(SIG_BLOCK, &both, NULL);
    raise(SIGUSR1);
    assert(!handled && sigsuspend(&none) < 0 && handled == 1);
    raise(SIGSEGV);
    sigprocmask(SIG_BLOCK, NULL, &now);
    assert(handled == 1 && sigismember(&now, SIGSEGV) && sigismember(&now, SIGUSR1));
    sigprocmask(SIG_SETMASK, &none, NULL);
    assert(handled == 2);
}

static void set_timer(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void feed_third_time(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    assert(handled != 3 || write(ends[1], "x", 1) == 1);
}

static void interrupted_read(void)
{
    char byte;
    assert(!pipe(ends));
    handle(SIGALRM, feed_third_time, SA_RESTART);
    set_timer(2000);
    assert(read(ends[0], &byte, 1) == 1 && handled >= 3);
    handle(SIGALRM, count, 0);
    assert(read(ends[0], &byte, 1) < 0 && errno == EINTR);
}

static void note_cleanup(void *unused)
{
    handled = !unused;
}

static void *read_forever(void *unused)
{
    char byte = 0;
    pthread_cleanup_push(note_cleanup, NULL);
    assert(write(ends[1], &byte, 1) == 1);
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

static void cancellation(void)
{
    pthread_t thread;
    void *result;
    assert(!pipe(ends) && !pthread_create(&thread, NULL, read_forever, NULL));
    assert(read(ends[0], &result, 1) == 1 && !pthread_cancel(thread));
    assert(!pthread_join(thread, &result) && result == PTHREAD_CANCELED && handled);
}

/* A round is STORM_ROUND instructions of all kinds, and leaves rcx, r11 and xmm0 equal to the
 * number of rounds. The handler and its return are STORM_HANDLER. */
__asm__("storm_handler: incl handled(%rip); pxor %xmm0, %xmm0; ret\n"
        "storm_leaf: adc $0, %rcx; storm_return: ret\n"
        "storm: xor %ecx, %ecx; xor %r11d, %r11d; pxor %xmm0, %xmm0; pcmpeqd %xmm1, %xmm1\n"
        "  lea storm_return(%rip), %rdx\n"
        "1: stc; call *%rdx; call storm_leaf; test $15, %cl; jz 3f; jmp 4f\n"
        "3: setz %al\n"
        "4: lea 1(%r11), %r11; psubq %xmm1, %xmm0; movq %xmm0, %rax\n"
        "  cmp %rax, %rcx; jne 2f; cmp %rax, %r11; jne 2f; cmp handled(%rip), %edi; jg 1b; ret\n"
        "2: ud2");
enum {
    STORM_ROUND = 18,
    STORM_HANDLER = 5
};

/* What is left of the engine's count after the rounds and the handlers; 0 natively. */
static __attribute__((noipa)) uint64_t storm_remainder(int signals)
{
    extern uint64_t storm(int signals);
    uint64_t before[ENGINE_COUNTS] = {0}, after[ENGINE_COUNTS] = {0};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    handled = 0;
    syscall(ENGINE_CALL_READ, before);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    uint64_t rounds = storm(signals);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    if (syscall(ENGINE_CALL_READ, after))
        return 0;
    return after[0] - before[0] - rounds * STORM_ROUND - (uint64_t)handled * STORM_HANDLER;
}

static void timer_storm(void)
{
    extern void storm_handler(int);
    signal(SIGALRM, storm_handler);
    storm_remainder(0);
    uint64_t calm = storm_remainder(0);
    set_timer(300);
    assert(storm_remainder(1500) == calm);
}

MAIN(CASE(fault_in_mid_block), CASE(repeated_strings), CASE(fault_in_indirect_jump),
     CASE(jump_to_data), CASE(breakpoint_and_segment), CASE(crash), CASE(alternate_stack),
     CASE(alternate_stack_overflows), CASE(masks), CASE(interrupted_read), CASE(cancellation),
     CASE(timer_storm))
