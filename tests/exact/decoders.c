/* Prints each instruction on which the table and Zydis differ, and how many were compared. */
#include "translator/x86_64/decode.h"

#include <Zydis/Zydis.h>
#include <assert.h>
#include <stdio.h>
#include <string.h>

static long compared;

static bool is_part_of(ZydisRegister name, unsigned number)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) ==
           ZYDIS_REGISTER_RAX + number;
}

static bool is_dead(const uint8_t *code, unsigned number)
{
    ZydisDisassembledInstruction decoded;
    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, code, MAX_INSTRUCTION_LENGTH, &decoded);
    const ZydisDecodedOperand *first = decoded.operands;
    for (const ZydisDecodedOperand *other = first + 1; other < first + decoded.info.operand_count;
         other++) {
        if (other->type == ZYDIS_OPERAND_TYPE_REGISTER && is_part_of(other->reg.value, number))
            return false;
        if (other->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (is_part_of(other->mem.base, number) || is_part_of(other->mem.index, number) ||
             (other->mem.type != ZYDIS_MEMOP_TYPE_AGEN && !is_part_of(other->mem.base, RSP))))
            return false;
    }
    return first->type == ZYDIS_OPERAND_TYPE_REGISTER && is_part_of(first->reg.value, number) &&
           first->size >= 32 && first->actions == ZYDIS_OPERAND_ACTION_WRITE;
}

static void compare(const uint8_t *code)
{
    struct instruction_info common, full;
    unsigned dead = dead_register_before(code);
    if (!decode_common(code, &common)) {
        assert(dead == NO_REGISTER);
        return;
    }
    compared++;
    bool is_whole = decode(code, MAX_INSTRUCTION_LENGTH, &full);
    /* The table also shuns a register whose number in ModRM means something else. */
    if (common.unused_register % 8 == RSI && code[common.modrm_offset] / 8 % 8 == RDI)
        common.unused_register += full.unused_register % 8 == RDI;
    if (is_whole && !memcmp(&common, &full, sizeof full) &&
        (dead == NO_REGISTER || is_dead(code, dead)))
        return;
    for (int i = 0; i < common.length; i++)
        printf("%02x ", code[i]);
    puts("differs");
}

static void compare_operands(uint8_t *code, uint8_t *modrm)
{
    static const uint8_t sibs[] = {0x24, 0x25, 0x05, 0x1c, 0xc8, 0x65};
    for (int value = 0; value < 256; value++)
        for (size_t i = 0; i < (value % 8 == RSP && value < 0xc0 ? sizeof sibs : 1); i++) {
            memcpy(modrm, (uint8_t[]){value, sibs[i]}, 2);
            compare(code);
        }
}

int main(void)
{
    static const uint8_t prefixes[] = {0, 0x66, 0xf2, 0xf3, 0x64};
    decode_start();
    for (size_t prefix = 0; prefix < sizeof prefixes; prefix++)
        for (int rex = 0x3f; rex <= 0x4f; rex++)
            for (int opcode = 0; opcode < 512; opcode++) {
                uint8_t code[MAX_INSTRUCTION_LENGTH] = {prefixes[prefix]}, *next = code + !!prefix;
                if (rex >= 0x40)
                    *next++ = rex;
                if (opcode >= 256)
                    *next++ = 0x0f;
                *next++ = opcode;
                compare_operands(code, next);
            }
    printf("%ld\n", compared);
}
