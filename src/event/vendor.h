/* The names that libpfm4 knows: [PMU::]EVENT[:UMASK]...[:MODIFIER[=VALUE]]... */
#pragma once

#include "event/names.h"
#include "event/processor.h"

/* Lets libpfm4 encode the events of CPUs other than this one. It must come before any name is
 * resolved, and sets an environment variable: it is for commands that start no program. */
void vendor_allow_other_cpus(void);

#define AMD_GUEST_ONLY (1ULL << 40)
#define AMD_HOST_ONLY (1ULL << 41)

struct vendor_registers {
    uint64_t values[8];
    int count;
};

/* The values that the vendor's manual would have written for this name. Their bits for modes and
 * guests need not agree with the attribute. */
bool vendor_registers_of(const char *name, struct vendor_registers *registers);

/* Visits PMU::EVENT[:UMASK] for the named PMU, or for this machine's if that is NULL. */
int vendor_each_name(const char *pmu, event_name_visitor *visit, void *context);

/* Whether libpfm4 knows the name as an event of this machine's cores. */
bool vendor_is_core_event(const char *name);
