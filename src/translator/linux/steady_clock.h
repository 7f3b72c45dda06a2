/* Keeps the instruction count of reading the clock constant. From the end of each second until the
 * kernel's next tick, the vDSO takes a longer path, which would change the count of any program
 * that reads the clock, as Python does. */
#pragma once

#include <stdbool.h>

/* The program has asked for a signal when the processor's clock is read, so nothing waits. */
extern bool steady_clock_may_fault;

/* Waits for that moment to pass, if it is now. */
void steady_clock_await(void);
