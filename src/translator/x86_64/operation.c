#include "translator/x86_64/operation.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/work.h"
#include "translator/runtime/arena.h"
#include "translator/x86_64/decode.h"
#include "translator/x86_64/zydis.h"

#include <limits.h>

/* After the sixteen general registers. */
enum {
    FLAGS = NO_REGISTER,
    FIRST_VECTOR,
    FIRST_MASK = FIRST_VECTOR + 32,
    X87_STACK = FIRST_MASK + 8,
    MAX_ACCESS_BYTES = 64,
    REMEMBERED_BITS = 14
};

/* Names by how they begin. The first list that has one decides. */
static const struct {
    enum operation_class class;
    const char *beginnings;
} classes[] = {
    {CLASS_NOP, "nop endbr prefetch zeroupper push popf syscall fxch fwait wait "},
    {CLASS_MICROCODED, "cpuid rdtsc rdrand rdseed pause mfence xsave xrstor fxsave fxrstor clflush "
                       "xgetbv fnsave frstor fnstenv fldenv ldmxcsr enter "},
    {CLASS_GATHER, "gather pgather scatter pscatter "},
    {CLASS_X87_FUNCTION, "fsin fcos fptan fpatan fyl2x f2xm1 fprem fscale "},
    {CLASS_FP_FUSED, "fmadd fmsub fnmadd fnmsub dpp dpbf "},
    {CLASS_FP_DIVIDE_SINGLE, "divss divps divsh divph "},
    {CLASS_FP_DIVIDE_DOUBLE, "divsd divpd fdiv fidiv "},
    {CLASS_FP_ROOT_SINGLE, "sqrtss sqrtps sqrtsh sqrtph "},
    {CLASS_FP_ROOT_DOUBLE, "sqrtsd sqrtpd fsqrt "},
    {CLASS_FP_MULTIPLY, "muls mulp rcp rsqrt scalef getexp getmant "},
    {CLASS_FP_ADD, "adds addp subs subp mins minp maxs maxp cmpp cmpss cmpsd hadd hsub "},
    {CLASS_CONVERT, "cvt round rndscale "},
    {CLASS_TRANSFER, "comis ucomis pmovmsk movmsk pextr pinsr extractps ptest testp pcmpistr "
                     "pcmpestr kmov kortest ktest "},
    {CLASS_VECTOR_MULTIPLY, "pmul pmadd psad mpsad pdp phadd phsub "},
    {CLASS_CRYPTO, "aes pclmul sha1 sha256 gf2p8 "},
    {CLASS_PERMUTE, "perm2 permd permq permp permw permb permt permi2 extract inserti insertf "
                    "pcompress compress pexpand expand align "},
    {CLASS_SHUFFLE,
     "pshuf shuf punpck unpck pack palignr permil broadcast pbroadcast pmovzx pmovsx "
     "movhl movlh movddup movsldup movshdup insertps psll psrl psra "},
    {CLASS_DIVIDE_32, "div idiv "},
    {CLASS_MULTIPLY, "mul imul crc32 pdep pext "},
    {CLASS_BIT_SCAN, "bsf bsr "},
    {CLASS_SHIFT, "shl shr sar rol ror rcl rcr bt "},
};

/* CLASS_ALU if its name does not tell. */
static enum operation_class class_by_name(const struct decoded *decoded)
{
    static uint8_t known[ZYDIS_MNEMONIC_MAX_VALUE + 1]; /* 1 + the class */
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    for (size_t i = 0; !known[mnemonic]; i++)
        if (i == LENGTH_OF(classes))
            known[mnemonic] = 1 + CLASS_ALU;
        else if (name_begins_with(decoded, classes[i].beginnings))
            known[mnemonic] = 1 + classes[i].class;
    return known[mnemonic] - 1;
}

static unsigned number_of(ZydisRegister name)
{
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
               ZYDIS_REGISTER_RAX;
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_MMX:
        return FIRST_VECTOR + ZydisRegisterGetId(name);
    case ZYDIS_REGCLASS_MASK:
        return name == ZYDIS_REGISTER_K0 ? NEVER_WRITTEN : FIRST_MASK + ZydisRegisterGetId(name);
    case ZYDIS_REGCLASS_X87:
        return X87_STACK;
    default:
        return NEVER_WRITTEN;
    }
}

/* Processors keep track of the stack pointer by themselves, so nothing waits for it. */
static void add_register(uint8_t *list, size_t size, unsigned number)
{
    for (size_t i = 0; i < size && number < NEVER_WRITTEN && number != RSP; i++)
        if (list[i] >= NEVER_WRITTEN || list[i] == number) {
            list[i] = number;
            return;
        }
}

#define ADD_REGISTER(list, number) add_register(list, LENGTH_OF(list), number)

static void note_register(struct decoded_operation *result, const ZydisDecodedOperand *operand)
{
    struct operation *operation = &result->operation;
    unsigned number = number_of(operand->reg.value);
    bool is_general = number < NO_REGISTER,
         writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    result->registers |= is_general << number % NO_REGISTER;
    operation->is_vector |= number >= FIRST_VECTOR && number < FIRST_MASK;
    /* A write to a part of a register, or one that may not happen, merges with what was there. */
    if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE) ||
        (is_general && operand->size < 32))
        ADD_REGISTER(operation->sources, number);
    if (writes)
        ADD_REGISTER(operation->targets, number);
}

static void note_memory(struct decoded_operation *result, const struct decoded *decoded,
                        const ZydisDecodedOperand *operand)
{
    struct operation *operation = &result->operation;
    unsigned base = number_of(operand->mem.base), index = number_of(operand->mem.index);
    result->registers |= (base < NO_REGISTER) << base % NO_REGISTER;
    result->registers |= (index < NO_REGISTER) << index % NO_REGISTER;
    bool is_lea = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
    for (int i = 0; i < 2; i++)
        add_register(is_lea ? operation->sources : operation->address_sources, 2, i ? index : base);
    bool has_lanes = operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
    if (operation->is_logged || (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM && !has_lanes) ||
        decoded->instruction.address_width != 64)
        return;
    operation->size_bits = 31 - __builtin_clz(MIN(MAX(operand->size / 8, 1), MAX_ACCESS_BYTES));
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS) {
        operation->is_in_tls = base == NEVER_WRITTEN && index == NEVER_WRITTEN;
        operation->stack_offset = operand->mem.disp.value;
        return;
    }
    bool is_implicit = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && base == RSP;
    bool pushes = is_implicit && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    int64_t displacement = pushes ? -8 : operand->mem.disp.value;
    /* A call's push stands for all accesses near the stack pointer. */
    operation->is_near_stack = base == RSP && index == NEVER_WRITTEN &&
                               displacement == (int8_t)displacement &&
                               decoded->instruction.mnemonic != ZYDIS_MNEMONIC_CALL;
    operation->is_logged = !operation->is_near_stack && !has_lanes;
    operation->stack_offset = displacement;
    result->operand =
        (struct operand){displacement, .base = MIN(base, NO_REGISTER),
                         .index = MIN(index, NO_REGISTER), .scale = operand->mem.scale};
    if (!has_lanes)
        return;
    result->index_vector = index - FIRST_VECTOR;
    result->has_long_indexes = strstr(ZydisMnemonicGetString(decoded->instruction.mnemonic), "erq");
    result->is_evex = decoded->instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
}

static int stack_change_of(const struct decoded *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    bool adjusts = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   operands[0].reg.value == ZYDIS_REGISTER_RSP &&
                   operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_CALL:
        return -8;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_RET:
        return 8;
    case ZYDIS_MNEMONIC_ADD:
        return adjusts ? operands[1].imm.value.s : 0;
    case ZYDIS_MNEMONIC_SUB:
        return adjusts ? -operands[1].imm.value.s : 0;
    default:
        return 0;
    }
}

/* Such as xor eax, eax. */
static bool is_zeroing(const struct decoded *decoded, const struct operation *operation)
{
    const ZydisDecodedOperand *last =
        &decoded->operands[decoded->instruction.operand_count_visible];
    return decoded->instruction.operand_count_visible >= 2 &&
           operation->sources[1] == NEVER_WRITTEN && last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           last[-2].type == last[-1].type && last[-2].reg.value == last[-1].reg.value &&
           (name_begins_with(decoded, "xor pxor psub pcmp ") ||
            decoded->instruction.mnemonic == ZYDIS_MNEMONIC_SUB);
}

static enum operation_class class_of(const struct decoded *decoded,
                                     const struct instruction_info *info,
                                     const struct decoded_operation *result)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const struct operation *operation = &result->operation;
    enum operation_class class = class_by_name(decoded);
    bool has_memory = info->loads || info->stores;
    if (is_branch(info->kind))
        return CLASS_BRANCH;
    if (info->repeats)
        return CLASS_STRING;
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
        (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG && has_memory))
        return CLASS_ATOMIC;
    if (class == CLASS_DIVIDE_32 && instruction->operand_width == 64)
        return CLASS_DIVIDE_64;
    if (class != CLASS_ALU)
        return class;
    if (instruction->meta.category == ZYDIS_CATEGORY_X87_ALU)
        return has_memory && instruction->operand_count_visible == 1 && info->stores ? CLASS_MOVE
                                                                                     : CLASS_X87;
    bool moves = instruction->meta.category == ZYDIS_CATEGORY_DATAXFER ||
                 instruction->meta.category == ZYDIS_CATEGORY_POP;
    if (moves && !has_memory && operation->is_vector && result->registers)
        return CLASS_TRANSFER;
    if (moves && (has_memory || (operation->sources[1] == NEVER_WRITTEN &&
                                 decoded->operands[1].size == decoded->operands[0].size)))
        return CLASS_MOVE;
    return operation->is_vector ? CLASS_VECTOR_ALU : CLASS_ALU;
}

static struct decoded_operation describe(const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    struct decoded_operation result = {{CLASS_NOP,
                                        info->length,
                                        {NEVER_WRITTEN, NEVER_WRITTEN, NEVER_WRITTEN},
                                        {NEVER_WRITTEN, NEVER_WRITTEN},
                                        {NEVER_READ, NEVER_READ},
                                        .loads = info->loads,
                                        .stores = info->stores}};
    struct operation *operation = &result.operation;
    struct decoded decoded;
    instruction_borrow_libc();
    if (!decode_fully(instruction, &decoded) || decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return result;
    for (int i = 0; i < decoded.instruction.operand_count; i++)
        if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            note_register(&result, &decoded.operands[i]);
        else if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            note_memory(&result, &decoded, &decoded.operands[i]);
    operation->class = class_of(&decoded, info, &result);
    if (!info->loads && is_zeroing(&decoded, operation)) {
        operation->sources[0] = NEVER_WRITTEN;
        operation->class = CLASS_MOVE;
    }
    const ZydisAccessedFlags *flags = decoded.instruction.cpu_flags;
    if (flags->tested & ~ZYDIS_CPUFLAG_DF)
        ADD_REGISTER(operation->sources, FLAGS);
    if (flags->modified)
        ADD_REGISTER(operation->targets, FLAGS);
    operation->stack_change = stack_change_of(&decoded);
    if (operation->class == CLASS_GATHER && result.operand.scale && (info->loads || info->stores))
        operation->lanes = work_of(instruction).units;
    operation->is_fused = info->kind == KIND_CONDITIONAL;
    /* Valgrind's tools take no notice of them. */
    bool prefetches =
        decoded.instruction.meta.category == ZYDIS_CATEGORY_PREFETCH && !arena->clients.tool;
    operation->is_logged &= (info->loads || info->stores || prefetches) && !info->repeats;
    return result;
}

static unsigned __int128 low_bytes(size_t count)
{
    return ((unsigned __int128)1 << CHAR_BIT * count) - 1;
}

/* It leaves out the distances of branches and of RIP-relative operands. */
static uint64_t key_of(const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    unsigned __int128 bytes;
    memcpy(&bytes, instruction->bytes, sizeof bytes);
    bytes &= low_bytes(info->length - (is_branch(info->kind) ? info->immediate_size : 0));
    if (info->is_rip_relative)
        bytes &= ~(low_bytes(sizeof(int32_t)) << CHAR_BIT * (info->modrm_offset + 1));
    return mix_bits(mix_bits((uint64_t)bytes + 1) + (uint64_t)(bytes >> 64) + info->length);
}

/* Zydis is slow, and programs repeat their instructions. The entries are used in order, so that a
 * short program touches few pages. */
const struct decoded_operation *operation_decode(const struct instruction *instruction)
{
    static struct remembered {
        uint64_t key;
        struct decoded_operation result;
    } remembered[1 << REMEMBERED_BITS];
    static uint16_t places[2 << REMEMBERED_BITS], used;
    uint64_t key = key_of(instruction);
    uint16_t *place = &places[key % LENGTH_OF(places)];
    if (remembered[*place].key != key) {
        *place = used++ % LENGTH_OF(remembered);
        remembered[*place] = (struct remembered){key, describe(instruction)};
    }
    return &remembered[*place].result;
}

const struct operation *operation_of(const struct instruction *instruction)
{
    return &operation_decode(instruction)->operation;
}
