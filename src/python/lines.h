/* CPython's tables from instructions to lines. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction with this index, or 0 if it has none. */
uint32_t python_line_at(struct cursor table, unsigned minor, uint32_t first_line,
                        uint64_t instruction);
