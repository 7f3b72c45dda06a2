/* Zydis takes longer over an instruction than all the rest of its translation, so the ones that
 * make up nearly all compiled code are decoded from a small table. */
#pragma once

#include "translator/decode.h"

/* False for any other instruction. It may look at all of the bytes, however short it is. */
bool decode_common(const uint8_t code[MAX_INSTRUCTION_LENGTH], struct shape *shape);
/* One that the instruction overwrites unread and with no risk of a fault, or NO_REGISTER. */
unsigned dead_register_before(const uint8_t code[MAX_INSTRUCTION_LENGTH]);
