/* x86 machine code as text, in Intel's syntax. */
#pragma once

#include "object/zydis.h"

/* A zeroed one is closed. */
struct disassembler {
    struct zydis zydis;
    ZydisFormatter formatter;
};

struct instruction {
    size_t size;
    uint64_t target; /* of a direct jump or call; else 0 */
    char text[128];
};

/* `machine` is an ELF one. Fails with -ENOTSUP unless it is x86, and -ELIBACC without Zydis. */
int disassembler_open(struct disassembler *disassembler, unsigned machine, tly_error *error);
/* A byte that starts no instruction is given as one of its own. `size` must not be 0. */
struct instruction disassemble(const struct disassembler *disassembler, const uint8_t *code,
                               size_t size, uint64_t address);
void disassembler_close(struct disassembler *disassembler);
