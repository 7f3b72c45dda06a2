/* What `cpuid` says of linux/virtual_cpu.h's processor. */
#pragma once

#include <stdint.h>

enum {
    SKYLAKE_SERVER_SIGNATURE = 0x50654, /* family 6, model 85, stepping 4 */
    SKYLAKE_CLIENT_SIGNATURE = 0x506e3, /* family 6, model 94, stepping 3 */
};

/* Edits the answer of the instruction at that address. The features stay as they are. */
void virtual_cpu_cpuid(uint64_t address, uint32_t leaf, uint32_t subleaf, uint32_t answer[4]);
