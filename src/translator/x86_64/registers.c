/* Where the program's state is: in a thread's registers, in its TLS, or in a signal's context. */
#include "base/array.h"
#include "translator/core/arch.h"
#include "translator/core/switch.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/clock.h"
#include "translator/x86_64/emulate.h"

#include <asm/perf_regs.h>
#include <asm/prctl.h>
#include <sys/prctl.h>

enum {
    FLAGS_AT_START = 0x202,
    OPCODE_POPF = 0x9d,
    ARCH_ENABLE_SHADOW_STACK = 0x5001 /* newer than the oldest headers that we build with */
};

_Static_assert(THREAD_RSP == REG_RSP * 8 && THREAD_FLAGS == REG_EFL * 8 &&
                   THREAD_HAS_SIGNAL == offsetof(struct thread, has_signal) &&
                   THREAD_IS_FREE == offsetof(struct thread, is_free),
               "switch.S knows the layout");

void registers_start(struct thread *thread)
{
    thread->registers[REG_EFL] = FLAGS_AT_START;
}

static void restore_branch_registers(struct thread *thread)
{
    thread->registers[REG_RCX] = *tls_word(thread, TLS_RCX);
    thread->registers[REG_R11] = *tls_word(thread, TLS_R11);
}

void registers_finish_branch(struct thread *thread)
{
    thread->registers[REG_RIP] = thread->registers[REG_RCX];
    restore_branch_registers(thread);
}

void registers_recover(struct thread *thread, const struct step *step)
{
    if (step->borrowed_register)
        thread->registers[context_place_of(step->borrowed_register)] =
            *tls_word(thread, TLS_BORROWED);
    if (step->borrows_thread_pointer)
        __asm__ volatile("wrfsbase %0" : : "r"(*tls_word(thread, TLS_PROGRAM_FS)));
    if (is_indirect(step->kind))
        restore_branch_registers(thread);
}

void registers_begin_step(struct thread *thread)
{
    thread->stepped_from = thread->registers[REG_EFL] & FLAG_TRAP ? thread->registers[REG_RIP] : 0;
}

/* Only popf sets the flag unannounced, and the instruction after it is the first to trap. */
bool registers_end_step(struct thread *thread, uint64_t address)
{
    if (!thread->stepped_from && address % PAGE_BYTES && ((uint8_t *)address)[-1] == OPCODE_POPF)
        thread->stepped_from = address;
    return address != thread->stepped_from;
}

uint64_t registers_return_address(const struct thread *thread)
{
    uint64_t address;
    return copy_checked(&address, (void *)thread->registers[REG_RSP], sizeof address) ? 0 : address;
}

uint64_t registers_frame(const struct thread *thread)
{
    return thread->registers[REG_RSP] + sizeof(uint64_t);
}

uint64_t vector_registers_digest(void)
{
    _Alignas(16) uint64_t words[sizeof(struct _libc_fpstate) / 8];
    __asm__ volatile("fxsave64 %0" : "=m"(words));
    size_t first = offsetof(struct _libc_fpstate, _st) / 8;
    size_t end = offsetof(struct _libc_fpstate, _xmm[15].element[2]) / 8 + 1;
    return digest_of_words(0, words + first, end - first);
}

uint64_t registers_sample(const struct thread *thread, int number)
{
    static const uint8_t places[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI,
                                     REG_RDI, REG_RBP, REG_RSP, REG_RIP, REG_EFL};
    if (number == PERF_REG_X86_CS || number == PERF_REG_X86_SS)
        return number == PERF_REG_X86_CS ? CODE_SELECTOR_64 : STACK_SELECTOR;
    return thread
        ->registers[number < PERF_REG_X86_R8 ? places[number] : REG_R8 + number - PERF_REG_X86_R8];
}

long tls_install(void *tls)
{
    return SYSTEM(arch_prctl, ARCH_SET_GS, tls);
}

/* Those calls of `int 0x80` that differ from the 64-bit ones only in their numbers. */
static long describe_32_bit_call(const greg_t *registers, long arguments[6])
{
    static const struct {
        uint16_t number, same;
    } calls[] = {
        {1, SYS_exit},          {2, SYS_fork},     {3, SYS_read},     {4, SYS_write},
        {5, SYS_open},          {6, SYS_close},    {10, SYS_unlink},  {12, SYS_chdir},
        {20, SYS_getpid},       {27, SYS_alarm},   {29, SYS_pause},   {37, SYS_kill},
        {41, SYS_dup},          {42, SYS_pipe},    {63, SYS_dup2},    {64, SYS_getppid},
        {158, SYS_sched_yield}, {199, SYS_getuid}, {224, SYS_gettid}, {252, SYS_exit_group}};
    static const int places[] = {REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP};
    for (int i = 0; i < 6; i++)
        arguments[i] = (uint32_t)registers[places[i]];
    for (size_t i = 0; i < LENGTH_OF(calls); i++)
        if (calls[i].number == (uint32_t)registers[REG_RAX])
            return calls[i].same;
    stop_program("it makes a 32-bit system call (int 0x80) that the translator does not know");
}

long syscall_describe(const struct thread *thread, long arguments[6])
{
    static const int places[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    if (*tls_word(thread, TLS_IS_32_BIT_CALL))
        return describe_32_bit_call(thread->registers, arguments);
    for (int i = 0; i < 6; i++)
        arguments[i] = thread->registers[places[i]];
    return (int)thread->registers[REG_RAX];
}

void syscall_begin(struct thread *thread)
{
    registers_begin_step(thread); /* a system call does not trap */
    if (EXCHANGE(*tls_word(thread, TLS_IS_32_BIT_CALL), 0))
        return;
    thread->registers[REG_RCX] = thread->registers[REG_RIP];
    thread->registers[REG_R11] = thread->registers[REG_EFL];
}

bool syscall_make_own(long number, const long arguments[6], long *result)
{
    if (number == SYS_prctl && arguments[0] == PR_SET_TSC)
        clock_may_fault = true;
    if (number != SYS_arch_prctl)
        return false;
    uint64_t *base = tls_word(thread_current(), TLS_PROGRAM_GS);
    switch ((int)arguments[0]) {
    case ARCH_SET_GS:
        *result = (uint64_t)arguments[1] < USER_ADDRESS_END - PAGE_BYTES ? 0 : -EPERM;
        *base = *result ? *base : (uint64_t)arguments[1];
        return true;
    case ARCH_GET_GS:
        *result = copy_checked((void *)arguments[1], base, sizeof *base);
        return true;
    case ARCH_ENABLE_SHADOW_STACK:
        *result = -EOPNOTSUPP;
        return true;
    case ARCH_SET_CPUID:
        cpuid_may_fault = true;
        return false;
    default:
        return false;
    }
}

struct trap context_trap(ucontext_t *context)
{
    const greg_t *registers = context_registers(context);
    return (struct trap){registers[REG_TRAPNO], registers[REG_ERR], registers[REG_CR2]};
}

bool context_set_stepping(ucontext_t *context, bool is_stepping)
{
    greg_t *flags = &context_registers(context)[REG_EFL];
    return EXCHANGE(*flags, is_stepping ? *flags | FLAG_TRAP : *flags & ~FLAG_TRAP) & FLAG_TRAP;
}

/* syscall sets RCX, which tells a call that the kernel has rewound from one not yet begun. */
void context_cancel_call(ucontext_t *context)
{
    greg_t *registers = context_registers(context);
    registers[REG_RAX] = registers[REG_RCX] ? CALL_TO_RESTART : CALL_NOT_BEGUN;
    registers[REG_RIP] = (greg_t)program_call_return;
}
