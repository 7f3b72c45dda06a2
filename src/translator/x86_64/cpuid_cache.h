/* A hypervisor traps `cpuid`, for microseconds, and glibc asks dozens of times in each process. The
 * processes of a command therefore share each CPU's answers. */
#pragma once

#include <stdint.h>

/* What the instruction gives on the CPU that the thread is on. */
void cached_cpuid(uint32_t leaf, uint32_t subleaf, uint32_t answer[4]);
