/* The instructions that can't simply be copied to the cache. */
#include "translator/core/arch.h"
#include "translator/linux/signals.h"
#include "translator/x86_64/cpu_level.h"

#define VSYSCALL_PAGE 0xffffffffff600000

enum {
    OPCODE_INT3 = 0xcc /* in the cache, every int3 is the translator's own */
};

void emulate(struct thread *thread, const struct instruction *instruction)
{
    switch (instruction->info.opcode) {
    case OPCODE_CPUID:
        cpu_level_cpuid(thread->registers);
        break;
    case OPCODE_XGETBV:
        cpu_level_xgetbv(thread->registers);
        break;
    case OPCODE_INT3:
        signals_raise_trap(thread);
        break;
    }
}

const char *address_refusal(uint64_t address)
{
    return round_down(address, PAGE_BYTES) == VSYSCALL_PAGE
               ? "it calls the vsyscall page, which the exact engine can't follow"
               : NULL;
}
