/* An instruction as Zydis describes it, for those who need more than its struct instruction_info.
 */
#pragma once

#include "translator/core/instruction.h"

#include <Zydis/Zydis.h>

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* False if its bytes are no instruction. Needs libc. */
bool decode_fully(const struct instruction *instruction, struct decoded *decoded);

/* Its mnemonic, with no "v" for AVX. */
static inline const char *name_of(const struct decoded *decoded)
{
    const char *name = ZydisMnemonicGetString(decoded->instruction.mnemonic);
    return name + (*name == 'v');
}

/* Each of the beginnings has a space after it. */
bool name_begins_with(const struct decoded *decoded, const char *beginnings);
