/* Where the program's state is: in a thread's registers, in its TLS, or in a signal's context. */
#include "translator/core/arch.h"
#include "translator/core/switch.h"
#include "translator/runtime/arena.h"
#include "translator/x86_64/decode.h"

#include <asm/prctl.h>

enum {
    FLAGS_AT_START = 0x202,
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
    if (is_indirect(step->kind))
        restore_branch_registers(thread);
}

uint64_t registers_return_address(const struct thread *thread)
{
    uint64_t address;
    return copy_checked(&address, (void *)thread->registers[REG_RSP], sizeof address) ? 0 : address;
}

long tls_install(void *tls)
{
    return SYSTEM(arch_prctl, ARCH_SET_GS, tls);
}

long syscall_describe(const struct thread *thread, long arguments[6])
{
    static const int places[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    for (int i = 0; i < 6; i++)
        arguments[i] = thread->registers[places[i]];
    return (int)thread->registers[REG_RAX];
}

void syscall_begin(struct thread *thread)
{
    thread->registers[REG_RCX] = thread->registers[REG_RIP];
    thread->registers[REG_R11] = thread->registers[REG_EFL];
}

bool syscall_make_own(long number, const long arguments[6], long *result)
{
    if (number != SYS_arch_prctl)
        return false;
    if (arguments[0] == ARCH_SET_GS)
        stop_program(instruction_refusal(&(struct instruction){.info.opcode = REFUSAL_GS}));
    if (arguments[0] == ARCH_GET_GS)
        *result = copy_checked((void *)arguments[1], &(uint64_t){0}, sizeof(uint64_t));
    else if (arguments[0] == ARCH_ENABLE_SHADOW_STACK)
        *result = -EOPNOTSUPP;
    else
        return false;
    return true;
}

void context_set_stepping(ucontext_t *context, bool is_stepping)
{
    greg_t *flags = &context_registers(context)[REG_EFL];
    *flags = is_stepping ? *flags | FLAG_TRAP : *flags & ~FLAG_TRAP;
}

/* syscall sets RCX, which tells a call that the kernel has rewound from one not yet begun. */
void context_cancel_call(ucontext_t *context)
{
    greg_t *registers = context_registers(context);
    registers[REG_RAX] = registers[REG_RCX] ? CALL_TO_RESTART : CALL_NOT_BEGUN;
    registers[REG_RIP] = (greg_t)program_call_return;
}
