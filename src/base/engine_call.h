/* How a program that runs under the exact engine asks for its own counts. It makes a system call
 * that no kernel has, and the engine answers in the kernel's place. */
#pragma once

/* syscall(ENGINE_CALL_READ, uint64_t counts[ENGINE_COUNTS]) returns 0, and gives all that the
 * calling thread has run up to and including that instruction. */
#define ENGINE_CALL_READ 0x7a1100

/* Tells a program where its regions report, as a number. A number that changes from run to run
 * would change exact counts too, so there the variable has the word below, and
 * syscall(ENGINE_CALL_REGIONS) gives the number, or fails if nothing collects regions. */
#define REGIONS_VARIABLE "TALLYHO_REGIONS"
#define REGIONS_ASK_ENGINE "exact"
#define ENGINE_CALL_REGIONS 0x7a1101

enum engine_count {
    ENGINE_INSTRUCTIONS,
    ENGINE_BRANCHES,
    ENGINE_CONDITIONAL_BRANCHES,
    ENGINE_CALLS,
    ENGINE_RETURNS,
    ENGINE_LOADS,
    ENGINE_STORES,
    ENGINE_SYSTEM_CALLS,
    ENGINE_COUNTS
};
