#include "os/arch/cpuid.h"

#ifdef __x86_64__
#include <cpuid.h>

enum {
    LEAF_CRYSTAL = 0x15,
    LEAF_FREQUENCIES = 0x16,
    LEAF_HYPERVISOR = 0x40000000,
    LEAF_HYPERVISOR_TIMING = 0x40000010,
};

bool hypervisor_is_announced(void)
{
    unsigned version, brand, features, older_features;
    __cpuid(1, version, brand, features, older_features);
    return features >> 31;
}

static uint64_t stated_by_hypervisor(void)
{
    unsigned last_leaf, kilohertz, unused[3];
    __cpuid(LEAF_HYPERVISOR, last_leaf, unused[0], unused[1], unused[2]);
    if (last_leaf < LEAF_HYPERVISOR_TIMING)
        return 0;
    __cpuid(LEAF_HYPERVISOR_TIMING, kilohertz, unused[0], unused[1], unused[2]);
    return kilohertz * 1000ULL;
}

uint64_t time_stamp_frequency(void)
{
    uint64_t stated = hypervisor_is_announced() ? stated_by_hypervisor() : 0;
    unsigned divisor = 0, multiplier = 0, crystal_hertz = 0, base_megahertz = 0, unused[3];
    __get_cpuid(LEAF_CRYSTAL, &divisor, &multiplier, &crystal_hertz, unused);
    if (!stated && divisor)
        stated = (uint64_t)crystal_hertz * multiplier / divisor;
    /* A CPU that does not state its crystal runs the counter at its base frequency. */
    __get_cpuid(LEAF_FREQUENCIES, &base_megahertz, &unused[0], &unused[1], &unused[2]);
    return stated ?: (uint16_t)base_megahertz * 1000000ULL;
}
#else
bool hypervisor_is_announced(void)
{
    return false;
}

uint64_t time_stamp_frequency(void)
{
    return 0;
}
#endif
