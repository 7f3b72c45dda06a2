/* The instructions that can't simply be copied to the cache. A function here that returns a bool
 * returns whether the instruction ran. If not, a signal waits and the registers are as they were.
 */
#include "translator/x86_64/emulate.h"

#include "translator/core/arch.h"
#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/core/write_protection.h"
#include "translator/linux/pinned_cpus.h"
#include "translator/linux/scheduler/preemption.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/signals.h"
#include "translator/runtime/arena.h"
#include "translator/runtime/clock.h"
#include "translator/x86_64/cpu_level.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/prctl.h>

#define VSYSCALL_PAGE 0xffffffffff600000

enum trap_number {
    TRAP_DEBUG = 1,
    TRAP_BREAKPOINT = 3,
    TRAP_OVERFLOW = 4,
    TRAP_INVALID_OPCODE = 6,
    TRAP_PROTECTION = 13,
    TRAP_PAGE_FAULT = 14,
};

/* The bits of a page fault's error code. */
enum {
    PAGE_PRESENT = 1,
    PAGE_WRITE = 2,
    PAGE_USER = 4,
    PAGE_FETCH = 16
};

enum {
    SHORT_JUMP_BYTES = 2,
    FNSTENV_POINTER_OFFSET = 12,
    SELECTOR_IS_LOCAL = 4,
    CODE_SELECTOR_32 = 0x23,
    USER_FLAGS = 0x244dd5, /* those that iret may change */
    RTM_ALWAYS_ABORTS = 1 << 11,
};

bool cpuid_may_fault;

static bool raise_trap(struct thread *thread, int signal, int code, enum trap_number number,
                       greg_t error)
{
    uint64_t address = code == SI_KERNEL ? 0 : thread->registers[REG_RIP];
    return signals_raise(thread, signal, code, address,
                         (struct trap){number, error, thread->last_trap.address});
}

static bool protection_fault(struct thread *thread, greg_t error)
{
    raise_trap(thread, SIGSEGV, SI_KERNEL, TRAP_PROTECTION, error);
    return false;
}

static bool invalid_opcode(struct thread *thread)
{
    raise_trap(thread, SIGILL, ILL_ILLOPN, TRAP_INVALID_OPCODE, 0);
    return false;
}

static bool is_canonical(uint64_t address)
{
    return address + USER_ADDRESS_END < 2 * USER_ADDRESS_END;
}

static bool is_readable(uint64_t address)
{
    uint8_t byte;
    return !copy_checked(&byte, (void *)address, sizeof byte);
}

static bool page_fault(struct thread *thread, uint64_t address, greg_t access)
{
    if (!is_canonical(address))
        return protection_fault(thread, 0);
    uint8_t residence = 0;
    bool is_mapped = !SYSTEM(mincore, round_down(address, PAGE_BYTES), PAGE_BYTES, &residence);
    bool is_present = address >= USER_ADDRESS_END || is_readable(address);
    struct trap trap = {TRAP_PAGE_FAULT, PAGE_USER | access | (is_present ? PAGE_PRESENT : 0),
                        address};
    if (access != PAGE_FETCH || !is_mapped || !mapping_of_code(address))
        signals_raise(thread, SIGSEGV, is_mapped ? SEGV_ACCERR : SEGV_MAPERR, address, trap);
    else if (residence & 1)
        stop_program("it runs code that a protection key keeps the translator from reading");
    else
        signals_raise(thread, SIGBUS, BUS_ADRERR, address, trap); /* its file is too short */
    return false;
}

static bool load(struct thread *thread, uint64_t *value, uint64_t address, size_t size)
{
    *value = 0;
    return !copy_checked(value, (void *)address, size) || page_fault(thread, address, 0);
}

static bool store(struct thread *thread, uint64_t address, uint64_t value, size_t size)
{
    write_protection_forbid(address, size);
    return !copy_checked((void *)address, &value, size) || page_fault(thread, address, PAGE_WRITE);
}

static _Noreturn void refuse(enum refusal refusal)
{
    stop_program(instruction_refusal(&(struct instruction){.info.opcode = refusal}));
}

static greg_t *register_operand(struct thread *thread, const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    unsigned number = (info->index_and_base & 1) << 3 | instruction->bytes[info->modrm_offset] % 8;
    return &thread->registers[context_place_of(number)];
}

static uint64_t operand_address(const struct thread *thread, const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    const uint8_t *next = instruction->bytes + info->modrm_offset;
    unsigned mode = *next >> 6, base = *next++ % 8;
    uint64_t address = info->is_rip_relative ? next_address(instruction) : 0;
    if (base == RSP) { /* a SIB byte follows */
        unsigned index = (info->index_and_base & 2) << 2 | *next / 8 % 8;
        if (index != RSP)
            address = (uint64_t)thread->registers[context_place_of(index)] << (*next >> 6);
        base = *next++ % 8;
    }
    bool has_base = mode || base != RBP;
    if (has_base)
        address += thread->registers[context_place_of((info->index_and_base & 1) << 3 | base)];
    address += mode == 1 ? (int8_t)*next : mode || !has_base ? number_at(next) : 0;
    return (info->has_short_address ? (uint32_t)address : address) +
           (info->has_fs   ? thread_pointer()
            : info->has_gs ? *tls_word(thread, TLS_PROGRAM_GS)
                           : 0);
}

static size_t operand_size(const struct instruction *instruction)
{
    return instruction->info.is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

static bool access_gs_base(struct thread *thread, const struct instruction *instruction)
{
    greg_t *operand = register_operand(thread, instruction);
    uint64_t *base = tls_word(thread, TLS_PROGRAM_GS);
    uint64_t mask = instruction->info.is_wide ? UINT64_MAX : UINT32_MAX;
    if (!has_base_instructions)
        return invalid_opcode(thread);
    if (instruction->info.opcode == EMULATE_READ_GS_BASE)
        *operand = *base & mask;
    else if (is_canonical(*operand & mask))
        *base = *operand & mask;
    else
        return protection_fault(thread, 0);
    return true;
}

/* Only the null selector, which GS already has. Loading it clears the base. */
static bool load_gs(struct thread *thread, const struct instruction *instruction)
{
    bool pops = instruction->info.opcode == EMULATE_POP_GS;
    uint64_t selector;
    if (!instruction->info.loads)
        selector = *register_operand(thread, instruction);
    else if (!load(thread, &selector,
                   pops ? (uint64_t)thread->registers[REG_RSP]
                        : operand_address(thread, instruction),
                   sizeof(uint16_t)))
        return false;
    if ((uint16_t)selector)
        refuse(REFUSAL_GS);
    *tls_word(thread, TLS_PROGRAM_GS) = 0;
    thread->registers[REG_RSP] += pops ? sizeof(uint64_t) : 0;
    return true;
}

void check_code_selector(uint16_t selector)
{
    if (selector & SELECTOR_IS_LOCAL || (selector | 3) == CODE_SELECTOR_32)
        refuse(REFUSAL_OTHER_MODE);
}

/* Reads the offset and the selector at the address. */
static bool load_far_target(struct thread *thread, uint64_t *target, uint64_t address, size_t size)
{
    uint64_t selector;
    if (!load(thread, target, address, size) ||
        !load(thread, &selector, address + size, sizeof(uint16_t)))
        return false;
    check_code_selector(selector);
    if ((selector | 3) != CODE_SELECTOR_64)
        return protection_fault(thread, selector & ~3);
    return is_canonical(*target) || protection_fault(thread, 0);
}

static bool branch_far(struct thread *thread, const struct instruction *instruction)
{
    greg_t *registers = thread->registers;
    size_t size = operand_size(instruction);
    uint64_t target, stack = registers[REG_RSP];
    if (!load_far_target(thread, &target, operand_address(thread, instruction), size))
        return false;
    if (instruction->info.opcode == EMULATE_FAR_CALL) {
        if (!store(thread, stack - size, CODE_SELECTOR_64, size) ||
            !store(thread, stack - 2 * size, registers[REG_RIP], size))
            return false;
        registers[REG_RSP] -= 2 * size;
    }
    registers[REG_RIP] = target;
    return true;
}

static bool return_far(struct thread *thread, const struct instruction *instruction)
{
    greg_t *registers = thread->registers;
    size_t size = operand_size(instruction);
    const uint8_t *end = instruction->bytes + instruction->info.length;
    uint64_t target, top = registers[REG_RSP], flags = registers[REG_EFL];
    uint64_t stack =
        top + 2 * size + (instruction->info.immediate_size ? end[-2] | end[-1] << 8 : 0);
    if (instruction->info.opcode == EMULATE_IRET &&
        !(load(thread, &flags, top + 2 * size, size) && load(thread, &stack, top + 3 * size, size)))
        return false;
    if (!load_far_target(thread, &target, top, size))
        return false;
    registers[REG_RIP] = target;
    registers[REG_RSP] = stack;
    greg_t former = registers[REG_EFL];
    registers[REG_EFL] = (former & ~USER_FLAGS) | (flags & USER_FLAGS);
    if (!(former & FLAG_TRAP))
        registers_begin_step(thread);
    return true;
}

/* A processor may abort any transaction, and a status of 0 says not to try again. */
static bool abort_transaction(struct thread *thread, const struct instruction *instruction)
{
    unsigned eax, ebx = 0, ecx, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    if (!(ebx & bit_RTM) && !(edx & RTM_ALWAYS_ABORTS))
        return invalid_opcode(thread);
    thread->registers[REG_RAX] = 0;
    thread->registers[REG_RIP] = branch_target(instruction);
    return true;
}

static bool read_counter(struct thread *thread, enum emulation emulation)
{
    int mode = PR_TSC_ENABLE;
    if (clock_may_fault && !SYSTEM(prctl, PR_GET_TSC, &mode) && mode == PR_TSC_SIGSEGV)
        return protection_fault(thread, 0);
    uint64_t ticks = program_clock_ticks(thread);
    thread->registers[REG_RAX] = (uint32_t)ticks;
    thread->registers[REG_RDX] = ticks >> 32;
    if (emulation == EMULATE_RDTSCP)
        thread->registers[REG_RCX] = arena->pins.cpu_count ? pinned_cpu_of(thread->task) : 0;
    return true;
}

/* It comes without the lock, which a block that has run does not need, since it is complete. */
void correct_x87_pointer(const struct thread *thread, uint64_t place, size_t size)
{
    const struct cache *cache = thread->cache;
    uint64_t pointer = 0;
    copy_checked(&pointer, (void *)place, size);
    uint64_t offset = (pointer - (uint64_t)cache->start) & UINT64_MAX >> (64 - 8 * size);
    if (!pointer || offset >= (uint64_t)(cache->cursor - cache->start) ||
        cache->generation != thread->generation)
        return;
    const struct block *block = cache_block_before(cache, (uint64_t)cache->start + offset);
    for (size_t step = 0; block->role != BLOCK_PART && step < block->step_count; step++)
        if (offset - block->code < block_steps(cache, block)[step].code_end) {
            write_protection_forbid(place, size);
            copy_checked((void *)place, &(uint64_t){block_address_of(cache, block, step)}, size);
            return;
        }
}

static bool read_performance_counter(struct thread *thread)
{
    uint64_t value;
    INSTRUMENTS_WITH (read_counter) {
        if (!instrument->read_counter(thread, thread->registers[REG_RCX], &value))
            continue;
        thread->registers[REG_RAX] = (uint32_t)value;
        thread->registers[REG_RDX] = value >> 32;
        return true;
    }
    return protection_fault(thread, 0);
}

static bool perform(struct thread *thread, const struct instruction *instruction)
{
    enum emulation emulation = instruction->info.opcode;
    switch (emulation) {
    case EMULATE_CPUID:
        if (cpuid_may_fault && !SYSTEM(arch_prctl, ARCH_GET_CPUID))
            return protection_fault(thread, 0);
        cpu_level_cpuid(thread->registers, instruction->address);
        break;
    case EMULATE_XGETBV:
        cpu_level_xgetbv(thread->registers);
        break;
    case EMULATE_PAUSE:
        preemption_pause(thread);
        break;
    case EMULATE_RDTSC:
    case EMULATE_RDTSCP:
        return read_counter(thread, emulation);
    case EMULATE_RDPMC:
        return read_performance_counter(thread);
    case EMULATE_BREAKPOINT:
        return raise_trap(thread, SIGTRAP, SI_KERNEL, TRAP_BREAKPOINT, 0);
    case EMULATE_DEBUG_TRAP:
        return raise_trap(thread, SIGTRAP, TRAP_BRKPT, TRAP_DEBUG, 0);
    case EMULATE_OVERFLOW_TRAP:
        return raise_trap(thread, SIGSEGV, SI_KERNEL, TRAP_OVERFLOW, 0);
    case EMULATE_XBEGIN:
        return abort_transaction(thread, instruction);
    case EMULATE_READ_GS_BASE:
    case EMULATE_WRITE_GS_BASE:
        return access_gs_base(thread, instruction);
    case EMULATE_POP_GS:
    case EMULATE_MOVE_TO_GS:
        return load_gs(thread, instruction);
    case EMULATE_FAR_JUMP:
    case EMULATE_FAR_CALL:
        return branch_far(thread, instruction);
    case EMULATE_FAR_RETURN:
    case EMULATE_IRET:
        return return_far(thread, instruction);
    case EMULATE_FNSTENV:
        correct_x87_pointer(thread, operand_address(thread, instruction) + FNSTENV_POINTER_OFFSET,
                            sizeof(uint32_t));
        break;
    case EMULATE_FXSAVE:
    case EMULATE_XSAVE:
        if (emulation == EMULATE_FXSAVE || thread->registers[REG_RAX] & 1) /* asks for x87 state */
            correct_x87_pointer(thread,
                                operand_address(thread, instruction) + FXSAVE_POINTER_OFFSET,
                                operand_size(instruction));
        break;
    case EMULATE_NOTHING:
        break;
    }
    return true;
}

bool emulate(struct thread *thread, const void *code)
{
    struct instruction instruction;
    memcpy(&instruction, (const char *)code + SHORT_JUMP_BYTES, sizeof instruction);
    bool has_run = perform(thread, &instruction);
    if (!has_run)
        thread->registers[REG_RIP] = instruction.address;
    else if ((uint64_t)thread->registers[REG_RIP] != next_address(&instruction))
        preemption_after_jump(thread);
    return has_run;
}

static bool is_vsyscall(uint64_t address)
{
    return round_down(address, PAGE_BYTES) == VSYSCALL_PAGE;
}

bool is_checked_access(uint64_t place)
{
    return place == (uint64_t)copy_checked_instruction || is_vsyscall(place);
}

/* The kernel does the work of a function in that page, and its return, unless it is set not to. */
static bool call_vsyscall(struct thread *thread)
{
    greg_t *registers = thread->registers;
    uint64_t caller = registers_return_address(thread);
    long (*function)(long, long, long) = (long (*)(long, long, long))registers[REG_RIP];
    long result = caller ? function(registers[REG_RDI], registers[REG_RSI], 0) : -EFAULT;
    if (result == -EFAULT)
        return false;
    registers[REG_RAX] = result;
    registers[REG_RIP] = caller;
    registers[REG_RSP] += sizeof caller;
    return true;
}

void emulate_fetch(struct thread *thread)
{
    uint64_t address = thread->registers[REG_RIP];
    if (is_vsyscall(address) && call_vsyscall(thread))
        return;
    if (mapping_of_code(address) && is_readable(address))
        address = round_down(address, PAGE_BYTES) + PAGE_BYTES;
    page_fault(thread, address, PAGE_FETCH);
}
