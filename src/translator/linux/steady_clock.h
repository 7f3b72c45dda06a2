/* From the end of a second until the kernel's next tick, the vDSO takes a longer path to tell the
 * time. A program that only glances at the clock, as Python does, would then vary in its count. */
#pragma once

/* Waits for that moment to pass, if it is now. */
void steady_clock_await(void);
