/* Emulates `ulimit -v`. The translator reserves far more address space than a typical limit allows.
 * When the command sets a limit, the real one is raised by that much, the program reads back the
 * value that it set, and this file enforces that value on the program's own mappings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The soft limit of any resource, as the kernel has it. */
uint64_t soft_limit(int resource);

void address_limit_start(void);
/* For getrlimit, setrlimit and prlimit64. */
long address_limit_call(long number, const long arguments[6]);
/* Whether the program may map that many more bytes. */
bool address_limit_allows(uint64_t size);
/* For a mapping of that size that the kernel refused. Voids the counts if it would have fitted but
 * for the translator. */
void address_limit_explain(uint64_t size);
/* Gives the kernel the program's own soft limit, for a native program, or the raised one again. */
void address_limit_hand_over(bool is_native);
