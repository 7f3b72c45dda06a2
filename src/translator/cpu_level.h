/* The processor that the program is told about: a fixed one, or the host without the features
 * that the engine can't follow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Given the last byte of cpuid or xgetbv: false if the real one's answer will do. */
bool cpu_level_answers(uint8_t opcode);
/* Does the work of the cpuid or xgetbv that ends at RIP. */
void cpu_level_answer(greg_t *registers);
