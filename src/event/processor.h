/* Which CPU this is, in the form that the mapfiles of Linux's pmu-events use:
 * "GenuineIntel-6-8F-4", Arm's MIDR as "0x00000000410fd0c0", or POWER's PVR as "0x004e1202". */
#pragma once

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
enum processor_family processor_family_of(const char *id);
