#include "cases.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <sched.h>
#include <setjmp.h>
#include <time.h>

typedef int function(void);

static const int all_access = PROT_READ | PROT_WRITE | PROT_EXEC;

static void write_function(uint8_t *code, uint8_t result)
{
    memcpy(code, (uint8_t[]){0xb8, result, 0, 0, 0, 0xc3}, 6); /* mov eax, result; ret */
}

static int call(uint8_t *code)
{
    __asm__ volatile("" ::: "memory");
    return ((function *)code)();
}

/* Returns all the flags as they are after a return, a shift by zero and an indirect jump, if the
 * canary below the stack pointer is whole. */
__asm__("flag_setter: push %rdi; popf; ret\n"
        "flags_after: movq $77, -64(%rsp); call flag_setter; mov $0, %ecx; shl %cl, %edx\n"
        "  lea 1f(%rip), %rdx; jmp *%rdx\n"
        "1: jrcxz 2f; ud2\n"
        "2: jmp 3f\n"
        "3: pushf; pop %rax; cld; cmpq $77, -64(%rsp); jne 4f; ret\n"
        "4: ud2");

static void flags_and_red_zone(void)
{
    extern uint64_t flags_after(uint64_t flags);
    static const uint64_t bits[] = {0x1, 0x4, 0x10, 0x40, 0x80, 0x400, 0x800, 0xcd5, 0};
    for (size_t i = 0; i < sizeof bits / sizeof *bits; i++)
        assert((flags_after(bits[i]) & 0xcd5) == bits[i]);
}

static void patch_to_running_block(void)
{
    /* mov [rip + 1], dil; mov eax, 0; ret */
    static const uint8_t patcher[] = {0x40, 0x88, 0x3d, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3};
    uint8_t *code = memcpy(map_pages(1, all_access), patcher, sizeof patcher);
    for (int i = 0; i < 40; i++)
        assert(((int (*)(int))code)(i) == i);
}

static void rewritten_function(void)
{
    uint8_t *code = map_pages(1, all_access);
    for (int i = 0; i < 40; i++) {
        write_function(code, i);
        assert(call(code) == i && call(code) == i);
    }
}

static void code_written_over_data(void)
{
    /* test edi, edi; jz ret; (int 0x80, which is never reached); ret: ret */
    static const uint8_t first[] = {0x85, 0xff, 0x74, 2, 0xcd, 0x80, 0xc3};
    uint8_t *code = memcpy(map_pages(1, all_access), first, sizeof first);
    ((void (*)(int))code)(0);
    write_function(code + 4, 5);
    assert(((int (*)(int))code)(1) == 5);
}

static void memfd_mapped_twice(void)
{
    int fd = memfd_create("code", 0);
    assert(!ftruncate(fd, PAGE));
    uint8_t *data = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    for (int i = 0; i < 5; i++) {
        write_function(data, i);
        assert(call(code) == i);
    }
}

static void protection_flips(void)
{
    uint8_t *pages = map_pages(2, PROT_NONE), *straddling = pages + PAGE - 1;
    for (int i = 0; i < 5; i++) {
        mprotect(pages, 2 * PAGE, PROT_READ | PROT_WRITE);
        write_function(straddling, i);
        mprotect(pages, 2 * PAGE, PROT_READ | PROT_EXEC);
        assert(call(straddling) == i);
        mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
        straddling[1] = 99;
        mprotect(pages + PAGE, PAGE, PROT_READ | PROT_EXEC);
        assert(call(straddling) == 99);
    }
}

static void code_read_from_pipe(void)
{
    uint8_t *code = map_pages(1, all_access), other[6];
    int ends[2];
    write_function(code, 1);
    write_function(other, 2);
    assert(call(code) == 1 && !pipe(ends) && write(ends[1], other, 6) == 6);
    assert(read(ends[0], code, 6) == 6 && call(code) == 2);
}

/* The arguments are two libraries whose `answer` gives 1 and 2. */
static void address_reused_after_dlclose(void)
{
    function *answers[2];
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[2 + i], RTLD_NOW);
        answers[i] = dlsym(library, "answer");
        assert(answers[i]() == i + 1 && !dlclose(library));
    }
}

static ucontext_t outer, inner;
static jmp_buf landing;

static void coroutine(void)
{
    for (;;)
        swapcontext(&inner, &outer);
}

static void non_local_returns(void)
{
    static char stack[1 << 14];
    getcontext(&inner);
    inner.uc_stack = (stack_t){stack, 0, sizeof stack};
    makecontext(&inner, coroutine, 0);
    volatile int landings = 0;
    setjmp(landing);
    assert(!swapcontext(&outer, &inner));
    if (++landings < 5)
        longjmp(landing, 1);
}

static void wide_vectors(void)
{
    static const uint32_t numbers[16] = {[15] = 21};
    uint32_t sums[16] = {[15] = 42};
    /* The system call between them takes the thread through the translator. */
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile("vmovdqu32 %1, %%zmm20; mov $39, %%eax; syscall\n"
                         "vpaddd %1, %%zmm20, %%zmm3; vmovdqu32 %%zmm3, %0"
                         : "=m"(sums)
                         : "m"(numbers)
                         : "rax", "rcx", "r11", "xmm3");
    assert(sums[15] == 42);
}

static void vdso_and_current_cpu(void)
{
    struct timespec now;
    cpu_set_t only = {0};
    int cpu = sched_getcpu();
    CPU_SET(cpu, &only);
    assert(!sched_setaffinity(0, sizeof only, &only) && sched_getcpu() == cpu);
    assert(!clock_gettime(CLOCK_REALTIME, &now) && now.tv_sec > 0);
}

static void writes_new_features(void)
{
    unsigned words[8];
    __cpuid_count(7, 0, words[0], words[1], words[2], words[3]);
    __cpuid_count(7, 1, words[4], words[5], words[6], words[7]);
    assert(write(1, words, sizeof words) > 0);
}

/* The second round gets the answers that the first left behind. */
static void writes_identity_of_each_cpu(void)
{
    cpu_set_t allowed;
    assert(!sched_getaffinity(0, sizeof allowed, &allowed));
    for (int i = 0; i < 2 * CPU_SETSIZE; i++) {
        cpu_set_t only = {0};
        CPU_SET(i % CPU_SETSIZE, &only);
        if (!CPU_ISSET(i % CPU_SETSIZE, &allowed) || sched_setaffinity(0, sizeof only, &only))
            continue;
        unsigned words[12];
        __cpuid_count(1, 0, words[0], words[1], words[2], words[3]);
        __cpuid_count(0xb, 0, words[4], words[5], words[6], words[7]);
        __cpuid_count(0xb, 1, words[8], words[9], words[10], words[11]);
        assert(write(1, words, sizeof words) > 0);
    }
}

MAIN(CASE(flags_and_red_zone), CASE(patch_to_running_block), CASE(rewritten_function),
     CASE(code_written_over_data), CASE(memfd_mapped_twice), CASE(protection_flips),
     CASE(code_read_from_pipe), CASE(address_reused_after_dlclose), CASE(non_local_returns),
     CASE(wide_vectors), CASE(vdso_and_current_cpu), CASE(writes_new_features),
     CASE(writes_identity_of_each_cpu))
