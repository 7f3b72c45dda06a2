/* x86's time stamp counter. */
#pragma once

#include <stdint.h>

/* Its frequency in hertz, as the CPU or the hypervisor states it; 0 if neither does. */
uint64_t time_stamp_frequency(void);
