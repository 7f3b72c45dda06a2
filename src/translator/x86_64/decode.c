#include "translator/x86_64/decode.h"

#include "base/array.h"
#include "translator/x86_64/zydis.h"

bool emulates_counter_reads;

static ZydisDecoder decoder;

void decode_start(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool decode_fully(const struct instruction *instruction, struct decoded *decoded)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction->bytes,
                                               instruction->info.length, &decoded->instruction,
                                               decoded->operands));
}

bool name_begins_with(const struct decoded *decoded, const char *beginnings)
{
    const char *name = name_of(decoded);
    for (size_t matched = 0; *beginnings; beginnings++) {
        if (*beginnings == ' ' && matched != SIZE_MAX)
            return true;
        matched = *beginnings == ' '                                    ? 0
                  : matched != SIZE_MAX && name[matched] == *beginnings ? matched + 1
                                                                        : SIZE_MAX;
    }
    return false;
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

static enum emulation emulation_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    bool is_short = instruction->operand_width == 16;
    bool is_far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR && !is_short;
    bool sets_gs =
        first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->reg.value == ZYDIS_REGISTER_GS;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CPUID:
        return EMULATE_CPUID;
    case ZYDIS_MNEMONIC_XGETBV:
        return EMULATE_XGETBV;
    case ZYDIS_MNEMONIC_PAUSE:
        return EMULATE_PAUSE;
    case ZYDIS_MNEMONIC_RDTSC:
        return EMULATE_RDTSC;
    case ZYDIS_MNEMONIC_RDTSCP:
        return EMULATE_RDTSCP;
    case ZYDIS_MNEMONIC_RDPMC:
        return emulates_counter_reads ? EMULATE_RDPMC : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_INT3: /* in the cache, every int3 is the translator's own */
        return EMULATE_BREAKPOINT;
    case ZYDIS_MNEMONIC_INT1:
        return EMULATE_DEBUG_TRAP;
    case ZYDIS_MNEMONIC_INT: /* the others only fault, which a copy does too */
        return first->imm.value.u == 3   ? EMULATE_BREAKPOINT
               : first->imm.value.u == 4 ? EMULATE_OVERFLOW_TRAP
                                         : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_XBEGIN:
        return is_short ? EMULATE_NOTHING : EMULATE_XBEGIN;
    case ZYDIS_MNEMONIC_RDGSBASE:
        return EMULATE_READ_GS_BASE;
    case ZYDIS_MNEMONIC_WRGSBASE:
        return EMULATE_WRITE_GS_BASE;
    case ZYDIS_MNEMONIC_POP:
        return sets_gs && !is_short ? EMULATE_POP_GS : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_MOV:
        return sets_gs ? EMULATE_MOVE_TO_GS : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_JMP:
        return is_far ? EMULATE_FAR_JUMP : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_CALL:
        return is_far ? EMULATE_FAR_CALL : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_RET:
        return is_far ? EMULATE_FAR_RETURN : EMULATE_NOTHING;
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return EMULATE_IRET;
    case ZYDIS_MNEMONIC_FNSTENV:
    case ZYDIS_MNEMONIC_FNSAVE:
        return is_short ? EMULATE_NOTHING : EMULATE_FNSTENV;
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_FXSAVE64:
        return EMULATE_FXSAVE;
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVE64:
    case ZYDIS_MNEMONIC_XSAVEC:
    case ZYDIS_MNEMONIC_XSAVEC64:
    case ZYDIS_MNEMONIC_XSAVEOPT:
    case ZYDIS_MNEMONIC_XSAVEOPT64:
        return EMULATE_XSAVE;
    default:
        return EMULATE_NOTHING;
    }
}

static bool loads_gs(const struct decoded *decoded)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_LGS ||
           (first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->reg.value == ZYDIS_REGISTER_GS &&
            first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static enum instruction_kind kind_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    bool is_direct = decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (emulation_of(decoded))
        return KIND_EMULATED;
    if (loads_gs(decoded) || instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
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
    case ZYDIS_MNEMONIC_INT:
        return decoded->operands[0].imm.value.u == 0x80 ? KIND_SYSCALL : KIND_PLAIN;
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_JRCXZ:
        return KIND_COUNTED_LOOP;
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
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
        .repeats = instruction->meta.category == ZYDIS_CATEGORY_STRINGOP &&
                   instruction->attributes &
                       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .reads_flags = instruction->cpu_flags->tested,
        .has_fs = instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS,
        .has_gs = instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS,
        .has_short_address = instruction->address_width == 32,
    };
    if (info.kind == KIND_UNSUPPORTED)
        info.opcode = loads_gs(decoded) ? REFUSAL_GS : REFUSAL_OTHER_MODE;
    if (info.kind == KIND_EMULATED) {
        info.opcode = emulation_of(decoded);
        info.is_wide = instruction->raw.rex.W;
    }
    note_memory(decoded, &info);
    info.unused_register = info.is_rip_relative ? unused_register(decoded) : NO_REGISTER;
    return info;
}

/* New instructions come under VEX, EVEX and APX's REX2. */
static bool may_be_newer(const uint8_t *code, size_t available)
{
    for (; available > 1 && is_prefix(*code); available--)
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
    else if (status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG)
        *info = (struct instruction_info){KIND_INVALID, 1, .opcode = REFUSAL_TOO_LONG};
    else
        *info = (struct instruction_info){may_be_newer(code, available) ? KIND_UNSUPPORTED
                                                                        : KIND_INVALID,
                                          1, .opcode = REFUSAL_UNKNOWN};
    return status != ZYDIS_STATUS_NO_MORE_DATA;
}
