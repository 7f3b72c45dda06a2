#include "translator/x86_64/cpu_level.h"

#include "base/array.h"
#include "translator/runtime/arena.h"
#include "translator/x86_64/cpu_topology.h"
#include "translator/x86_64/cpuid_cache.h"
#include "translator/x86_64/virtual_cpu.h"

#include <cpuid.h>

#define ANY_SUBLEAF UINT32_MAX
#define CACHE(level, type, ways, sets)                                                             \
    {                                                                                              \
        1 << 8 | (level) << 5 | (type), ((ways)-1) << 22 | 63, (sets)-1, 0                         \
    }

enum {
    SIGNATURE = 0x306c3, /* family 6, model 60 */
    LINE_SIZE_AND_ONE_CPU = 0x10800,
    /* FPU, TSC, CX8, CMOV, CLFLUSH, MMX, FXSR, SSE and SSE2 */
    BASELINE = 1 | 1 << 4 | 1 << 8 | 1 << 15 | 1 << 19 | 0xf << 23,
    /* SYSCALL, NX, RDTSCP and long mode */
    EXTENDED_BASELINE = 1 << 11 | 1 << 20 | 1 << 27 | 1 << 29,
    V3_STATE = 7, /* x87, SSE and AVX */
    /* xsave writes the state of the real processor, so leave room for the largest, with AMX. */
    XSAVE_BYTES = 11008,
    /* AVX-VNNI, AVX512-BF16, and three promises about the speed of `rep` */
    KNOWN_LATE_FEATURES = 3 << 4 | 7 << 10,
    FAST_REP_MOVSB = 1 << 9,
    LEAF_OF_AMX = 0x1e,
    KNOWN_AMX_FEATURES = 3, /* INT8 and BF16 */
};

/* A leaf's answer is the union of its rows, up to the chosen level. */
static const struct {
    uint32_t leaf, subleaf;
    enum cpu_level level;
    uint32_t answer[4];
} rows[] = {
    {0,
     ANY_SUBLEAF,
     CPU_LEVEL_V2,
     {0xd, signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx}},
    {1, ANY_SUBLEAF, CPU_LEVEL_V2, {SIGNATURE, LINE_SIZE_AND_ONE_CPU, CPU_V2_FEATURES, BASELINE}},
    {1, ANY_SUBLEAF, CPU_LEVEL_V3, {0, 0, CPU_V3_FEATURES, 0}},
    {2, ANY_SUBLEAF, CPU_LEVEL_V2, {0xff01}}, /* "see leaf 4" */
    {4, 0, CPU_LEVEL_V2, CACHE(1, 1, 8, 64)},
    {4, 1, CPU_LEVEL_V2, CACHE(1, 2, 8, 64)},
    {4, 2, CPU_LEVEL_V2, CACHE(2, 3, 8, 512)},
    {4, 3, CPU_LEVEL_V2, CACHE(3, 3, 16, 8192)},
    {7, 0, CPU_LEVEL_V3, {0, CPU_V3_LEAF_7_FEATURES, 0, 0}},
    {7, 0, CPU_LEVEL_V4, {0, CPU_V4_LEAF_7_FEATURES, 0, 0}},
    {0xd, 0, CPU_LEVEL_V4, {CPU_V4_STATE}},
    {0xd, 0, CPU_LEVEL_V3, {V3_STATE, XSAVE_BYTES, XSAVE_BYTES, 0}},
    {0xd, 2, CPU_LEVEL_V3, {256, 576, 0, 0}},
    {0x80000000, ANY_SUBLEAF, CPU_LEVEL_V2, {0x80000008}},
    {0x80000001, ANY_SUBLEAF, CPU_LEVEL_V2, {0, 0, bit_LAHF_LM, EXTENDED_BASELINE}},
    {0x80000001, ANY_SUBLEAF, CPU_LEVEL_V3, {0, 0, bit_LZCNT, 0}},
    {0x80000008, ANY_SUBLEAF, CPU_LEVEL_V2, {48 << 8 | 39}}, /* bits in an address */
};

static void answer_as_level(uint32_t leaf, uint32_t subleaf, uint32_t answer[4])
{
    for (size_t row = 0; row < LENGTH_OF(rows); row++)
        if (rows[row].leaf == leaf && rows[row].level <= arena->cpu_level &&
            (rows[row].subleaf == subleaf || rows[row].subleaf == ANY_SUBLEAF))
            for (int i = 0; i < 4; i++)
                answer[i] |= rows[row].answer[i];
    if (arena->cpu_level == CPU_LEVEL_V4 && leaf == 1) /* some libraries go by the model */
        answer[0] = SKYLAKE_SERVER_SIGNATURE;
    /* Where xsave puts AVX-512's registers differs between vendors. */
    if (arena->cpu_level == CPU_LEVEL_V4 && leaf == 0xd && subleaf < 8 &&
        CPU_V4_STATE >> subleaf & 1)
        cached_cpuid(leaf, subleaf, answer);
    if (leaf == 1 && arena->clients.tool) { /* Valgrind's CPU has these as well */
        uint32_t real[4];
        cached_cpuid(1, 0, real);
        answer[2] |= real[2] & (bit_AES | bit_PCLMUL | bit_RDRND);
    }
    if (leaf == 7 && !subleaf && arena->clients.tool)
        answer[1] |= FAST_REP_MOVSB;
}

/* Leaf 7's first subleaf is where instructions newer than Zydis 4.0 are announced. */
static void answer_as_host(uint32_t leaf, uint32_t subleaf, uint32_t answer[4])
{
    cached_cpuid(leaf, subleaf, answer);
    if (leaf == 7 && subleaf == 0) {
        answer[1] &= ~bit_RTM;
    } else if ((leaf == 7 || leaf == LEAF_OF_AMX) && subleaf == 1) {
        answer[0] &= leaf == 7 ? KNOWN_LATE_FEATURES : KNOWN_AMX_FEATURES;
        answer[1] = answer[2] = answer[3] = 0;
    }
}

bool host_is_newer_than_decoder(void)
{
    uint32_t real[4] = {0};
    __get_cpuid_count(7, 1, &real[0], &real[1], &real[2], &real[3]);
    return real[0] & ~KNOWN_LATE_FEATURES || real[1] || real[2] || real[3];
}

bool cpu_level_is_host(void)
{
    return arena->cpu_level == CPU_LEVEL_HOST;
}

bool cpu_level_has_avx512(void)
{
    if (!cpu_level_is_host())
        return arena->cpu_level == CPU_LEVEL_V4;
    uint32_t real[4] = {0};
    __get_cpuid_count(7, 0, &real[0], &real[1], &real[2], &real[3]);
    return (real[1] & CPU_V4_LEAF_7_FEATURES) == CPU_V4_LEAF_7_FEATURES;
}

void cpu_level_xgetbv(greg_t *registers)
{
    registers[REG_RAX] = V3_STATE | (arena->cpu_level == CPU_LEVEL_V4 ? CPU_V4_STATE : 0);
    registers[REG_RDX] = 0;
}

void cpu_level_cpuid(greg_t *registers, uint64_t address)
{
    uint32_t answer[4] = {0};
    atomic_thread_fence(memory_order_seq_cst); /* as the instruction is one */
    if (cpu_level_is_host())
        answer_as_host(registers[REG_RAX], registers[REG_RCX], answer);
    else
        answer_as_level(registers[REG_RAX], registers[REG_RCX], answer);
    virtual_cpu_cpuid(address, registers[REG_RAX], registers[REG_RCX], answer);
    cpu_topology_pin(registers[REG_RAX], registers[REG_RCX], answer);
    static const int outputs[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX};
    for (size_t i = 0; i < LENGTH_OF(outputs); i++)
        registers[outputs[i]] = answer[i];
}
