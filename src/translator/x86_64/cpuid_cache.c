#include "translator/x86_64/cpuid_cache.h"

#include "base/random.h"
#include "translator/runtime/arena.h"

#include <cpuid.h>
#include <string.h>

enum {
    CPU_NUMBER_SEGMENT = 0x7b, /* Linux keeps the number in the low bits of its limit */
    CPU_NUMBER_MASK = 0xfff,
    HYPERVISOR_LEAVES = 4 /* in the top four bits; they may tell the time */
};

/* -1 on a system that has no such segment. */
static int current_cpu(void)
{
    uint32_t limit;
    bool is_valid;
    __asm__ volatile("lsl %2, %0" : "=r"(limit), "=@ccz"(is_valid) : "r"(CPU_NUMBER_SEGMENT));
    return is_valid ? (int)(limit & CPU_NUMBER_MASK) : -1;
}

/* It tells an entry from another question's, and from one that two threads wrote at once. */
static uint64_t checksum_of(uint64_t key, const uint32_t answer[4])
{
    for (int i = 0; i < 4; i++)
        key = mix_bits(key + answer[i]);
    return key | 1;
}

void cached_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t answer[4])
{
    int cpu = leaf >> 28 == HYPERVISOR_LEAVES ? -1 : current_cpu();
    uint64_t key = mix_bits(mix_bits((uint64_t)leaf << 32 | subleaf) + cpu);
    struct cpuid_entry *place =
        &arena->cpuid_cache[(unsigned)cpu % CPUID_CACHE_CPUS][key % CPUID_CACHE_ENTRIES];
    struct cpuid_entry entry = *place;
    if (cpu < 0 || entry.checksum != checksum_of(key, entry.answer)) {
        __cpuid_count(leaf, subleaf, entry.answer[0], entry.answer[1], entry.answer[2],
                      entry.answer[3]);
        entry.checksum = checksum_of(key, entry.answer);
        if (cpu >= 0 && cpu == current_cpu())
            *place = entry;
    }
    memcpy(answer, entry.answer, sizeof entry.answer);
}
