/* Measures what this machine takes for the lines of a model file, and prints them as one. A cycle
 * is the latency of an addition. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The least time of several short tries, so that other work on the machine drops out. */
#define SECONDS_EACH(rounds, statement)                                                            \
    ({                                                                                             \
        double least_ = 1e9;                                                                       \
        for (int try_ = 0; try_ < 25; try_++) {                                                    \
            double start_ = seconds();                                                             \
            for (int round_ = 0; round_ < (rounds); round_++) {                                    \
                statement;                                                                         \
            }                                                                                      \
            double taken_ = seconds() - start_;                                                    \
            least_ = taken_ < least_ ? taken_ : least_;                                            \
        }                                                                                          \
        least_ / (rounds);                                                                         \
    })

#define CYCLES(rounds, statement) (SECONDS_EACH(rounds, statement) / cycle)

/* The text runs 48 times, with \n standing for each of the numbers in turn. */
#define ASSEMBLY(numbers, times, text)                                                             \
    __asm__ volatile(".rept " #times "; .irp n, " numbers "; " text "; .endr; .endr"               \
                     :                                                                             \
                     :                                                                             \
                     : "rax", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm8", \
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc",         \
                       "memory")
#define LATENCY(text) (CYCLES(200, ASSEMBLY("8", 48, text)) / 48)
#define INTERVAL(text) (CYCLES(200, ASSEMBLY("8, 9, 10, 11, 12, 13, 14, 15", 6, text)) / 48)
#define CLASS(name, text) printf("%s = %.0f %.2f\n", name, LATENCY(text), INTERVAL(text))

static double cycle;

static void measure_classes(void)
{
    CLASS("alu", "add %%r\\n, %%r\\n");
    CLASS("shift", "rol $3, %%r\\n");
    CLASS("multiply", "imul %%r\\n, %%r\\n");
    CLASS("bit-scan", "bsf %%r\\n, %%r\\n");
    printf("divide-32 = %.0f %.2f\n",
           LATENCY("mov $7, %%r9d; or $0x7000000, %%eax; xor %%edx, %%edx; div %%r9d") - 1,
           LATENCY("mov $7, %%r9d; mov $0x7000000, %%eax; xor %%edx, %%edx; div %%r9d"));
    printf("divide-64 = %.0f %.2f\n",
           LATENCY("mov $7, %%r9d; bts $44, %%rax; xor %%edx, %%edx; div %%r9") - 1,
           LATENCY("mov $7, %%r9d; movabs $1 << 44, %%rax; xor %%edx, %%edx; div %%r9"));
    CLASS("vector-alu", "paddd %%xmm\\n, %%xmm\\n");
    CLASS("vector-multiply", "pmullw %%xmm\\n, %%xmm\\n");
    CLASS("shuffle", "pshufd $27, %%xmm\\n, %%xmm\\n");
    printf("transfer = %.0f %.2f\n", LATENCY("movq %%xmm8, %%r8; movq %%r8, %%xmm8") / 2,
           INTERVAL("movq %%xmm\\n, %%r\\n"));
    CLASS("convert", "cvttps2dq %%xmm\\n, %%xmm\\n");
    /* 1 stays 1 through all of these but the last, and so never becomes a slow special case. */
    ASSEMBLY("8, 9, 10, 11, 12, 13, 14, 15", 1, "mov $1, %%eax; cvtsi2ss %%eax, %%xmm\\n");
    CLASS("fp-divide-single", "divss %%xmm\\n, %%xmm\\n");
    CLASS("fp-root-single", "sqrtss %%xmm\\n, %%xmm\\n");
    ASSEMBLY("8, 9, 10, 11, 12, 13, 14, 15", 1, "mov $1, %%eax; cvtsi2sd %%eax, %%xmm\\n");
    CLASS("fp-multiply", "mulsd %%xmm\\n, %%xmm\\n");
    CLASS("fp-divide-double", "divsd %%xmm\\n, %%xmm\\n");
    CLASS("fp-root-double", "sqrtsd %%xmm\\n, %%xmm\\n");
    CLASS("fp-add", "addsd %%xmm\\n, %%xmm\\n");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        CLASS("fp-fused", "vfmadd231sd %%xmm\\n, %%xmm\\n, %%xmm\\n");
        CLASS("permute", "vpermq $27, %%ymm\\n, %%ymm\\n");
        __asm__ volatile("vzeroupper");
    }
    if (__builtin_cpu_supports("aes"))
        CLASS("crypto", "aesenc %%xmm\\n, %%xmm\\n");
    __asm__ volatile("fld1");
    printf("x87 = %.0f 1\n", LATENCY("fmul %%st, %%st"));
    CLASS("x87-function", "fcos");
    __asm__ volatile("fstp %st");
    CLASS("atomic", "lock addq $0, (%%rsp)");
    CLASS("microcoded", "rdtsc");
    printf("failed-forwarding = %.0f\n", LATENCY("mov %%r8b, -256(%%rsp); mov -256(%%rsp), %%r8"));
}

static double load_latency(size_t size)
{
    size_t count = size / 64, (*lines)[8] = malloc(size), place = 0;
    for (size_t i = 0; i < count; i++)
        lines[i][0] = i * 8;
    for (size_t i = count; --i;) {
        size_t *other = lines[random() % i], link = *other;
        *other = lines[i][0];
        lines[i][0] = link;
    }
    double latency = CYCLES(20000, place = ((volatile size_t *)lines)[place]);
    free(lines);
    return latency;
}

static double line_interval(size_t size)
{
    volatile char *data = memset(malloc(size), 1, size);
    double interval =
        CYCLES(1, for (size_t i = 0; i < size; i += 64)(void) data[i]) * 64 / (double)size;
    free((char *)data);
    return interval;
}

static void measure_memory(void)
{
    printf("l1d-load = %.0f %.2f\n", load_latency(16 << 10), INTERVAL("mov (%%rsp), %%r\\n"));
    printf("l2-load = %.0f %.2f\n", load_latency(256 << 10), line_interval(256 << 10));
    printf("llc-load = %.0f %.2f\n", load_latency(4 << 20), line_interval(4 << 20));
    printf("memory-load = %.0f %.2f # with a page walk\n", load_latency(256 << 20),
           line_interval(256 << 20));
}

static double branch_cycles(int mask)
{
    static char ways[1 << 18];
    for (size_t i = 0; i < sizeof ways; i++)
        ways[i] = random() & mask;
    size_t i = 0;
    return CYCLES(1 << 16, __asm__ volatile("test %0, %0; jz 1f; nop; 1:"
                                            :
                                            : "r"(ways[i++ % sizeof ways])
                                            : "cc"));
}

static void touch_new_pages(size_t count)
{
    volatile char *pages =
        mmap(NULL, (count + 1) * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < count; i++)
        pages[i * 4096] = 1;
    munmap((char *)pages, (count + 1) * 4096);
}

static void measure_kernel(void)
{
    static char buffer[1 << 16];
    struct stat status;
    int zero = open("/dev/zero", O_RDONLY);
    printf("system-call = %.0f\n", CYCLES(200, syscall(SYS_getppid)));
    printf("file-call = %.0f\n", CYCLES(50, stat("/usr/lib", &status)));
    printf("mapping-call = %.0f\n", CYCLES(50, touch_new_pages(0)) / 2);
    printf("process-call = %.0f\n", CYCLES(2, fork() ? (void)wait(NULL) : _exit(0)));
    printf("copied-kilobyte = %.0f\n",
           CYCLES(20, if (read(zero, buffer, sizeof buffer) < 0) abort()) / 64);
    printf("first-touch = %.0f\n", CYCLES(1, touch_new_pages(256)) / 256);
}

int main(void)
{
    cycle = SECONDS_EACH(2000, ASSEMBLY("8", 48, "add %%r8, %%r8")) / 48;
    printf("# A cycle takes %.3f ns here.\n", cycle * 1e9);
    measure_classes();
    measure_memory();
    printf("misprediction = %.0f\n", (branch_cycles(1) - branch_cycles(0)) * 2);
    measure_kernel();
    return 0;
}

#else

int main(void)
{
    fputs("instruction costs are measured only on x86-64\n", stderr);
    return 1;
}

#endif
