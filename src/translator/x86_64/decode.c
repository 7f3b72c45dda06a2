#include "translator/x86_64/decode.h"

#include "base/array.h"

#include <Zydis/Zydis.h>

static ZydisDecoder decoder;

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void decode_start(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static unsigned number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                                                      : NO_REGISTER;
}

/* A bit for each register that the operands name. */
static unsigned registers_used(const struct decoded *decoded)
{
    unsigned used = 0;
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            used |= 1U << number_of(operand->reg.value);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            used |= 1U << number_of(operand->mem.base) | 1U << number_of(operand->mem.index);
    }
    return used;
}

static bool uses_gs(const struct decoded *decoded)
{
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    return decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS ||
           mnemonic == ZYDIS_MNEMONIC_WRGSBASE || mnemonic == ZYDIS_MNEMONIC_RDGSBASE ||
           mnemonic == ZYDIS_MNEMONIC_LGS ||
           (first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->reg.value == ZYDIS_REGISTER_GS &&
            first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static enum instruction_kind kind_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    bool is_direct = decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (uses_gs(decoded))
        return KIND_UNSUPPORTED;
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return KIND_UNSUPPORTED;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? KIND_JUMP : KIND_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? KIND_CALL : KIND_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return KIND_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
        return KIND_SYSCALL;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_XGETBV:
        return KIND_EMULATED;
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_JRCXZ:
        return KIND_COUNTED_LOOP;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_ENCLU:
    case ZYDIS_MNEMONIC_XBEGIN:
        return KIND_UNSUPPORTED;
    default:
        return instruction->raw.imm[0].is_relative ? KIND_CONDITIONAL : KIND_PLAIN;
    }
}

/* Shifts are missing because a count of 0 leaves the flags alone. */
static bool overwrites_flags(ZydisMnemonic mnemonic)
{
    static const ZydisMnemonic all[] = {
        ZYDIS_MNEMONIC_CMP,     ZYDIS_MNEMONIC_TEST,    ZYDIS_MNEMONIC_ADD,
        ZYDIS_MNEMONIC_SUB,     ZYDIS_MNEMONIC_AND,     ZYDIS_MNEMONIC_OR,
        ZYDIS_MNEMONIC_XOR,     ZYDIS_MNEMONIC_NEG,     ZYDIS_MNEMONIC_INC,
        ZYDIS_MNEMONIC_DEC,     ZYDIS_MNEMONIC_ADC,     ZYDIS_MNEMONIC_SBB,
        ZYDIS_MNEMONIC_COMISD,  ZYDIS_MNEMONIC_COMISS,  ZYDIS_MNEMONIC_UCOMISD,
        ZYDIS_MNEMONIC_UCOMISS, ZYDIS_MNEMONIC_VCOMISD, ZYDIS_MNEMONIC_VUCOMISD,
    };
    for (size_t i = 0; i < LENGTH_OF(all); i++)
        if (all[i] == mnemonic)
            return true;
    return false;
}

static unsigned index_and_base(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return !instruction->raw.vex.X << 1 | !instruction->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !instruction->raw.evex.X << 1 | !instruction->raw.evex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !instruction->raw.xop.X << 1 | !instruction->raw.xop.B;
    default:
        return instruction->raw.rex.X << 1 | instruction->raw.rex.B;
    }
}

/* It must have the instruction's own B bit, so that only the ModRM byte changes. */
static unsigned unused_register(const struct decoded *decoded)
{
    unsigned used = registers_used(decoded) | 1U << RSP | 1U << (RSP + 8);
    unsigned number = index_and_base(&decoded->instruction) & 1 ? RDI + 8 : RDI;
    while (used & 1U << number)
        number--;
    return number;
}

static void note_memory(const struct decoded *decoded, struct instruction_info *info)
{
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    bool is_hint = category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
                   category == ZYDIS_CATEGORY_PREFETCH;
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        ZydisRegister base = operand->mem.base;
        info->is_rip_relative |= base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP;
        if (is_hint || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        bool stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        info->loads |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
        info->stores |= stores;
        info->may_store_code |= stores && base != ZYDIS_REGISTER_RSP;
    }
}

static struct instruction_info info_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    struct instruction_info info = {
        .kind = kind_of(decoded),
        .length = instruction->length,
        .opcode = instruction->opcode,
        .modrm_offset = instruction->raw.modrm.offset,
        .immediate_size = instruction->raw.imm[0].size / 8,
        .index_and_base = index_and_base(instruction),
        .overwrites_flags = overwrites_flags(instruction->mnemonic),
        .reads_flags = instruction->cpu_flags->tested,
        .has_fs = instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS,
        .has_short_address = instruction->address_width == 32,
    };
    if (info.kind == KIND_UNSUPPORTED)
        info.opcode = uses_gs(decoded) ? REFUSAL_GS : REFUSAL_OTHER_MODE;
    note_memory(decoded, &info);
    info.unused_register = info.is_rip_relative ? unused_register(decoded) : NO_REGISTER;
    return info;
}

/* New instructions come under VEX, EVEX and APX's REX2. */
static bool may_be_newer(const uint8_t *code, size_t available)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                       0x66, 0x67, 0xf0, 0xf2, 0xf3};
    for (; available > 1 && memchr(prefixes, *code, sizeof prefixes); available--)
        code++;
    return *code == 0xc4 || *code == 0xc5 || *code == 0x62 || *code == 0xd5;
}

bool decode(const uint8_t *code, size_t available, struct instruction_info *info)
{
    struct decoded decoded;
    ZyanStatus status =
        ZydisDecoderDecodeFull(&decoder, code, available, &decoded.instruction, decoded.operands);
    /* APX has taken over the encodings of the Xeon Phi. */
    if (ZYAN_SUCCESS(status) && decoded.instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX)
        *info = info_of(&decoded);
    else
        *info = (struct instruction_info){may_be_newer(code, available) ? KIND_UNSUPPORTED
                                                                        : KIND_INVALID,
                                          1, .opcode = REFUSAL_UNKNOWN};
    return status != ZYDIS_STATUS_NO_MORE_DATA;
}
