/* Work of a known length, to check a counter against. */
#pragma once

#include <stdint.h>

enum {
    KNOWN_LOOP_INSTRUCTIONS = 2 /* in each iteration, one of which is a branch */
};

/* `iterations` must not be 0. */
static inline void known_loop(uint64_t iterations)
{
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(iterations) : : "cc", "memory");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(iterations) : : "cc", "memory");
#elif defined(__powerpc64__)
    __asm__ volatile("1: addic. %0, %0, -1; bne 1b" : "+r"(iterations) : : "cr0", "xer", "memory");
#else
#error "known_loop has no version for this architecture"
#endif
}
