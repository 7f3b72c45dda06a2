#include "translator/core/work.h"

#include "base/array.h"
#include "translator/x86_64/emit.h"
#include "translator/x86_64/zydis.h"

static unsigned vector_bits(ZydisRegister name)
{
    ZydisRegisterClass kind = ZydisRegisterGetClass(name);
    bool is_vector = kind == ZYDIS_REGCLASS_MMX || kind == ZYDIS_REGCLASS_XMM ||
                     kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
    return is_vector ? ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) : 0;
}

/* Of its vector registers, or 0. */
static unsigned widest_bits(const struct decoded *decoded)
{
    unsigned bits = 0;
    for (int i = 0; i < decoded->instruction.operand_count_visible; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            bits = MAX(bits, vector_bits(decoded->operands[i].reg.value));
    return bits;
}

static bool has_mask_operand(const struct decoded *decoded)
{
    for (int i = 0; i < decoded->instruction.operand_count_visible; i++)
        if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            ZydisRegisterGetClass(decoded->operands[i].reg.value) == ZYDIS_REGCLASS_MASK)
            return true;
    return false;
}

/* Of a floating-point instruction: "p" or "s" for packed or scalar, and "s", "d" or "h". */
static const char *suffix_of(const struct decoded *decoded)
{
    return name_of(decoded) + strlen(name_of(decoded)) - 2;
}

static bool is_scalar(const struct decoded *decoded)
{
    const char *name = name_of(decoded), *suffix = suffix_of(decoded);
    if (name_begins_with(decoded, "cvts cvtts cvtusi "))
        return true;
    return !strcmp(name, "movd") || !strcmp(name, "movq") || !strcmp(name, "movw") ||
           (suffix[0] == 's' && strchr("sdh", suffix[1]) &&
            !name_begins_with(decoded, "p broadcast "));
}

/* These are the operations that Intel's FP_ARITH_INST_RETIRED counts. */
static unsigned flops_in_lane(const struct decoded *decoded)
{
    if (!strchr("ps", *suffix_of(decoded)))
        return 0;
    if (name_begins_with(decoded, "fmaddc fcmaddc dpbf16 "))
        return 4; /* a complex number is two lanes, and so is a pair of bfloat16 */
    if (name_begins_with(decoded, "fmulc fcmulc "))
        return 3;
    if (name_begins_with(decoded, "fmadd fmsub fnmadd fnmsub dpp "))
        return 2;
    return name_begins_with(decoded, "add sub hadd hsub mul div min max sqrt rcp rsqrt ");
}

static void note_flops(const struct decoded *decoded, struct work *work)
{
    if (decoded->instruction.meta.category == ZYDIS_CATEGORY_X87_ALU) {
        work->flops =
            name_begins_with(decoded, "fadd fsub fmul fdiv fsqrt fiadd fisub fimul fidiv ");
        work->precision = PRECISION_OTHER;
        return;
    }
    unsigned in_lane = widest_bits(decoded) ? flops_in_lane(decoded) : 0;
    if (!in_lane)
        return;
    const char *suffix = suffix_of(decoded);
    bool is_complex = suffix[-1] == 'c' && suffix[1] == 'h';
    unsigned lane_bits = suffix[1] == 'd' ? 64 : suffix[1] == 's' || is_complex ? 32 : 16;
    work->units = suffix[0] == 's' ? 1 : widest_bits(decoded) / lane_bits;
    work->flops = work->units * in_lane << is_complex;
    work->precision = suffix[1] == 'd'                                          ? PRECISION_DOUBLE
                      : suffix[1] == 's' && !name_begins_with(decoded, "dpbf ") ? PRECISION_SINGLE
                                                                                : PRECISION_OTHER;
}

static enum work_kind kind_of(const struct decoded *decoded, const struct work *work)
{
    if (work->flops)
        return WORK_FLOATING_POINT;
    if (!strcmp(name_of(decoded), "lea") || name_begins_with(decoded, "popcnt crc32 bswap "))
        return WORK_INTEGER;
    if (strstr(name_of(decoded), "mov") ||
        name_begins_with(decoded,
                         "xchg push pop broadcast pbroadcast gather pgather scatter pscatter "
                         "lods stos lddqu "))
        return WORK_MOVE;
    if (widest_bits(decoded) || has_mask_operand(decoded))
        return WORK_SIMD;
    switch (decoded->instruction.meta.category) {
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_LZCNT:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_ADOX_ADCX:
    case ZYDIS_CATEGORY_SEMAPHORE:
    case ZYDIS_CATEGORY_STRINGOP:
        return WORK_INTEGER;
    default:
        return WORK_OTHER;
    }
}

/* A mask keeps most instructions from touching a lane's memory. But a broadcast reads its whole
 * operand, and so do those that move data between lanes. */
static bool mask_limits_memory(const struct decoded *decoded, bool stores)
{
    switch (decoded->instruction.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1NF:
    case ZYDIS_EXCEPTION_CLASS_E2NF:
    case ZYDIS_EXCEPTION_CLASS_E3NF:
    case ZYDIS_EXCEPTION_CLASS_E4NF:
    case ZYDIS_EXCEPTION_CLASS_E5NF:
    case ZYDIS_EXCEPTION_CLASS_E6NF:
    case ZYDIS_EXCEPTION_CLASS_E9NF:
    case ZYDIS_EXCEPTION_CLASS_E10NF:
    case ZYDIS_EXCEPTION_CLASS_E11NF:
        return stores;
    default:
        return decoded->instruction.avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID;
    }
}

/* As many as both its data and its indexes have. */
static unsigned gathered_lanes(const struct decoded *decoded, const ZydisDecodedOperand *memory)
{
    const ZydisDecodedOperand *data = &decoded->operands[memory == decoded->operands ? 2 : 0];
    unsigned index_bits = strstr(name_of(decoded), "erq") ? 64 : 32;
    return MIN(vector_bits(data->reg.value) / memory->size,
               vector_bits(memory->mem.index) / index_bits);
}

/* Before AVX-512, a mask is a vector. */
static void note_vector_mask(const struct decoded *decoded, const ZydisDecodedOperand *memory,
                             struct work *work)
{
    bool is_gather = memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
    if (decoded->instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
        (!is_gather && !name_begins_with(decoded, "maskmov pmaskmov ")))
        return;
    const char *suffix = suffix_of(decoded);
    bool has_bytes = name_begins_with(decoded, "maskmovq maskmovdqu ");
    bool has_64_bits = suffix[1] == 'q' || !strcmp(suffix, "pd");
    work->unit_source = has_bytes ? UNITS_SIGNS_8 : has_64_bits ? UNITS_SIGNS_64 : UNITS_SIGNS_32;
    work->mask_register = ZydisRegisterGetId(decoded->operands[is_gather ? 2 : 1].reg.value);
    if (!is_gather)
        work->units = memory->size / (has_bytes ? 8 : has_64_bits ? 64 : 32);
    work->bytes_vary = true;
}

static void note_memory(const struct decoded *decoded, const ZydisDecodedOperand *memory,
                        struct work *work)
{
    unsigned size = memory->size / 8;
    bool stores = memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        work->units = gathered_lanes(decoded, memory);
        size *= work->units;
    } else if (work->unit_source == UNITS_MASK_REGISTER && !work->flops) {
        work->units = MAX(memory->element_count, 1);
    }
    if (work->unit_source == UNITS_MASK_REGISTER)
        work->bytes_vary = mask_limits_memory(decoded, stores);
    note_vector_mask(decoded, memory, work);
    work->bytes_loaded += memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? size : 0;
    work->bytes_stored += stores ? size : 0;
}

struct work work_of(const struct instruction *instruction)
{
    const struct instruction_info *info = &instruction->info;
    struct work work = {.kind = WORK_OTHER, .width = WIDTH_SCALAR, .units = 1};
    struct decoded decoded;
    instruction_borrow_libc();
    if (!decode_fully(instruction, &decoded))
        return work;
    note_flops(&decoded, &work);
    work.kind = is_branch(info->kind) ? WORK_BRANCH : kind_of(&decoded, &work);
    if (widest_bits(&decoded) && !is_scalar(&decoded))
        work.width = WIDTH_64 + __builtin_ctz(widest_bits(&decoded) / 64);
    ZydisRegister mask = decoded.instruction.avx.mask.reg;
    if (mask > ZYDIS_REGISTER_K0 && mask <= ZYDIS_REGISTER_K7) {
        work.unit_source = UNITS_MASK_REGISTER;
        work.mask_register = mask - ZYDIS_REGISTER_K0;
    } else if (info->repeats) {
        work.unit_source = UNITS_ROUNDS;
        work.bytes_vary = true;
        work.has_short_count = info->has_short_address;
    } else if (info->kind == KIND_CONDITIONAL || info->kind == KIND_COUNTED_LOOP) {
        work.unit_source = info->kind == KIND_CONDITIONAL ? UNITS_CONDITION : UNITS_LOOP;
        work.mask_register = info->opcode & 15;
        work.has_short_count = info->has_short_address;
    }
    bool moves_data =
        (info->loads || info->stores) && !name_begins_with(&decoded, "clflush clwb cldem ");
    for (int i = 0; moves_data && i < decoded.instruction.operand_count; i++)
        if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            note_memory(&decoded, &decoded.operands[i], &work);
    return work;
}

/* Puts a bit for each lane into RCX. */
static void emit_read_mask(uint8_t **cursor, const struct work *work)
{
    unsigned modrm = 0xc0 | RCX << 3 | (work->mask_register & 7), high = work->mask_register >> 3;
    if (work->unit_source == UNITS_CONDITION) {
        EMIT(cursor, 0x0f, 0x90 | (work->mask_register ^ 1), 0xc1); /* setncc cl */
    } else if (work->unit_source == UNITS_LOOP) {
        if (work->has_short_count)
            EMIT(cursor, PREFIX_SHORT_ADDRESS);
        EMIT(cursor, 0xe0 | work->mask_register, 4); /* the same branch, to the second mov */
        EMIT(cursor, 0xb1, 1, 0xeb, 2, 0xb1, 0);     /* mov cl, 1; jmp; mov cl, 0 */
    } else if (work->unit_source == UNITS_MASK_REGISTER) {
        EMIT(cursor, 0xc4, 0xe1, 0xfb, 0x93, modrm); /* kmovq */
    } else if (work->unit_source != UNITS_SIGNS_8) {
        /* vmovmskps or vmovmskpd, of all 256 bits */
        EMIT(cursor, 0xc4, 0xe1 ^ high << 5, 0x7c | (work->unit_source == UNITS_SIGNS_64), 0x50,
             modrm);
    } else if (work->width == WIDTH_64) {
        EMIT(cursor, 0x0f, 0xd7, modrm); /* pmovmskb */
    } else {
        EMIT(cursor, 0x66, 0x40 | high, 0x0f, 0xd7, modrm);
    }
}

/* A gather clears its mask, and a comparison may overwrite it. */
void emit_note_units(struct translation *translation, const struct work *work, uint32_t note_offset)
{
    uint8_t **cursor = hot_cursor(translation);
    if (work->unit_source == UNITS_ROUNDS) {
        emit_save(cursor, RCX, note_offset);
        return;
    }
    emit_save(cursor, RCX, TLS_RCX);
    emit_read_mask(cursor, work);
    emit_save(cursor, RCX, note_offset);
    emit_restore(cursor, RCX, TLS_RCX);
}

void emit_add_units(struct translation *translation, const struct work *work, uint32_t note_offset,
                    const struct unit_cost *costs, size_t cost_count)
{
    uint8_t **cursor = hot_cursor(translation);
    emit_save(cursor, RCX, TLS_RCX);
    emit_save(cursor, R11, TLS_R11);
    emit_save_flags(cursor);
    emit_restore(cursor, R11, note_offset);
    if (work->unit_source != UNITS_ROUNDS) {
        EMIT(cursor, 0x49, 0xc1, 0xe3, 64 - work->units); /* shl r11, past the last lane */
        EMIT(cursor, 0xf3, 0x4d, 0x0f, 0xb8, 0xdb);       /* popcnt r11, r11 */
    } else {
        EMIT(cursor, work->has_short_count ? 0x41 : 0x49, 0x29, 0xcb); /* sub r11, rcx */
    }
    for (size_t i = 0; i < cost_count; i++) {
        EMIT(cursor, 0x49, 0x69, 0xcb); /* imul rcx, r11, factor */
        emit_32(cursor, costs[i].factor);
        emit_on_tls(cursor, 0x01, RCX, costs[i].offset); /* add */
    }
    emit_restore_flags(cursor);
    emit_restore(cursor, R11, TLS_R11);
    emit_restore(cursor, RCX, TLS_RCX);
}

uint64_t work_rounds_done(const struct thread *thread, const struct work *work, uint64_t note)
{
    uint64_t rounds = note - thread->registers[REG_RCX];
    return work->has_short_count ? (uint32_t)rounds : rounds;
}
