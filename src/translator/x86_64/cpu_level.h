/* The processor that the program is told about: a fixed one, or the host without the features
 * that the engine can't follow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

bool cpu_level_is_host(void);
bool cpu_level_has_avx512(void);
/* These do the work of the instructions. */
void cpu_level_cpuid(greg_t *registers, uint64_t address);
void cpu_level_xgetbv(greg_t *registers);
/* Whether the real processor may have instructions that Zydis does not know. */
bool host_is_newer_than_decoder(void);
