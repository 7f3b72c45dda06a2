/* Starting and stopping at an access to a variable. Each instruction that might make one begins a
 * block, with a check of its address, so neither perf_event nor a debug register is needed. These
 * need the lock. */
#pragma once

#include "exact/protocol.h"

/* The variable is watched for as long as the code at `owner`, of the file that defines it, stays.
 */
void variables_add(const struct trigger_point *point, uint64_t owner);
/* What the dynamic linker does to a variable is no part of the program's work. */
void variables_ignore_code(uint64_t start, uint64_t end);
