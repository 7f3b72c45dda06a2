/* Which CPU this is, in the form that the mapfiles of Linux's pmu-events use:
 * "GenuineIntel-6-8F-4", Arm's MIDR as "0x00000000410fd0c0", or POWER's PVR as "0x004e1202". */
#pragma once

#include <stdbool.h>

#define MIDR_VERSION_BITS 0xf0000fULL /* its variant and revision */

enum processor_family {
    PROCESSOR_UNKNOWN,
    PROCESSOR_INTEL,
    PROCESSOR_AMD,
    PROCESSOR_ARM,
    PROCESSOR_POWER,
};

struct processor_id {
    char text[64];
};

/* "" if the system does not say. */
struct processor_id processor_of_host(void);
/* "" if the CPU is offline, or not Arm's. */
struct processor_id processor_of_arm_cpu(int cpu);
/* Whether two Arm identifiers differ at most in their variant and revision. */
bool processors_are_alike(const char *one, const char *other);
enum processor_family processor_family_of(const char *id);

static inline bool processor_family_is_x86(enum processor_family family)
{
    return family == PROCESSOR_INTEL || family == PROCESSOR_AMD;
}
