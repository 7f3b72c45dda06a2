#include "render/annotate/disassembler.h"

#include <elf.h>
#include <stdbool.h>

int disassembler_open(struct disassembler *disassembler, unsigned machine, tly_error *error)
{
    if (machine != EM_X86_64 && machine != EM_386)
        return FAIL(error, ENOTSUP, "only x86 code can be disassembled");
    struct zydis *zydis = &disassembler->zydis;
    ZydisFormatter *formatter = &disassembler->formatter;
    TRY(zydis_open(zydis, machine == EM_X86_64, "disassembly", error));
    zydis->FormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    zydis->FormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    zydis->FormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                ZYDIS_PADDING_DISABLED);
    return 0;
}

struct instruction disassemble(const struct disassembler *disassembler, const uint8_t *code,
                               size_t size, uint64_t address)
{
    const struct zydis *zydis = &disassembler->zydis;
    struct instruction instruction = {.size = 1};
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(zydis->DecoderDecodeFull(&zydis->decoder, code, size, &decoded, operands)) ||
        ZYAN_FAILED(zydis->FormatterFormatInstruction(
            &disassembler->formatter, &decoded, operands, decoded.operand_count_visible,
            instruction.text, sizeof instruction.text, address, NULL))) {
        snprintf(instruction.text, sizeof instruction.text, ".byte 0x%02x", *code);
        return instruction;
    }
    instruction.size = decoded.length;
    if (decoded.raw.imm[0].is_relative)
        zydis->CalcAbsoluteAddress(&decoded, operands, address, &instruction.target);
    return instruction;
}

void disassembler_close(struct disassembler *disassembler)
{
    zydis_close(&disassembler->zydis);
}
