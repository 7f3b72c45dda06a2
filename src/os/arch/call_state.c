#include "os/arch/call_state.h"

#include "base/scope.h"
#include "os/memory.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__) || defined(__aarch64__)
static bool read_registers(pid_t tid, struct user_regs_struct *registers)
{
    struct iovec buffer = {registers, sizeof *registers};
    return !ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &buffer) &&
           buffer.iov_len == sizeof *registers;
}
#endif

#if defined(__x86_64__)

bool call_state_read(pid_t tid, struct call_state *state)
{
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    *state = (struct call_state){
        .program_counter = registers.rip,
        .stack_pointer = registers.rsp,
        .result = registers.rax,
        .arguments = {registers.rdi, registers.rsi},
        .stack_after_return = registers.rsp + sizeof(uint64_t),
        .thread_pointer = registers.fs_base,
    };
    memory_read_word(tid, registers.rsp, &state->return_address);
    return true;
}

/* glibc hides the address: it is mixed with a secret of the thread's, and rotated. */
uint64_t call_state_jump_target(pid_t tid, const struct call_state *state)
{
    enum {
        TARGET_IN_BUFFER = 56,
        SECRET_IN_THREAD = 48,
        ROTATION = 17
    };
    uint64_t hidden, secret;
    if (memory_read_word(tid, state->arguments[0] + TARGET_IN_BUFFER, &hidden) < 0 ||
        memory_read_word(tid, state->thread_pointer + SECRET_IN_THREAD, &secret) < 0)
        return 0;
    return (hidden >> ROTATION | hidden << (64 - ROTATION)) ^ secret;
}

#elif defined(__aarch64__)

bool call_state_read(pid_t tid, struct call_state *state)
{
    const uint64_t without_signature = (1ULL << 48) - 1;
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    *state = (struct call_state){
        .program_counter = registers.pc,
        .stack_pointer = registers.sp,
        .result = registers.regs[0],
        .arguments = {registers.regs[0], registers.regs[1]},
        .return_address = registers.regs[30] & without_signature,
        .stack_after_return = registers.sp,
    };
    return true;
}

/* Where the kernel left its random bytes for the program, or 0. */
static uint64_t random_bytes_of(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/auxv", tid);
    AUTO_FCLOSE FILE *vector = fopen(path, "re");
    for (Elf64_auxv_t entry; vector && fread(&entry, sizeof entry, 1, vector);)
        if (entry.a_type == AT_RANDOM)
            return entry.a_un.a_val;
    return 0;
}

/* glibc hides the address: it is mixed with the second word of those bytes. */
uint64_t call_state_jump_target(pid_t tid, const struct call_state *state)
{
    enum {
        TARGET_IN_BUFFER = 88
    };
    uint64_t hidden, secret;
    if (memory_read_word(tid, state->arguments[0] + TARGET_IN_BUFFER, &hidden) < 0 ||
        memory_read_word(tid, random_bytes_of(tid) + sizeof secret, &secret) < 0)
        return 0;
    return hidden ^ secret;
}

#else

/* POWER's perf_event has no breakpoints on code, so no thread stops at a call. */
bool call_state_read(pid_t tid, struct call_state *state)
{
    (void)tid;
    (void)state;
    return false;
}

uint64_t call_state_jump_target(pid_t tid, const struct call_state *state)
{
    (void)tid;
    (void)state;
    return 0;
}

#endif
