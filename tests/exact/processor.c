/* Rare instructions and faults. Each case prints what it sees, for comparison with a native run. */
#include "cases.h"

#include <asm/prctl.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#define VSYSCALL_TIME 0xffffffffff600400

static sigjmp_buf escape;
static __thread long own_variable = 11;
static char *const fixed = (char *)0x20000000;
uint64_t table[4] = {5, 6, 7, 8};

static void describe(int number, siginfo_t *info, void *context)
{
    greg_t *registers = registers_of(context);
    printf("signal %d, code %d, address %p, trap %lld, error %#llx, thread's %ld", number,
           info->si_code, info->si_addr, registers[REG_TRAPNO], registers[REG_ERR], own_variable);
    if (registers[REG_RIP] < 1L << 32) /* not in the vDSO */
        printf(", at %#llx", registers[REG_RIP]);
    if (registers[REG_TRAPNO] == 14)
        printf(", for %#llx", registers[REG_CR2]);
    if (registers[REG_TRAPNO] == 16)
        printf(", x87 at %#lx", ((ucontext_t *)context)->uc_mcontext.fpregs->rip);
    puts("");
    siglongjmp(escape, 1);
}

static __attribute__((constructor)) void catch_all(void)
{
    static const int all[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        handle(all[i], describe, 0);
}

#define ATTEMPT(...)                                                                               \
    do {                                                                                           \
        if (!sigsetjmp(escape, 1)) {                                                               \
            __VA_ARGS__;                                                                           \
            puts("ran");                                                                           \
        }                                                                                          \
    } while (0)
#define RUN(text) ATTEMPT(__asm__ volatile(text ::: "rax", "rcx", "rdx", "memory", "cc"))

static void interrupts(void)
{
    RUN("nop; int3; nop");
    RUN("nop; .byte 0xcd, 3; nop");
    RUN("nop; .byte 0xf1; jmp 1f; 1: nop");
    RUN("nop; int $4; nop");
    RUN("nop; int $0; nop");
    RUN("nop; int $0x21; nop");
}

static void invalid_instructions(void)
{
    RUN("ud2");
    RUN("hlt");
    RUN("in $0x80, %%al");
    RUN(".byte 0x06");
    RUN(".byte 0xf0, 0x90");
    RUN(".fill 14, 1, 0x66; nop");
    RUN(".fill 15, 1, 0x66; nop");
    RUN("xor %%ecx, %%ecx; div %%ecx");
}

static void transaction(void)
{
    RUN("xbegin 1f; xend; 1:");
}

static void bad_jumps(void)
{
    assert(mmap(fixed, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                -1, 0) == fixed);
    fixed[PAGE - 1] = (char)0xb8; /* the start of mov eax, 1 */
    fixed[PAGE] = 1;
    mprotect(fixed, PAGE, PROT_READ | PROT_EXEC);
    const char *targets[] = {NULL,
                             fixed + PAGE - 1,
                             fixed + PAGE,
                             fixed + 2 * PAGE,
                             fixed + 3 * PAGE,
                             (char *)0xffff800000000000};
    for (volatile size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        ATTEMPT(((void (*)(void))targets[i])());
}

static void jump_past_end_of_file(void)
{
    int fd = memfd_create("code", 0);
    assert(!ftruncate(fd, PAGE) && pwrite(fd, "\xb8", 1, PAGE - 1) == 1);
    assert(mmap(fixed, 2 * PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) == fixed);
    ATTEMPT(((void (*)(void))fixed + PAGE + 8)());
    ATTEMPT(((void (*)(void))fixed + PAGE - 1)());
}

static void far_branches(void)
{
    RUN("mov %%rsp, %%rdx; sub $128, %%rsp; mov %%ss, %%eax; push %%rax; push %%rdx; stc; pushf\n"
        "clc; mov %%cs, %%eax; push %%rax; push $1f; iretq; ud2; 1: jc 2f; ud2; 2:");
    RUN("push $0; push $0x33; push $1f; lretq $8; ud2; 1:");
    RUN("push $0; movl $1f, (%%rsp); movw $0x33, 4(%%rsp); lcall *(%%rsp); jmp 2f; 1: lretl\n"
        "2: pop %%rax");
    RUN("movl $1f, table + 8; movw $0x33, table + 12; mov $1, %%ecx; ljmp *table(, %%rcx, 8); ud2; "
        "1:");
    RUN("push $0x10; push $1f; lretq; 1:");
    RUN("ljmp *8");
}

static void *read_gs(void *unused)
{
    __asm__ volatile("mov %%gs:8, %0" : "=r"(unused));
    return unused;
}

static void gs_segment(void)
{
    uint64_t base = 1;
    pthread_t thread;
    void *seen;
    RUN("mov %%gs:16, %%rax");
    assert(!syscall(SYS_arch_prctl, ARCH_SET_GS, table) &&
           syscall(SYS_arch_prctl, ARCH_SET_GS, -1L));
    assert(!syscall(SYS_arch_prctl, ARCH_GET_GS, &base) && base == (uint64_t)table);
    assert(!pthread_create(&thread, NULL, read_gs, NULL) && !pthread_join(thread, &seen));
    for (int i = 0; i < 50000; i++) /* long enough for a trace */
        __asm__ volatile("addq %0, %%gs:16" : : "a"(2L) : "memory", "cc");
    printf("%p %lu %ld\n", seen, table[2], own_variable);
    RUN("movq $1f, %%gs:24; jmp *%%gs:24; ud2; 1:");
    RUN("jmp *%%gs:0x30000000");
    RUN("mov $table + 8, %%eax; wrgsbase %%rax; rdgsbase %%rcx; mov %%rcx, %%gs:0");
    printf("%#lx\n", table[1]);
    RUN("mov $1, %%eax; ror %%rax; wrgsbase %%rax");
    RUN("push %%gs; pop %%gs; mov %%gs, %%eax; mov %%eax, %%gs");
}

static void x87_pointer(void)
{
    static _Alignas(64) uint32_t saved[1024];
    __asm__ volatile("nop; fld1; fnstenv %0; fstp %%st" : "=m"(saved));
    printf("%#x\n", saved[3]);
    __asm__ volatile("nop; fld1; fnsave (%1)" : "=m"(saved) : "r"(saved));
    printf("%#x\n", saved[3]);
    /* Some processors save it in this form only while an exception is pending. */
    static const uint16_t unmasked = 0x37b;
    __asm__ volatile("fldcw %1; fldz; fld1; fdiv %%st(1), %%st; fxsave64 %0"
                     : "=m"(saved)
                     : "m"(unmasked));
    printf("%#x %#x\n", saved[2], saved[3]);
    RUN("fwait");
}

static void forbidden_clock(void)
{
    struct timespec now;
    ATTEMPT(clock_gettime(CLOCK_MONOTONIC, (void *)fixed));
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    RUN("rdtsc");
    ATTEMPT(clock_gettime(CLOCK_MONOTONIC, &now));
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    RUN("mov %%rbx, table; cpuid; mov table, %%rbx");
}

static void vsyscall_page(void)
{
    time_t (*old_time)(time_t *) = (void *)VSYSCALL_TIME;
    for (volatile int i = 0; i < 3; i++)
        ATTEMPT(assert(labs(old_time(NULL) - time(NULL)) < 100));
}

static void call_32_bit(void)
{
    long result, kept = 3;
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(4), "b"(1), "c"("written\n"), "d"(8)
                     : "r8", "r9", "r10", "r11", "memory");
    __asm__ volatile("int $0x80" : "=a"(table[0]), "+c"(kept) : "a"(20) : "r8", "r9", "r10", "r11");
    printf("%ld %ld %d\n", result, kept, table[0] == (uint64_t)getpid());
}

static void trapped_call(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    handle(SIGSYS, describe, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter});
    RUN("ud2"); /* the frame has the last trap's number */
    ATTEMPT(getppid());
}

static volatile char selector;

static void answer_call(int number, siginfo_t *info, void *context)
{
    selector = 0;
    printf("signal %d, code %d, call %d of %#x at %p, result %lld\n", number, info->si_code,
           info->si_syscall, info->si_arch, info->si_call_addr, registers_of(context)[REG_RAX]);
    registers_of(context)[REG_RAX] = -ENOTTY;
}

static void dispatched_call(void)
{
    enum {
        SET_USER_DISPATCH = 59
    };
    handle(SIGSYS, answer_call, 0);
    printf("%d\n", prctl(SET_USER_DISPATCH, 1, 0, 0, &selector));
    for (int round = 0; round < 4; round++) {
        selector = round % 2;
        printf("%ld\n", syscall(SYS_sched_yield));
    }
    printf("%d\n", prctl(SET_USER_DISPATCH, 0, 0, 0, 0));
    selector = 1;
    printf("%ld\n", syscall(SYS_sched_yield));
}

static volatile greg_t steps[100];
static volatile size_t step_count;

static void note_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = registers_of(context);
    assert(number == SIGTRAP && info->si_code == TRAP_TRACE && registers[REG_TRAPNO] == 1);
    assert((greg_t)info->si_addr == registers[REG_RIP] && step_count < 100);
    steps[step_count++] = registers[REG_RIP];
}

static void steps_itself(void)
{
    handle(SIGTRAP, note_step, 0);
    for (volatile int round = 0; round < 2; round++) {
        RUN("pushf; orl $0x100, (%%rsp); popf; mov $3, %%ecx; 1: call 2f; dec %%ecx; jnz 1b; jmp "
            "3f\n"
            "2: ret; 3: xor %%eax, %%eax; xgetbv; pushf; andl $~0x100, (%%rsp); popf; nop");
        RUN("pushf; orl $0x100, (%%rsp); call 1f; jmp 2f; 1: push 8(%%rsp); popf; ret\n"
            "2: andl $~0x100, (%%rsp); popf; nop");
    }
    for (size_t i = 0; i < step_count; i++)
        printf("%#llx\n", steps[i]);
}

static void low_memory(void)
{
    for (char *at = (char *)0x10000000; at < (char *)0x100000000; at += 0x10000000) {
        char *code = mmap(at, 0x10000000, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
        assert(code == at);
        *code = (char)0xc3; /* ret */
        ((void (*)(void))code)();
    }
    _exit(write(1, "ran\n", 4) != 4); /* the heap may have been in the way */
}

/* The engine can't follow the rest. */

static void loads_gs_segment(void)
{
    RUN("mov %%ss, %%eax; mov %%eax, %%gs");
}

static void enters_32_bit_mode(void)
{
    RUN("push $0x23; push $1f; lretq; 1: ud2");
}

static void maps_by_32_bit_call(void)
{
    RUN("mov $192, %%eax; int $0x80");
}

/* It does follow these, if the processor rejects them. */

static void uses_apx_register(void)
{
    RUN(".byte 0xd5, 0x18, 0x89, 0xc0"); /* mov r16, rax */
}

static void uses_apx_in_vector_address(void)
{
    RUN(".byte 0x62, 0xf1, 0x78, 0x08, 0x28, 0x04, 0x04"); /* vmovaps xmm0, [rsp + r16] */
}

MAIN(CASE(interrupts), CASE(invalid_instructions), CASE(transaction), CASE(bad_jumps),
     CASE(jump_past_end_of_file), CASE(far_branches), CASE(gs_segment), CASE(x87_pointer),
     CASE(forbidden_clock), CASE(vsyscall_page), CASE(call_32_bit), CASE(trapped_call),
     CASE(dispatched_call), CASE(low_memory), CASE(loads_gs_segment), CASE(enters_32_bit_mode),
     CASE(maps_by_32_bit_call), CASE(steps_itself), CASE(uses_apx_register),
     CASE(uses_apx_in_vector_address))
