/* The general registers of a thread that this one traces and has stopped. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__powerpc64__)
typedef struct pt_regs register_set;
#else
typedef struct user_regs_struct register_set;
#endif

/* False if the thread has gone, or its program is not a 64-bit one. */
static inline bool read_registers(pid_t tid, register_set *registers)
{
    struct iovec buffer = {registers, sizeof *registers};
    return !ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &buffer) &&
           buffer.iov_len == sizeof *registers;
}

static inline bool write_registers(pid_t tid, register_set *registers)
{
    return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
                   &(struct iovec){registers, sizeof *registers});
}
