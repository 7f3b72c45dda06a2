#include "base/array.h"
#include "translator/linux/scheduler/calls.h"
#include "translator/runtime/system.h"
#include "translator/x86_64/cpu_level.h"
#include "translator/x86_64/decode.h"

static struct borrowed_libc borrowed;
static bool has_libc;
static uint64_t readable_page; /* plus 1; a mapping may reach past the end of its file */

void instruction_pause_reading(void)
{
    readable_page = 0;
    if (EXCHANGE(has_libc, false))
        libc_return(&borrowed);
}

void instruction_borrow_libc(void)
{
    if (!EXCHANGE(has_libc, true))
        libc_borrow(&borrowed);
}

static bool may_run_as_it_is(enum emulation emulation)
{
    switch (emulation) {
    case EMULATE_XGETBV:
        return cpu_level_is_host();
    case EMULATE_PAUSE:
        return !threads_take_turns();
    case EMULATE_RDTSC:
    case EMULATE_RDTSCP:
        return !(arena->pins.mask & PIN_CLOCK);
    default:
        return false;
    }
}

static bool decode_uncommon(struct instruction *instruction, size_t available)
{
    instruction_borrow_libc();
    struct instruction_info info;
    if (!decode(instruction->bytes, available, &info))
        return false;
    if (info.kind == KIND_EMULATED && may_run_as_it_is(info.opcode))
        info.kind = KIND_PLAIN;
    if (info.kind == KIND_UNSUPPORTED && info.opcode == REFUSAL_UNKNOWN &&
        !host_is_newer_than_decoder())
        info.kind = KIND_INVALID;
    if (info.has_gs && !has_base_instructions)
        info = (struct instruction_info){KIND_UNSUPPORTED, 1, .opcode = REFUSAL_GS};
    instruction->info = info;
    return true;
}

bool instruction_read(struct instruction *instruction, uint64_t address, uint64_t limit)
{
    size_t available = MIN(limit - address, sizeof instruction->bytes);
    uint64_t page = address / PAGE_BYTES + 1, left_in_page = PAGE_BYTES - address % PAGE_BYTES;
    if (page == readable_page && left_in_page >= sizeof instruction->bytes) {
        memcpy(instruction->bytes, (void *)address, sizeof instruction->bytes);
    } else if (copy_checked(instruction->bytes, (void *)address, available)) {
        available = MIN(available, left_in_page);
        if (copy_checked(instruction->bytes, (void *)address, available))
            return false;
    }
    readable_page = page;
    instruction->address = address;
    return decode_common(instruction->bytes, &instruction->info)
               ? instruction->info.length <= available
               : decode_uncommon(instruction, available);
}

const char *instruction_refusal(const struct instruction *instruction)
{
    static const char *const reasons[] = {
        [REFUSAL_GS] = "it loads a segment into GS, or uses GS on a system without wrfsbase, which "
                       "the translator can't follow",
        [REFUSAL_OTHER_MODE] = "it enters 16-bit or 32-bit code, an enclave or a user interrupt, "
                               "which the translator can't follow",
        [REFUSAL_UNKNOWN] = "it uses an instruction that the translator does not know, such as "
                            "one of APX or AVX10.2; build it for an older CPU",
    };
    return reasons[instruction->info.opcode];
}

uint64_t branch_target(const struct instruction *instruction)
{
    const uint8_t *end = instruction->bytes + instruction->info.length;
    return next_address(instruction) +
           (instruction->info.immediate_size == 1 ? (int8_t)end[-1] : number_at(end - 4));
}

uint64_t branch_pointer(const struct instruction *instruction)
{
    return instruction->info.is_rip_relative ? rip_relative_target(instruction) : 0;
}

/* What a 64-bit mov or lea sets, and from which register. */
struct move {
    unsigned target, source;
};

static struct move move_of(const struct instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes + instruction->info.has_fs;
    unsigned rex = bytes[0], opcode = bytes[1], modrm = bytes[2];
    bool is_register = modrm >= 0xc0;
    unsigned reg = (rex & 4) << 1 | modrm / 8 % 8;
    unsigned base = (rex & 1) << 3 | (!is_register && modrm % 8 == RSP ? bytes[3] : modrm) % 8;
    if (rex == 0x5c || (rex == 0x48 && opcode == 0x94)) /* pop rsp; xchg rsp, rax */
        return (struct move){RSP, NO_REGISTER};
    if ((rex & 0xf8) != 0x48)
        return (struct move){NO_REGISTER};
    if (opcode == 0x87) /* xchg */
        return (struct move){is_register && base == RSP ? RSP : reg, NO_REGISTER};
    if (opcode == 0x29 && is_register) /* sub, by which alloca takes its size off a copy of RSP */
        return (struct move){base, RSP};
    if (opcode == 0x89 && is_register)
        return (struct move){base, reg};
    if (opcode == 0x8b || opcode == 0x8d)
        return (struct move){reg, is_register || opcode == 0x8d ? base : NO_REGISTER};
    return (struct move){NO_REGISTER};
}

/* Compilers restore the stack pointer from RBP or R10, and alloca works on a copy of it. */
bool instruction_may_switch_stack(const struct instruction *instructions, size_t count)
{
    struct move load = move_of(&instructions[--count]);
    if (load.target != RSP || load.source == RSP || load.source == RBP ||
        (load.source == R10 && instructions[count].info.opcode == 0x8d))
        return false;
    while (load.source != NO_REGISTER && load.source != RSP && count--) {
        struct move earlier = move_of(&instructions[count]);
        if (earlier.target == load.source)
            load.source = earlier.source;
    }
    return load.source != RSP;
}

bool code_is_string_instruction(uint64_t address)
{
    const uint8_t *code = (const uint8_t *)address;
    while (is_prefix(*code) || is_rex(*code))
        code++;
    return *code >= 0xa4 && *code <= 0xaf && (*code & ~1) != 0xa8; /* test lies among them */
}
