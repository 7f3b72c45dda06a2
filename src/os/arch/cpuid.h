/* What x86's CPUID instruction reports. Other architectures report nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the CPU says that it is a virtual one. */
bool hypervisor_is_announced(void);
/* The time stamp counter's hertz, as the CPU or the hypervisor states it; 0 if neither does. */
uint64_t time_stamp_frequency(void);
