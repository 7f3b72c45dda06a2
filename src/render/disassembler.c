#include "render/disassembler.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <elf.h>
#include <stdbool.h>

#define ZYDIS_FUNCTIONS(X)                                                                         \
    X(DecoderInit)                                                                                 \
    X(DecoderDecodeFull)                                                                           \
    X(FormatterInit)                                                                               \
    X(FormatterSetProperty)                                                                        \
    X(FormatterFormatInstruction)                                                                  \
    X(CalcAbsoluteAddress)

struct disassembler {
    void *library;
#define DECLARE(name) __typeof__(Zydis##name) *(name);
    ZYDIS_FUNCTIONS(DECLARE)
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

static bool load_zydis(struct disassembler *zydis)
{
    char file[32];
    snprintf(file, sizeof file, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    zydis->library = dlopen(file, RTLD_NOW);
#define LOAD(name) &&(zydis->name = dlsym(zydis->library, "Zydis" #name))
    return zydis->library ZYDIS_FUNCTIONS(LOAD);
}

static void choose_style(struct disassembler *zydis)
{
    ZydisFormatter *formatter = &zydis->formatter;
    zydis->FormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    zydis->FormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false);
    zydis->FormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                ZYDIS_PADDING_DISABLED);
}

int disassembler_open(struct disassembler **disassembler, unsigned machine, tly_error *error)
{
    if (machine != EM_X86_64 && machine != EM_386)
        return FAIL(error, ENOTSUP, "only x86 code can be disassembled");
    AUTO(guard_disassembler) struct disassembler *zydis = calloc(1, sizeof *zydis);
    if (!zydis)
        return FAIL_MEMORY(error);
    if (!load_zydis(zydis))
        return FAIL(error, ELIBACC, "disassembly needs Zydis: %s", dlerror());

    if (machine == EM_386)
        zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        zydis->DecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    choose_style(zydis);
    *disassembler = TAKE(zydis);
    return 0;
}

struct instruction disassemble(const struct disassembler *zydis, const uint8_t *code, size_t size,
                               uint64_t address)
{
    struct instruction instruction = {.size = 1};
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(zydis->DecoderDecodeFull(&zydis->decoder, code, size, &decoded, operands)) ||
        ZYAN_FAILED(zydis->FormatterFormatInstruction(
            &zydis->formatter, &decoded, operands, decoded.operand_count_visible, instruction.text,
            sizeof instruction.text, address, NULL))) {
        snprintf(instruction.text, sizeof instruction.text, ".byte 0x%02x", *code);
        return instruction;
    }
    instruction.size = decoded.length;
    if (decoded.raw.imm[0].is_relative)
        zydis->CalcAbsoluteAddress(&decoded, operands, address, &instruction.target);
    return instruction;
}

void disassembler_close(struct disassembler *zydis)
{
    if (zydis->library)
        dlclose(zydis->library);
    free(zydis);
}
