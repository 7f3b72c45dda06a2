/* A processor that looks the same on every machine, so that libraries choose the same routines. */
#pragma once

#include <ucontext.h>

/* Does the work of the cpuid or xgetbv instruction that ends at RIP. */
void cpu_level_answer(greg_t *registers);
