/* Keeps the instruction count of reading the clock constant. From the end of each second until the
 * kernel's next tick, the vDSO takes a longer path, which would change the count of any program
 * that reads the clock, as Python does. */
#pragma once

/* Waits for that moment to pass, if it is now. */
void steady_clock_await(void);
