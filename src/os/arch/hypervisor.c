#include "os/arch/hypervisor.h"

#ifdef __x86_64__
#include <cpuid.h>

bool hypervisor_is_announced(void)
{
    unsigned version, brand, features, older_features;
    __cpuid(1, version, brand, features, older_features);
    return features >> 31;
}
#else
bool hypervisor_is_announced(void)
{
    return false;
}
#endif
