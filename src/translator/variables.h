/* Starting and stopping at an access to a variable. Each instruction that might make one begins a
 * block, with a check of its address, so neither perf_event nor a debug register is needed. All but
 * the last of these need the lock. */
#pragma once

#include "translator/draft.h"
#include "translator/thread.h"

/* The variable is watched for as long as the code at `owner`, of the file that defines it, stays.
 */
void variables_add(const struct mark *mark, uint64_t owner);
void variables_forget(uint64_t start, uint64_t end);
/* What the dynamic linker does to a variable is no part of the program's work. */
void variables_ignore_code(uint64_t start, uint64_t end);

bool variables_need_check(const struct instruction *instruction);
/* Writes the check, if one is needed. It leaves by EXIT_ACCESS. */
void variables_emit_check(const struct instruction *instruction);
/* For EXIT_ACCESS: the actions of the variables that the thread is about to touch. */
unsigned variables_actions(const struct thread *thread);
