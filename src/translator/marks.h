/* The addresses at which triggers act. Only the runner can read symbols, so it is asked about each
 * file that is mapped. All but the first and the last need the lock. */
#pragma once

#include "translator/draft.h"
#include "translator/thread.h"

/* Asks whether this program is to be counted at all. */
void marks_begin_program(struct thread *thread, const char *first_argument);

void marks_add_region(const struct region *region);
void marks_forget(uint64_t start, uint64_t end);

/* A block must start at such an instruction, with the code that marks_emit writes. */
bool marks_hold(const struct instruction *instruction);
void marks_emit(const struct draft *draft);

/* For EXIT_MARK: gives the actions of the thread's place. It takes the lock itself. */
unsigned marks_arrive(struct thread *thread);
