#include "os/arch/call_state.h"

#include "os/arch/registers.h"
#include "os/arch/resume.h"
#include "os/proc/memory.h"

#include <stddef.h>
#include <ucontext.h>

#if defined(__x86_64__) || defined(__aarch64__)
static struct jump_target read_target(pid_t tid, uint64_t of_address, uint64_t of_stack)
{
    struct jump_target target;
    if (memory_read_word(tid, of_address, &target.address) < 0 ||
        memory_read_word(tid, of_stack, &target.stack) < 0)
        return (struct jump_target){0};
    return target;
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
        .goroutine = registers.r14,
    };
    memory_read_word(tid, registers.rsp, &state->return_address);
    return true;
}

/* glibc hides a jump's addresses: they are mixed with a secret of the thread's, and rotated. */
static uint64_t reveal(uint64_t hidden, uint64_t secret)
{
    return (hidden >> 17 | hidden << (64 - 17)) ^ secret;
}

struct jump_target call_state_jump_target(pid_t tid, const struct call_state *state,
                                          enum jump_kind kind)
{
    enum {
        STACK_IN_BUFFER = 48,
        ADDRESS_IN_BUFFER = 56,
        SECRET_IN_THREAD = 48
    };
    uint64_t buffer = state->arguments[kind == JUMP_SWAP_CONTEXT], secret;
    if (kind != JUMP_LONG)
        return read_target(tid, buffer + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
                           buffer + offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]));
    struct jump_target hidden =
        read_target(tid, buffer + ADDRESS_IN_BUFFER, buffer + STACK_IN_BUFFER);
    if (memory_read_word(tid, state->thread_pointer + SECRET_IN_THREAD, &secret) < 0)
        return (struct jump_target){0};
    return (struct jump_target){reveal(hidden.address, secret), reveal(hidden.stack, secret)};
}

bool call_state_may_return(pid_t tid, uint64_t return_address, uint64_t stack_after_return)
{
    uint64_t word;
    return !memory_read_word(tid, stack_after_return - sizeof word, &word) &&
           word == return_address;
}

bool call_state_repeat_hit(pid_t tid, bool is_in_go)
{
    const unsigned long long resume_flag = 1 << 16;
    struct user_regs_struct registers;
    return is_in_go && read_registers(tid, &registers) && registers.eflags & resume_flag &&
           !ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, eflags),
                   registers.eflags & ~resume_flag);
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
        .goroutine = registers.regs[28],
    };
    ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_TLS,
           &(struct iovec){&state->thread_pointer, sizeof state->thread_pointer});
    return true;
}

/* glibc hides a jump's addresses: they are mixed with the second word at AT_RANDOM. */
struct jump_target call_state_jump_target(pid_t tid, const struct call_state *state,
                                          enum jump_kind kind)
{
    enum {
        ADDRESS_IN_BUFFER = 88,
        STACK_IN_BUFFER = 104
    };
    uint64_t buffer = state->arguments[kind == JUMP_SWAP_CONTEXT], secret;
    if (kind != JUMP_LONG)
        return read_target(tid, buffer + offsetof(ucontext_t, uc_mcontext.pc),
                           buffer + offsetof(ucontext_t, uc_mcontext.sp));
    struct jump_target hidden =
        read_target(tid, buffer + ADDRESS_IN_BUFFER, buffer + STACK_IN_BUFFER);
    if (memory_read_word(tid, memory_auxiliary_value(tid, AT_RANDOM) + sizeof secret, &secret) < 0)
        return (struct jump_target){0};
    return (struct jump_target){hidden.address ^ secret, hidden.stack ^ secret};
}

bool call_state_repeat_hit(pid_t tid, bool is_in_go)
{
    (void)is_in_go;
    return resume_request(tid) == PTRACE_SINGLESTEP;
}

#else

/* POWER's perf_event has no breakpoints on code, so no thread stops at a call. */
bool call_state_read(pid_t tid, struct call_state *state)
{
    (void)tid;
    (void)state;
    return false;
}

struct jump_target call_state_jump_target(pid_t tid, const struct call_state *state,
                                          enum jump_kind kind)
{
    (void)tid, (void)state, (void)kind;
    return (struct jump_target){0};
}

bool call_state_repeat_hit(pid_t tid, bool is_in_go)
{
    (void)tid, (void)is_in_go;
    return false;
}

#endif

#if !defined(__x86_64__)
bool call_state_may_return(pid_t tid, uint64_t return_address, uint64_t stack_after_return)
{
    (void)tid, (void)return_address, (void)stack_after_return;
    return true;
}
#endif
