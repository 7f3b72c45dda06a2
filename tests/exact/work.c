/* Counts flops and bytes across signals and faults. It prints how many signals came, and then how
 * far each count is from the known one. */
#include "base/engine_call.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    SIZE = 16 << 20,
    ITERATIONS = 40
};

static char *buffer;
volatile long signals;

/* Written without C, so that it stores 8 bytes, in `signals`, and no more. */
void handler(int);
__asm__("handler: incq signals(%rip)\n"
        "cmp $11, %edi\n jne 1f\n"
        "mov 16(%rsi), %rdi\n and $-4096, %rdi\n"                    /* si_addr's page */
        "mov $4096, %esi\n mov $3, %edx\n mov $10, %eax\n syscall\n" /* mprotect */
        "1: ret");

uint64_t before[MOST_ENGINE_COUNTS], after[MOST_ENGINE_COUNTS];

#define READ_COUNTS(array) "mov %[read], %%eax\n lea " #array "(%%rip), %%rdi\n syscall\n"
#define SET_MASK(how)                                                                              \
    "mov $14, %%eax\n mov $" #how ", %%edi\n mov %[alarm], %%rsi\n xor %%edx, %%edx\n"             \
    "mov $8, %%r10d\n syscall\n"

/* Each iteration has 3 double-precision flops, 400,000 single ones, and stores SIZE + 8 bytes. */
static void run(void)
{
    static const uint64_t alarm = 1 << (SIGALRM - 1);
    __asm__ volatile(READ_COUNTS(before) SET_MASK(1) /* unblock */
                     "mov %[iterations], %%ebx\n"
                     "1: addsd %%xmm0, %%xmm0\n"
                     "movq $0, (%[buffer])\n"
                     "lea 8(%[buffer]), %%rdi\n mov %[size], %%ecx\n rep stosb\n"
                     "mulpd %%xmm0, %%xmm0\n"
                     "mov $100000, %%ecx\n"
                     "2: addss %%xmm0, %%xmm0\n test $3, %%cl\n jz 3f\n addps %%xmm0, %%xmm0\n"
                     "3: dec %%ecx\n jnz 2b\n"
                     "dec %%ebx\n jnz 1b\n" SET_MASK(0) READ_COUNTS(after)
                     :
                     : [buffer] "r"(buffer), [alarm] "r"(&alarm), [size] "i"(SIZE),
                       [iterations] "i"(ITERATIONS), [read] "i"(ENGINE_CALL_READ_ALL)
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r10", "r11", "xmm0", "memory");
}

static long growth(uint64_t mask)
{
    return (long)(sum_of_counts(after, mask) - sum_of_counts(before, mask));
}

int main(void)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_SIGINFO};
    sigemptyset(&action.sa_mask);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    sigaddset(&action.sa_mask, SIGALRM);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    buffer = mmap(NULL, SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t offset = 0; offset <= SIZE; offset += SIZE / 16)
        mprotect(buffer + offset, PAGE, PROT_NONE);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    run();
    printf("%ld %ld %ld %ld %ld\n", signals, growth(AMOUNT_BIT(DOUBLE_FLOPS)) - ITERATIONS * 3,
           growth(AMOUNT_BIT(SINGLE_FLOPS)) - ITERATIONS * (100000 + 75000 * 4),
           growth(AMOUNT_BIT(BYTES_STORED)) - ITERATIONS * (SIZE + 8L) - 8 * signals,
           growth(COUNT_BIT(INSTRUCTIONS)) - growth(COUNT_BIT(BRANCHES)) -
               growth(AMOUNT_BITS(INTEGER_INSTRUCTIONS, OTHER_INSTRUCTIONS)));
    return 0;
}
