#include "os/arch/system_call.h"

#include "os/arch/registers.h"
#include "os/proc/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

_Static_assert(sizeof(register_set) <= sizeof((struct system_call *)0)->registers, "they fit");

#if defined(__x86_64__)

#define PROGRAM_COUNTER rip
#define STACK_POINTER rsp

/* io_pgetevents restarts by itself, but with its whole timeout. */
static bool has_failed(long number, long result)
{
    return result == -EINTR ||
           (number == SYS_io_pgetevents && result == SYSTEM_CALL_RESTART_UNLESS_HANDLED);
}

static bool decode(pid_t tid, const register_set *registers, struct system_call *call)
{
    const uint16_t syscall_instruction = 0x050f; /* int 0x80 numbers the calls differently */
    *call = (struct system_call){(long)registers->orig_rax,
                                 {registers->rdi, registers->rsi, registers->rdx, registers->r10,
                                  registers->r8, registers->r9}};
    uint64_t code;
    return call->number >= 0 && has_failed(call->number, (long)registers->rax) &&
           !memory_read_word(tid, registers->rip - sizeof code, &code) &&
           code >> 48 == syscall_instruction;
}

static void set_rewound(register_set *registers, const struct system_call *call)
{
    registers->rip -= 2;
    registers->rax = call->number;
}

static void set_result(register_set *registers, long result)
{
    registers->rax = result;
}

/* mov eax, execve; syscall; mov edi, 126; mov eax, exit_group; syscall */
static const uint8_t exec_code[24] = "\xb8\x3b\0\0\0\x0f\x05"
                                     "\xbf\x7e\0\0\0\xb8\xe7\0\0\0\x0f\x05";

static void set_exec(register_set *registers, uint64_t path, uint64_t arguments,
                     uint64_t environment)
{
    registers->rdi = path;
    registers->rsi = arguments;
    registers->rdx = environment;
}

#elif defined(__aarch64__)

#define PROGRAM_COUNTER pc
#define STACK_POINTER sp

static bool decode(pid_t tid, const register_set *registers, struct system_call *call)
{
    const uint32_t svc_instruction = 0xd4000001;
    uint64_t code;
    if ((long)registers->regs[0] != -EINTR ||
        memory_read_word(tid, registers->pc - sizeof code, &code) || code >> 32 != svc_instruction)
        return false;
    call->number = (int)registers->regs[8];
    memcpy(call->arguments, registers->regs, sizeof call->arguments);
    return true;
}

static void set_rewound(register_set *registers, const struct system_call *call)
{
    registers->pc -= 4;
    registers->regs[0] = call->arguments[0];
}

static void set_result(register_set *registers, long result)
{
    registers->regs[0] = result;
}

static const uint32_t exec_code[] = {
    0xaa0303e0,                       /* mov x0, x3 */
    0xd2800008 | SYS_execve << 5,     /* mov x8, execve */
    0xd4000001,                       /* svc 0 */
    0xd2800000 | 126 << 5,            /* mov x0, 126 */
    0xd2800008 | SYS_exit_group << 5, /* mov x8, exit_group */
    0xd4000001,                       /* svc 0 */
};

/* The first exec's result is still to be written to x0. */
static void set_exec(register_set *registers, uint64_t path, uint64_t arguments,
                     uint64_t environment)
{
    registers->regs[3] = path;
    registers->regs[1] = arguments;
    registers->regs[2] = environment;
}

#else

#define PROGRAM_COUNTER nip
#define STACK_POINTER gpr[1]

/* scv returns a negative error. sc returns a positive one, and sets a flag. */
enum {
    TRAP_SC = 0xc00,
    TRAP_SCV = 0x3000,
    FAILURE_FLAG = 0x10000000
};

static bool decode(pid_t tid, const register_set *registers, struct system_call *call)
{
    (void)tid;
    call->number = (long)registers->gpr[0];
    memcpy(call->arguments, &registers->gpr[3], sizeof call->arguments);
    call->arguments[0] = registers->orig_gpr3;
    if (registers->trap == TRAP_SCV)
        return (long)registers->gpr[3] == -EINTR;
    return registers->trap == TRAP_SC && registers->ccr & FAILURE_FLAG &&
           registers->gpr[3] == EINTR;
}

static void set_result(register_set *registers, long result)
{
    bool is_flagged = result < 0 && registers->trap == TRAP_SC;
    registers->gpr[3] = is_flagged ? -result : result;
    if (registers->trap == TRAP_SC)
        registers->ccr = (registers->ccr & ~FAILURE_FLAG) | (is_flagged ? FAILURE_FLAG : 0);
}

static void set_rewound(register_set *registers, const struct system_call *call)
{
    registers->nip -= 4;
    set_result(registers, 0);
    registers->gpr[3] = call->arguments[0];
}

static const uint32_t exec_code[] = {
    0x7dc37378,                  /* mr r3, r14 */
    0x38000000 | SYS_execve,     /* li r0, execve */
    0x44000002,                  /* sc */
    0x38600000 | 126,            /* li r3, 126 */
    0x38000000 | SYS_exit_group, /* li r0, exit_group */
    0x44000002,                  /* sc */
};

/* The first exec's result is still to be written to r3. */
static void set_exec(register_set *registers, uint64_t path, uint64_t arguments,
                     uint64_t environment)
{
    registers->gpr[14] = path;
    registers->gpr[4] = arguments;
    registers->gpr[5] = environment;
}

#endif

bool system_call_read_interrupted(pid_t tid, struct system_call *call)
{
    register_set registers;
    if (!read_registers(tid, &registers) || !decode(tid, &registers, call))
        return false;
    memcpy(call->registers, &registers, sizeof registers);
    return true;
}

void system_call_rewind(pid_t tid, const struct system_call *call)
{
    register_set registers;
    memcpy(&registers, call->registers, sizeof registers);
    set_rewound(&registers, call);
    write_registers(tid, &registers);
}

void system_call_finish(pid_t tid, const struct system_call *call, long result)
{
    register_set registers;
    memcpy(&registers, call->registers, sizeof registers);
    set_result(&registers, result);
    write_registers(tid, &registers);
}

uint64_t system_call_first_stack(pid_t tid)
{
    register_set registers;
    return read_registers(tid, &registers) ? registers.STACK_POINTER : 0;
}

bool system_call_plant_exec(pid_t tid, uint64_t path, uint64_t arguments, uint64_t environment)
{
    register_set registers;
    if (!read_registers(tid, &registers))
        return false;
    uint64_t words[sizeof exec_code / sizeof(uint64_t)];
    memcpy(words, exec_code, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (ptrace(PTRACE_POKETEXT, tid, registers.PROGRAM_COUNTER + i * sizeof *words, words[i]))
            return false;
    set_exec(&registers, path, arguments, environment);
    return write_registers(tid, &registers);
}
