#include "os/arch/stepping.h"

#include "base/scope.h"
#include "os/arch/registers.h"
#include "os/proc/memory.h"

#include <string.h>
#include <sys/syscall.h>

static uint64_t code_at(pid_t tid, uint64_t address)
{
    return ptrace(PTRACE_PEEKTEXT, tid, address, NULL);
}

#if defined(__x86_64__)

bool stepping_prepare(pid_t tid, struct reservation *reservation, struct upcoming *upcoming)
{
    (void)reservation;
    register_set registers;
    if (!read_registers(tid, &registers))
        return false;
    /* An instruction in a mapping's last word can't be read from its own address. */
    uint64_t start = registers.rip & -8UL, skipped = registers.rip - start;
    uint64_t words[] = {code_at(tid, start), skipped > 4 ? code_at(tid, start + 8) : 0};
    const uint8_t *code = (const uint8_t *)words + skipped;
    code += code[0] == 0x66;
    *upcoming = (struct upcoming){
        .address = registers.rip,
        .stack_pointer = registers.rsp,
        .is_system_call = code[0] == 0x0f && code[1] == 0x05,
        .may_branch_to_itself = (code[0] >> 4 == 0x7 || code[0] >> 4 == 0xe) && code[1] == 0xfe,
        .hides_next = code[0] == 0x8e && (code[1] >> 3 & 7) == 2, /* mov ss */
    };
    /* A step would restart every critical section. The translator refuses the call too. */
    if (upcoming->is_system_call && registers.rax == SYS_rseq) {
        registers.rax = -1;
        return write_registers(tid, &registers);
    }
    return true;
}

bool stepping_is_step(const siginfo_t *info)
{
    return info->si_code == TRAP_TRACE || info->si_code == TRAP_BRKPT;
}

#else

/* A step cancels a reservation, so an exclusive store would never succeed. It is done here
 * instead, as a comparison with what the load saw. */

static void reserve(pid_t tid, struct reservation *reservation, uint64_t address, size_t size)
{
    reservation->address = memory_read(tid, address, reservation->bytes, size) > 0 ? address : 0;
}

static bool store_if_unchanged(pid_t tid, struct reservation *reservation, uint64_t address,
                               void *bytes, size_t size)
{
    struct reservation now;
    reserve(tid, &now, address, size);
    struct iovec ours = {bytes, size}, theirs = {(void *)address, size};
    return EXCHANGE(reservation->address, 0) == address && now.address &&
           !memcmp(now.bytes, reservation->bytes, size) &&
           process_vm_writev(tid, &ours, 1, &theirs, 1, 0) > 0;
}

bool stepping_is_step(const siginfo_t *info)
{
    return info->si_code == TRAP_TRACE || (info->si_code == SI_USER && !info->si_pid);
}

#endif

#if defined(__aarch64__)

enum {
    ZERO_OR_STACK = 31
};

/* Returns whether it changed the registers. */
static bool follow_exclusive(pid_t tid, uint32_t code, register_set *registers,
                             struct reservation *reservation)
{
    bool is_pair = code >> 21 & 1, is_load = code >> 22 & 1;
    size_t width = 1U << (code >> 30), size = width << is_pair;
    if ((code & 0x3f800000) != 0x08000000 || (is_pair && width < 4))
        return false;
    unsigned base = code >> 5 & 31, status = code >> 16 & 31;
    uint64_t address = base == ZERO_OR_STACK ? registers->sp : registers->regs[base];
    if (is_load) {
        reserve(tid, reservation, address, size);
        return false;
    }
    uint8_t bytes[16] = {0};
    const unsigned sources[] = {code & 31, code >> 10 & 31};
    for (size_t i = 0; i * width < size; i++)
        if (sources[i] != ZERO_OR_STACK)
            memcpy(bytes + i * width, &registers->regs[sources[i]], width);
    bool is_stored = store_if_unchanged(tid, reservation, address, bytes, size);
    if (status != ZERO_OR_STACK)
        registers->regs[status] = !is_stored;
    registers->pc += sizeof code;
    return true;
}

bool stepping_prepare(pid_t tid, struct reservation *reservation, struct upcoming *upcoming)
{
    register_set registers;
    if (!read_registers(tid, &registers))
        return false;
    uint32_t code = code_at(tid, registers.pc & -8UL) >> (registers.pc & 4) * 8;
    *upcoming = (struct upcoming){
        .address = registers.pc,
        .stack_pointer = registers.sp,
        .is_system_call = (code & 0xffe0001f) == 0xd4000001,
        .may_branch_to_itself = code == 0x14000000 || (code & 0xfffffff0) == 0x54000000,
    };
    upcoming->was_emulated = follow_exclusive(tid, code, &registers, reservation);
    return !upcoming->was_emulated || write_registers(tid, &registers);
}

#elif defined(__powerpc64__)

enum {
    FIRST_CONDITION_BITS = 28,
    CONDITION_EQUAL = 2
};

/* Returns whether it changed the registers. */
static bool follow_exclusive(pid_t tid, uint32_t code, register_set *registers,
                             struct reservation *reservation)
{
    /* The extended opcodes of l?arx and st?cx., for 1, 2, 4 and 8 bytes. */
    static const unsigned loads[] = {52, 116, 20, 84}, stores[] = {694, 726, 150, 214};
    unsigned operation = code >> 26 == 31 ? code >> 1 & 1023 : 0, base = code >> 16 & 31;
    uint64_t address = (base ? registers->gpr[base] : 0) + registers->gpr[code >> 11 & 31];
    for (size_t i = 0; i < 4; i++) {
        if (operation == loads[i])
            reserve(tid, reservation, address, 1U << i);
        if (operation != stores[i])
            continue;
        bool is_stored = store_if_unchanged(tid, reservation, address,
                                            &registers->gpr[code >> 21 & 31], 1U << i);
        registers->ccr &= ~(15UL << FIRST_CONDITION_BITS);
        registers->ccr |= (unsigned long)is_stored * CONDITION_EQUAL << FIRST_CONDITION_BITS;
        registers->nip += sizeof code;
        return true;
    }
    return false;
}

bool stepping_prepare(pid_t tid, struct reservation *reservation, struct upcoming *upcoming)
{
    register_set registers;
    if (!read_registers(tid, &registers))
        return false;
    uint32_t code = code_at(tid, registers.nip & -8UL) >> (registers.nip & 4) * 8;
    *upcoming = (struct upcoming){
        .address = registers.nip,
        .stack_pointer = registers.gpr[1],
        .is_system_call = code >> 26 == 17,
        .may_branch_to_itself = code == 0x48000000 || (code & 0xfc00ffff) == 0x40000000,
    };
    upcoming->was_emulated = follow_exclusive(tid, code, &registers, reservation);
    return !upcoming->was_emulated || write_registers(tid, &registers);
}

#endif
