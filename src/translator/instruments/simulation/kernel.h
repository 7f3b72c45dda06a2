/* What a system call costs a program, in ticks. */
#pragma once

#include "translator/instruments/simulation/caches.h"

/* It also tells pages.h, and the calling thread's caches, what the call has done to memory. */
uint64_t kernel_call_cost(const struct model *model, struct caches *caches, long number,
                          const long arguments[6], long result);
