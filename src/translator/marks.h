/* The addresses at which triggers act. Only the runner can read symbols, so it is asked about each
 * file that is mapped. All but the first and the last two need the lock. */
#pragma once

#include "translator/draft.h"
#include "translator/thread.h"

/* Asks whether this program is to be counted at all. */
void marks_begin_program(struct thread *thread, const char *first_argument);

void marks_add_region(const struct region *region);
void marks_forget(uint64_t start, uint64_t end);

/* A block must start at such an instruction, with the code that marks_emit writes. */
bool marks_hold(const struct instruction *instruction);
void marks_emit(const struct instruction *instruction);
/* Writes an exit that is taken if RCX is not 0 and one of the actions is awaited. Either way, RCX
 * then gets the value that was saved in SLOT_RCX. */
void marks_emit_exit(unsigned actions, enum exit_kind kind, uint64_t address);

/* For EXIT_MARK and EXIT_ACCESS. */
void marks_arrive(struct thread *thread);
void marks_access(struct thread *thread);
