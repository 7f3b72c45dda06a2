/* The x86 decoder. It is loaded only when it is needed, because every other use of the command
 * would pay for loading it. */
#pragma once

#include "base/error.h"

#include <Zydis/Zydis.h>
#include <stdbool.h>

#define ZYDIS_FUNCTIONS(X)                                                                         \
    X(DecoderInit)                                                                                 \
    X(DecoderDecodeFull)                                                                           \
    X(FormatterInit)                                                                               \
    X(FormatterSetProperty)                                                                        \
    X(FormatterFormatInstruction)                                                                  \
    X(CalcAbsoluteAddress)

/* A zeroed one is closed. */
struct zydis {
    void *library;
#define ZYDIS_DECLARE(name) __typeof__(Zydis##name) *(name);
    ZYDIS_FUNCTIONS(ZYDIS_DECLARE)
    ZydisDecoder decoder;
};

/* Fails with -ELIBACC, saying that `purpose` needs the library. */
int zydis_open(struct zydis *zydis, bool is_64_bit, const char *purpose, tly_error *error);
void zydis_close(struct zydis *zydis);
