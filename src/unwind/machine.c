#include "unwind/machine.h"

#include "unwind/unwind.h"

#include <elf.h>

/* The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segments, r8 to r15. */
static const int8_t x86_64_registers[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                          -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};

static const struct unwind_machine x86_64 = {
    .sample_mask = 0xff01ff,
    .least_mask = 3 << 7,
    .from_sampled = x86_64_registers,
    .sampled_count = LENGTH_OF(x86_64_registers),
    .stack_pointer = 7,
    .frame_pointer = 6,
    .program_counter = 16,
    .return_address = 16,
    .address_mask = UINT64_MAX,
};

static const int8_t arm64_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

static const struct unwind_machine arm64 = {
    .sample_mask = (1ULL << LENGTH_OF(arm64_registers)) - 1,
    .least_mask = 3ULL << 31,
    .from_sampled = arm64_registers,
    .sampled_count = LENGTH_OF(arm64_registers),
    .stack_pointer = 31,
    .frame_pointer = 29,
    .program_counter = 32,
    .return_address = 30,
    .has_link_register = true,
    .address_mask = (1ULL << 48) - 1,
    .signal_return = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4}, /* mov x8, #139; svc #0 */
    .signal_registers = 128 + 176 + 8, /* siginfo, ucontext's start, the fault's address */
};

const struct unwind_machine *unwind_machine(unsigned machine)
{
    return machine == EM_X86_64 ? &x86_64 : machine == EM_AARCH64 ? &arm64 : NULL;
}

uint64_t unwind_register_mask(unsigned machine)
{
    const struct unwind_machine *known = unwind_machine(machine);
    return known ? known->sample_mask : 0;
}

uint64_t unwind_least_register_mask(unsigned machine)
{
    const struct unwind_machine *known = unwind_machine(machine);
    return known ? known->least_mask : 0;
}
