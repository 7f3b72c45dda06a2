/* Zydis takes longer over an instruction than all the rest of its translation. But the bytes
 * before the displacement and the immediate settle all that matters here, and a large program has
 * only some thousands of such beginnings, so its answers are kept in a trie. */
#include "translator/decode.h"

#include "base/array.h"
#include "translator/system.h"

#include <Zydis/Zydis.h>

/* A link is 0, the number of a node, or LEAF plus the number of a shape. */
enum {
    LEAF = 0x8000,
    EDGE_SLOTS = 1 << 16,
    MAX_PROBES = 16,
    NODE_SCATTER = 40503, /* EDGE_SLOTS over the golden ratio */
    RECENT_LEAVES = 4093, /* a prime */
};

struct edge {
    uint16_t node, link;
};

/* Most nodes have few edges, so they all share one table, which stays in the processor's cache. */
static struct edge *edges;
static struct shape *shapes;
static size_t node_count = 1, shape_count;
static ZydisDecoder decoder;
static struct borrowed_libc borrowed;
static bool has_libc;

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void decode_start(void)
{
    edges = reserve_filled(EDGE_SLOTS * sizeof *edges);
    shapes = reserve(LEAF * sizeof *shapes);
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

static unsigned number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                                                      : NO_REGISTER;
}

/* A bit for each register that the operands from `first` on name. */
static unsigned registers_used(const struct decoded *decoded, int first)
{
    unsigned used = 0;
    for (int i = first; i < decoded->instruction.operand_count; i++) {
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
        return KIND_USES_GS;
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
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_XGETBV:
        return KIND_CPU_QUERY;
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

static unsigned dead_register(const struct decoded *decoded, const struct shape *shape)
{
    const ZydisDecodedOperand *target = &decoded->operands[0], *source = &decoded->operands[1];
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVZX ||
                   mnemonic == ZYDIS_MNEMONIC_MOVSXD || mnemonic == ZYDIS_MNEMONIC_LEA;
    bool may_fault = shape->loads && source->mem.base != ZYDIS_REGISTER_RSP;
    if (!(mnemonic == ZYDIS_MNEMONIC_POP || (is_move && !may_fault)) ||
        target->type != ZYDIS_OPERAND_TYPE_REGISTER || target->size < 32)
        return NO_REGISTER;
    unsigned number = number_of(target->reg.value);
    return number == RSP || registers_used(decoded, 1) & 1U << number ? NO_REGISTER : number;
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
    unsigned used = registers_used(decoded, 0) | 1U << RSP | 1U << (RSP + 8);
    unsigned number = index_and_base(&decoded->instruction) & 1 ? RDI + 8 : RDI;
    while (used & 1U << number)
        number--;
    return number;
}

static void note_memory(const struct decoded *decoded, struct shape *shape)
{
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    bool is_hint = category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
                   category == ZYDIS_CATEGORY_PREFETCH;
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        ZydisRegister base = operand->mem.base;
        shape->is_rip_relative |= base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP;
        if (is_hint || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        bool stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        shape->loads |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
        shape->stores |= stores;
        shape->may_store_code |= stores && base != ZYDIS_REGISTER_RSP;
    }
}

static struct shape shape_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    struct shape shape = {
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
    note_memory(decoded, &shape);
    shape.dead_register = dead_register(decoded, &shape);
    shape.unused_register = shape.is_rip_relative ? unused_register(decoded) : NO_REGISTER;
    return shape;
}

/* The node's edge for the byte, an empty slot for it, or NULL. Probes are 256 slots apart, so a
 * slot and its node settle the byte. */
static struct edge *edge_of(unsigned node, uint8_t byte)
{
    for (unsigned probe = 0; probe < MAX_PROBES; probe++) {
        struct edge *edge = &edges[(node * NODE_SCATTER + probe * 256 + byte) % EDGE_SLOTS];
        if (edge->node == node || !edge->link)
            return edge;
    }
    return NULL;
}

/* Many beginnings have the same shape, and few shapes stay in the processor's cache. A collision
 * only keeps one twice. */
static uint16_t leaf_of(const struct shape *shape)
{
    static uint16_t recent_leaves[RECENT_LEAVES];
    uint64_t bits;
    _Static_assert(sizeof bits == sizeof *shape, "a shape is one word");
    memcpy(&bits, shape, sizeof bits);
    uint16_t *leaf = &recent_leaves[bits % RECENT_LEAVES];
    if (!*leaf || memcmp(&shapes[*leaf - LEAF], shape, sizeof *shape) != 0) {
        shapes[shape_count] = *shape;
        *leaf = LEAF + shape_count++;
    }
    return *leaf;
}

static void remember(const uint8_t *code, const ZydisDecodedInstruction *instruction,
                     const struct shape *shape)
{
    size_t key_length = instruction->raw.disp.size     ? instruction->raw.disp.offset
                        : instruction->raw.imm[0].size ? instruction->raw.imm[0].offset
                                                       : instruction->length;
    if (node_count + key_length >= LEAF || shape_count == LEAF)
        return;
    unsigned node = 0;
    for (size_t i = 0; i < key_length; i++) {
        struct edge *edge = edge_of(node, code[i]);
        if (!edge)
            return;
        if (!edge->link)
            *edge = (struct edge){node, i + 1 < key_length ? node_count++ : leaf_of(shape)};
        node = edge->link;
    }
}

static const struct shape *decode_anew(const uint8_t *code, size_t available, struct shape *shape)
{
    if (!EXCHANGE(has_libc, true))
        libc_borrow(&borrowed);
    /* Another thread may be writing the code, and the trie's key must be what was decoded. */
    uint8_t copy[ZYDIS_MAX_INSTRUCTION_LENGTH];
    available = MIN(available, sizeof copy);
    memcpy(copy, code, available);
    struct decoded decoded;
    ZyanStatus status =
        ZydisDecoderDecodeFull(&decoder, copy, available, &decoded.instruction, decoded.operands);
    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return NULL;
    *shape = (struct shape){.kind = KIND_INVALID, .length = 1, .dead_register = NO_REGISTER};
    if (ZYAN_SUCCESS(status)) {
        *shape = shape_of(&decoded);
        remember(copy, &decoded.instruction, shape);
    }
    return shape;
}

const struct shape *decode(const uint8_t *code, size_t available, struct shape *spare)
{
    unsigned link = 0;
    for (size_t i = 0; i < available; i++) {
        const struct edge *edge = edge_of(link, code[i]);
        link = edge ? edge->link : 0;
        if (link >= LEAF)
            return shapes[link - LEAF].length <= available ? &shapes[link - LEAF] : NULL;
        if (!link)
            return decode_anew(code, available, spare);
    }
    return NULL;
}

void decode_pause(void)
{
    if (EXCHANGE(has_libc, false))
        libc_return(&borrowed);
}
