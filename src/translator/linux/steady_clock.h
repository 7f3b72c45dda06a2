/* From the end of a second until the kernel's next tick, the vDSO takes a longer path to tell the
 * time. A program that only glances at the clock, as Python does, would then vary in its count. */
#pragma once

#include <stdbool.h>

/* The program has asked for a signal when the processor's clock is read, so nothing waits. */
extern bool steady_clock_may_fault;

/* Waits for that moment to pass, if it is now. */
void steady_clock_await(void);
