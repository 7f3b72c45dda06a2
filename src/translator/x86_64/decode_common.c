#include "translator/x86_64/decode.h"

enum trait {
    MODRM = 1,
    READS = 1 << 1 | MODRM, /* its ModRM operand */
    WRITES = 1 << 2 | MODRM,
    PUSHES = 1 << 3,
    POPS = 1 << 4,
    SETS_FLAGS = 1 << 5, /* see overwrites_flags */
    READS_FLAGS = 1 << 6,
    NEEDS_MEMORY = 1 << 7,
    IMMEDIATE_BYTE = 1 << 8,
    IMMEDIATE = 1 << 9,       /* of 2 or 4 bytes */
    WIDE_IMMEDIATE = 1 << 10, /* or of 8 */
    /* Which register a move overwrites. */
    FILLS_REG = 1 << 11,
    FILLS_RM = 1 << 12,
    FILLS_OPCODE = 1 << 13,
    FROM_BYTE = 1 << 14,

    CHANGES = READS | WRITES,
};

/* An instruction of the table has at most one of these, and then perhaps REX. */
enum prefix {
    BARE = 1,
    WITH_66 = 2,
    WITH_F2 = 4,
    WITH_F3 = 8,
    WITH_FS = 16,

    PACKED = BARE | WITH_66,
    INTEGER = PACKED | WITH_FS,
    FLOATING = PACKED | WITH_F2 | WITH_F3,
};

/* Places in the table. One-byte opcodes come first, and then those after ESCAPE. The rest are
 * groups of eight operations, among which the ModRM byte chooses. */
enum {
    ESCAPED = 0x100,
    ARITHMETIC_BY_BYTE = 2 * ESCAPED,
    ARITHMETIC_BY_WORD = ARITHMETIC_BY_BYTE + 8,
    SHIFT = ARITHMETIC_BY_WORD + 8,
    SHIFT_BY_BYTE = SHIFT + 8,
    UNARY_BYTE = SHIFT_BY_BYTE + 8,
    UNARY_WORD = UNARY_BYTE + 8,
    MOVE_BYTE = UNARY_WORD + 8,
    MOVE_WORD = MOVE_BYTE + 8,
    OPCODE_FF = MOVE_WORD + 8,
    FORM_COUNT = OPCODE_FF + 8
};

enum {
    ESCAPE = 0x0f,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

struct form {
    struct instruction_info with_register, with_memory; /* as far as the opcode settles them */
    uint16_t traits, group;
    uint8_t prefixes; /* those that it may have; none, if it is not in the table */
};

#define HAS(traits, trait) (((traits) & (trait) & ~MODRM) != 0)
#define INFO(its_kind, traits, is_memory)                                                          \
    {                                                                                              \
        .kind = (its_kind), .unused_register = NO_REGISTER,                                        \
        .immediate_size =                                                                          \
            HAS(traits, IMMEDIATE_BYTE) + 4 * HAS(traits, IMMEDIATE | WIDE_IMMEDIATE),             \
        .loads = HAS(traits, POPS | (is_memory)*READS),                                            \
        .stores = HAS(traits, PUSHES | (is_memory)*WRITES),                                        \
        .may_store_code = HAS(traits, (is_memory)*WRITES),                                         \
        .overwrites_flags = HAS(traits, SETS_FLAGS), .reads_flags = HAS(traits, READS_FLAGS)       \
    }
#define FORM_OF(kind, traits, prefixes)                                                            \
    {                                                                                              \
        INFO(kind, traits, 0), INFO(kind, traits, 1), traits, 0, prefixes                          \
    }
#define FORM(traits, prefixes) FORM_OF(KIND_PLAIN, traits, prefixes)
#define BRANCH(kind, traits) FORM_OF(kind, traits, BARE)
#define GROUP(first)                                                                               \
    {                                                                                              \
        .group = (first)                                                                           \
    }

// clang-format off
#define ARITHMETIC(first, access, flags)                                                           \
    [(first) ... (first) + 1] = FORM((access) | (flags), INTEGER),                                 \
    [(first) + 2 ... (first) + 3] = FORM(READS | (flags), INTEGER),                                \
    [(first) + 4] = FORM(IMMEDIATE_BYTE | (flags), BARE),                                          \
    [(first) + 5] = FORM(IMMEDIATE | (flags), PACKED)

#define ARITHMETIC_GROUP(first, immediate)                                                         \
    [(first) ... (first) + 1] = FORM(CHANGES | SETS_FLAGS | (immediate), INTEGER),                 \
    [(first) + 2 ... (first) + 3] = FORM(CHANGES | SETS_FLAGS | READS_FLAGS | (immediate), INTEGER),\
    [(first) + 4 ... (first) + 6] = FORM(CHANGES | SETS_FLAGS | (immediate), INTEGER),             \
    [(first) + 7] = FORM(READS | SETS_FLAGS | (immediate), INTEGER)

#define SHIFT_GROUP(first, immediate)                                                              \
    [(first) ... (first) + 1] = FORM(CHANGES | (immediate), INTEGER),                              \
    [(first) + 4 ... (first) + 7] = FORM(CHANGES | (immediate), INTEGER)

/* test; not; neg; mul to idiv */
#define UNARY_GROUP(first, immediate)                                                              \
    [first] = FORM(READS | SETS_FLAGS | (immediate), INTEGER),                                     \
    [(first) + 2] = FORM(CHANGES, INTEGER),                                                        \
    [(first) + 3] = FORM(CHANGES | SETS_FLAGS, INTEGER),                                           \
    [(first) + 4 ... (first) + 7] = FORM(READS, INTEGER)

static const struct form forms[FORM_COUNT] = {
    ARITHMETIC(0x00, CHANGES, SETS_FLAGS),                               /* add */
    ARITHMETIC(0x08, CHANGES, SETS_FLAGS),                               /* or */
    ARITHMETIC(0x10, CHANGES, SETS_FLAGS | READS_FLAGS),                 /* adc */
    ARITHMETIC(0x18, CHANGES, SETS_FLAGS | READS_FLAGS),                 /* sbb */
    ARITHMETIC(0x20, CHANGES, SETS_FLAGS),                               /* and */
    ARITHMETIC(0x28, CHANGES, SETS_FLAGS),                               /* sub */
    ARITHMETIC(0x30, CHANGES, SETS_FLAGS),                               /* xor */
    ARITHMETIC(0x38, READS, SETS_FLAGS),                                 /* cmp */
    [0x50 ... 0x57] = FORM(PUSHES, BARE),
    [0x58 ... 0x5f] = FORM(POPS | FILLS_OPCODE, BARE),
    [0x63] = FORM(READS | FILLS_REG, BARE),                              /* movsxd */
    [0x68] = FORM(PUSHES | IMMEDIATE, BARE),
    [0x69] = FORM(READS | IMMEDIATE, INTEGER),                           /* imul */
    [0x6a] = FORM(PUSHES | IMMEDIATE_BYTE, BARE),
    [0x6b] = FORM(READS | IMMEDIATE_BYTE, INTEGER),                      /* imul */
    [0x70 ... 0x7f] = BRANCH(KIND_CONDITIONAL, READS_FLAGS | IMMEDIATE_BYTE),
    [0x80] = GROUP(ARITHMETIC_BY_BYTE),
    [0x81] = GROUP(ARITHMETIC_BY_WORD),
    [0x83] = GROUP(ARITHMETIC_BY_BYTE),
    [0x84 ... 0x85] = FORM(READS | SETS_FLAGS, INTEGER),                 /* test */
    [0x88] = FORM(WRITES, INTEGER),                                      /* mov */
    [0x89] = FORM(WRITES | FILLS_RM, INTEGER),
    [0x8a] = FORM(READS, INTEGER),
    [0x8b] = FORM(READS | FILLS_REG, INTEGER),
    [0x8d] = FORM(MODRM | NEEDS_MEMORY | FILLS_REG, BARE),               /* lea */
    [0x90] = FORM(0, PACKED),                                            /* nop */
    [0x98 ... 0x99] = FORM(0, PACKED),                                   /* cdqe, cqo */
    [0xa8] = FORM(SETS_FLAGS | IMMEDIATE_BYTE, BARE),                    /* test */
    [0xa9] = FORM(SETS_FLAGS | IMMEDIATE, PACKED),
    [0xb8 ... 0xbf] = FORM(WIDE_IMMEDIATE | FILLS_OPCODE, PACKED),       /* mov */
    [0xc0 ... 0xc1] = GROUP(SHIFT_BY_BYTE),
    [0xc3] = BRANCH(KIND_RETURN, POPS),
    [0xc6] = GROUP(MOVE_BYTE),
    [0xc7] = GROUP(MOVE_WORD),
    [0xc9] = FORM(POPS, BARE),                                           /* leave */
    [0xd0 ... 0xd3] = GROUP(SHIFT),
    [0xe8] = BRANCH(KIND_CALL, PUSHES | IMMEDIATE),
    [0xe9] = BRANCH(KIND_JUMP, IMMEDIATE),
    [0xeb] = BRANCH(KIND_JUMP, IMMEDIATE_BYTE),
    [0xf6] = GROUP(UNARY_BYTE),
    [0xf7] = GROUP(UNARY_WORD),
    [0xff] = GROUP(OPCODE_FF),

    [ESCAPED + 0x10] = FORM(READS, FLOATING),                            /* movups, movsd */
    [ESCAPED + 0x11] = FORM(WRITES, FLOATING),
    [ESCAPED + 0x16] = FORM(READS, BARE),                                /* movhps */
    [ESCAPED + 0x1f] = FORM(MODRM, PACKED),                              /* nop */
    [ESCAPED + 0x28] = FORM(READS, PACKED),                              /* movaps */
    [ESCAPED + 0x29] = FORM(WRITES, PACKED),
    [ESCAPED + 0x40 ... ESCAPED + 0x4f] = FORM(READS | READS_FLAGS, INTEGER), /* cmov */
    [ESCAPED + 0x54 ... ESCAPED + 0x57] = FORM(READS, PACKED),           /* andps to xorps */
    [ESCAPED + 0x58 ... ESCAPED + 0x5a] = FORM(READS, FLOATING),         /* addps to cvtps2pd */
    [ESCAPED + 0x5c ... ESCAPED + 0x5f] = FORM(READS, FLOATING),         /* subps to maxps */
    [ESCAPED + 0x60 ... ESCAPED + 0x6e] = FORM(READS, WITH_66),          /* punpcklbw to movd */
    [ESCAPED + 0x6f] = FORM(READS, WITH_66 | WITH_F3),                   /* movdqa, movdqu */
    [ESCAPED + 0x74 ... ESCAPED + 0x76] = FORM(READS, WITH_66),          /* pcmpeq */
    [ESCAPED + 0x7e] = FORM(READS, WITH_F3),                             /* movq */
    [ESCAPED + 0x7f] = FORM(WRITES, WITH_66 | WITH_F3),                  /* movdqa, movdqu */
    [ESCAPED + 0x80 ... ESCAPED + 0x8f] = BRANCH(KIND_CONDITIONAL, READS_FLAGS | IMMEDIATE),
    [ESCAPED + 0x90 ... ESCAPED + 0x9f] = FORM(WRITES | READS_FLAGS, BARE), /* set */
    [ESCAPED + 0xa3] = FORM(READS, BARE),                                /* bt */
    [ESCAPED + 0xaf] = FORM(READS, INTEGER),                             /* imul */
    [ESCAPED + 0xb6] = FORM(READS | FILLS_REG | FROM_BYTE, INTEGER),     /* movzx */
    [ESCAPED + 0xb7] = FORM(READS | FILLS_REG, INTEGER),
    [ESCAPED + 0xbe ... ESCAPED + 0xbf] = FORM(READS, INTEGER),          /* movsx */
    [ESCAPED + 0xd6] = FORM(WRITES, WITH_66),                            /* movq */
    [ESCAPED + 0xef] = FORM(READS, WITH_66),                             /* pxor */

    ARITHMETIC_GROUP(ARITHMETIC_BY_BYTE, IMMEDIATE_BYTE),
    ARITHMETIC_GROUP(ARITHMETIC_BY_WORD, IMMEDIATE),
    SHIFT_GROUP(SHIFT, 0),
    SHIFT_GROUP(SHIFT_BY_BYTE, IMMEDIATE_BYTE),
    UNARY_GROUP(UNARY_BYTE, IMMEDIATE_BYTE),
    UNARY_GROUP(UNARY_WORD, IMMEDIATE),
    [MOVE_BYTE] = FORM(WRITES | IMMEDIATE_BYTE, INTEGER),
    [MOVE_WORD] = FORM(WRITES | IMMEDIATE | FILLS_RM, INTEGER),
    [OPCODE_FF ... OPCODE_FF + 1] = FORM(CHANGES | SETS_FLAGS, INTEGER), /* inc, dec */
    [OPCODE_FF + 2] = BRANCH(KIND_INDIRECT_CALL, READS | PUSHES),
    [OPCODE_FF + 4] = BRANCH(KIND_INDIRECT_JUMP, READS),
    [OPCODE_FF + 6] = FORM(READS | PUSHES, BARE),
};
// clang-format on

/* An instruction up to its displacement. It may lack the last two. */
struct beginning {
    const struct form *form;
    unsigned prefix, rex, opcode;
    unsigned modrm_offset, modrm, sib;
};

/* Code mixes its cases too freely for branches to be predicted, so most of this file computes. */
static inline struct beginning beginning_of(const uint8_t *code)
{
    static const uint8_t prefixes[256] = {
        [0x66] = WITH_66, [0xf2] = WITH_F2, [0xf3] = WITH_F3, [0x64] = WITH_FS};
    unsigned prefix = BARE, skipped = 0;
    if (__builtin_expect(prefixes[*code], 0))
        prefix = prefixes[code[skipped++]];
    uint64_t bytes;
    memcpy(&bytes, code + skipped, sizeof bytes);
    bool has_rex = (bytes & 0xf0) == 0x40;
    unsigned rex = (uint8_t)bytes & -has_rex;
    bytes >>= 8 * has_rex;
    bool is_escaped = (uint8_t)bytes == ESCAPE;
    bytes >>= 8 * is_escaped;
    uint8_t opcode = bytes, modrm = bytes >> 8, sib = bytes >> 16;
    unsigned place = is_escaped * ESCAPED + opcode, group = forms[place].group;
    place ^= (place ^ (group + modrm / 8 % 8)) & -(group != 0);
    return (struct beginning){
        &forms[place], prefix, rex, opcode, skipped + has_rex + is_escaped + 1, modrm, sib};
}

static bool names_memory(const struct beginning *beginning)
{
    return beginning->form->traits & MODRM & (beginning->modrm < 0xc0);
}

static bool has_sib(const struct beginning *beginning)
{
    return names_memory(beginning) & (beginning->modrm % 8 == RSP);
}

static unsigned reg_of(const struct beginning *beginning)
{
    return (beginning->rex & REX_R) << 1 | beginning->modrm / 8 % 8;
}

/* Also the register that stands in for memory. NO_REGISTER is among its bits if there is none. */
static inline unsigned base_of(const struct beginning *beginning)
{
    unsigned modrm = beginning->modrm,
             low = (modrm ^ ((modrm ^ beginning->sib) & -has_sib(beginning))) % 8;
    return (beginning->rex & REX_B) << 3 | low | ((modrm < 0x40) & (low == RBP)) * NO_REGISTER;
}

/* ModRM, SIB and the displacement. */
static unsigned operand_size(const struct beginning *beginning)
{
    static const uint8_t by_mode[] = {1, 2, 5, 1};
    unsigned size =
        by_mode[beginning->modrm >> 6] + has_sib(beginning) + base_of(beginning) / NO_REGISTER * 4;
    return size & -(beginning->form->traits & MODRM);
}

static bool is_short(const struct beginning *beginning)
{
    return beginning->prefix == WITH_66 && !(beginning->rex & REX_W);
}

bool decode_common(const uint8_t code[MAX_INSTRUCTION_LENGTH], struct instruction_info *info)
{
    struct beginning beginning = beginning_of(code);
    const struct form *form = beginning.form;
    bool is_memory = names_memory(&beginning);
    if (!(form->prefixes & beginning.prefix) ||
        (HAS(form->traits, NEEDS_MEMORY) | (beginning.prefix == WITH_FS)) > is_memory)
        return false;
    *info = *(is_memory ? &form->with_memory : &form->with_register);
    if (beginning.prefix != BARE) {
        info->has_fs = beginning.prefix == WITH_FS;
        if (is_short(&beginning) && info->immediate_size == 4)
            info->immediate_size = 2;
    }
    if (HAS(form->traits, WIDE_IMMEDIATE) & (beginning.rex / REX_W % 2))
        info->immediate_size = 8;
    info->length = beginning.modrm_offset + operand_size(&beginning) + info->immediate_size;
    info->opcode = beginning.opcode;
    info->modrm_offset = beginning.modrm_offset & -(form->traits & MODRM);
    info->index_and_base = beginning.rex & (REX_X | REX_B);
    info->may_store_code &= base_of(&beginning) != RSP;
    if (is_memory & ((beginning.modrm & 0xc7) == RBP)) {
        unsigned highest = (beginning.rex & REX_B) << 3 | RDI;
        info->is_rip_relative = true;
        info->unused_register = highest - (highest == reg_of(&beginning));
    }
    return true;
}

static unsigned filled_register(const struct beginning *beginning)
{
    unsigned traits = beginning->form->traits, reg = reg_of(beginning), base = base_of(beginning);
    bool is_memory = names_memory(beginning);
    if (HAS(traits, FILLS_OPCODE))
        return (beginning->rex & REX_B) << 3 | beginning->opcode % 8;
    if (HAS(traits, FILLS_RM))
        return !is_memory && (HAS(traits, IMMEDIATE) || reg != base) ? base : NO_REGISTER;
    if (!HAS(traits, FILLS_REG) || (is_memory && HAS(traits, READS) && base != RSP))
        return NO_REGISTER;
    if (HAS(traits, FROM_BYTE) && !is_memory && !beginning->rex)
        base %= 4; /* the other four are ah to bh */
    unsigned index = (beginning->rex & REX_X) << 2 | beginning->sib / 8 % 8;
    return reg == base || (has_sib(beginning) && reg == index) ? NO_REGISTER : reg;
}

unsigned dead_register_before(const uint8_t code[MAX_INSTRUCTION_LENGTH])
{
    struct beginning beginning = beginning_of(code);
    bool is_known = beginning.prefix == BARE &&
                    (names_memory(&beginning) || !HAS(beginning.form->traits, NEEDS_MEMORY));
    unsigned filled = is_known ? filled_register(&beginning) : NO_REGISTER;
    return filled == RSP ? NO_REGISTER : filled;
}
