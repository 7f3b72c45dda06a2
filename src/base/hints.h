/* Hints to the compiler, for loops in which each instruction counts. */
#pragma once

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Stronger than UNLIKELY, with which a loop's variables are still spilt for a rare call. */
#define SELDOM(condition) __builtin_expect_with_probability(!!(condition), 0, 0.995)

/* Keeps the compiler from computing the value anew, or in another place. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))
