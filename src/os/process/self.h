/* Identifies the calling thread, and finds the program's and this library's memory. */
#pragma once

#include "base/atomic.h"

#include <stdint.h>

/* Tells threads apart. Unlike a tid or a pthread_t it is never used again, and it is never 0. */
extern __attribute__((visibility("hidden"))) THREAD_LOCAL uint64_t self_token;

/* Call it in a thread before keeping its token: until then all threads share one. */
uint64_t self_take_token(void);

struct address_range {
    uintptr_t start, size;
};

/* The main program's read-only memory, where its string literals are. It never changes. */
struct address_range self_constants(void);

/* Keeps this code mapped after dlclose, for the signal handlers and thread destructors that point
 * into it. It may be part of another's shared object. */
void self_stay_loaded(void);
