#pragma once

/* Long enough for the kernel to rotate multiplexed events many times. */
#define KNOWN_LENGTH_ITERATIONS 100000000
#define KNOWN_LENGTH_INSTRUCTIONS (2 * KNOWN_LENGTH_ITERATIONS + 5)
