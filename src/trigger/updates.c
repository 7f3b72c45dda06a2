/* A watchpoint stops the thread after the instruction, and x86 code can't be decoded backwards. But
 * decoding that starts anywhere falls into step within a few instructions. */
#include "trigger/hits.h"

#include "os/proc/memory.h"

#include <string.h>

enum {
    RUN_UP_BYTES = 128
};

static bool is_update(const ZydisDecodedOperand *operands, size_t count)
{
    for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

/* -1 if the code is not a row of whole instructions. */
static int ends_with_update(const struct zydis *zydis, const uint8_t *code, size_t size)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (;; code += decoded.length, size -= decoded.length) {
        if (ZYAN_FAILED(zydis->DecoderDecodeFull(&zydis->decoder, code, size, &decoded, operands)))
            return -1;
        if (decoded.length == size)
            return is_update(operands, decoded.operand_count);
    }
}

int updates_look_before(struct zydis *zydis, pid_t tid, uint64_t end, tly_error *error)
{
    if (!zydis->library)
        TRY(zydis_open(zydis, true, "watching reads on x86-64", error));
    uint8_t code[RUN_UP_BYTES];
    size_t first = sizeof code;
    for (uint64_t word; first; first -= sizeof word) {
        if (memory_read_word(tid, end - sizeof code + first - sizeof word, &word) < 0)
            break;
        memcpy(code + first - sizeof word, &word, sizeof word);
    }
    for (; first < sizeof code; first++) {
        int is_update = ends_with_update(zydis, code + first, sizeof code - first);
        if (is_update >= 0)
            return is_update;
    }
    return 0;
}
