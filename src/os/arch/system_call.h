/* Inspects and changes the system call of a stopped thread that the calling thread traces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's ERESTARTNOHAND, which only a tracer sees. */
#define SYSTEM_CALL_RESTART_UNLESS_HANDLED (-514)

/* On arm64 a call's result replaces its first argument, and no tracer can get the kernel's copy. */
#if defined(__aarch64__)
#define SYSTEM_CALL_LOSES_FIRST_ARGUMENT true
#else
#define SYSTEM_CALL_LOSES_FIRST_ARGUMENT false
#endif

struct system_call {
    long number;
    uint64_t arguments[6];
    uint64_t registers[44]; /* as the call left them */
};

/* At a stop for a signal: false unless the thread is on its way out of a call that failed with
 * EINTR. On arm64, a handler's return to such a call looks the same. */
bool system_call_read_interrupted(pid_t tid, struct system_call *call);
/* These suit that stop, and the one at the end of the same call when it has run again. */
void system_call_rewind(pid_t tid, const struct system_call *call);
void system_call_finish(pid_t tid, const struct system_call *call, long result);

/* At the stop after an exec: where the new program's count of arguments is, or 0. */
uint64_t system_call_first_stack(pid_t tid);
/* At that stop: replaces the program's first instructions with execve, and an exit with status 126
 * in case it fails. */
bool system_call_plant_exec(pid_t tid, uint64_t path, uint64_t arguments, uint64_t environment);
