/* The translator reserves far more address space than a program would allow itself with
 * `ulimit -v`. So a limit that the command sets is raised by that much, reads as it was set, and is
 * held against the program's own mappings here. */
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
