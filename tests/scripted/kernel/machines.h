/* Machines whose drivers refuse and schedule events by the rules of Linux's own. Their NMI watchdog
 * is on. Any event that runs counts MACHINE_COUNT in all, shared equally among the core types. */
#pragma once

enum machine {
    MACHINE_SKYLAKE,         /* with hyper-threading, so four counters */
    MACHINE_SAPPHIRE_RAPIDS, /* top-down shares and mem-loads-aux */
    MACHINE_ALDER_LAKE,      /* those on CPU 0, and a smaller core as CPU 1 */
    MACHINE_ZEN,             /* IBS */
    MACHINE_BIG_LITTLE,      /* two Arm core types */
    MACHINE_APPLE,           /* it can't count guests */
    MACHINE_NEOVERSE,        /* one Arm core type, in a KVM guest */
    MACHINE_POWER,
};

enum {
    MACHINE_COUNT = 1000,
    MACHINE_SECOND_CORE_TYPE = 10,
    MACHINE_IBS_TYPE = 11,
    MACHINE_MSR_TYPE = 12,
    MACHINE_UNCORE_TYPE = 13,
};

/* After script_reset, and after the kernel's version has been set. */
void script_machine(enum machine machine);
/* Leaves one of a hybrid machine's core types, 0 or 1, without an online CPU. */
void script_core_type_offline(int place);
