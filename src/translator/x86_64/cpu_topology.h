/* What `cpuid` says about the number of CPUs, under PIN_CPUS. */
#pragma once

#include <stdint.h>

/* Changes an answer to describe one package, whose cores have one thread each and share only the
 * level 3 cache. */
void cpu_topology_pin(uint32_t leaf, uint32_t subleaf, uint32_t answer[4]);
