/* The addresses at which triggers act. Only the runner can read symbols, so it is asked about each
 * file that is mapped. All but the first of these need the lock. */
#pragma once

#include "translator/regions.h"
#include "translator/thread.h"

/* Asks whether this program is to be counted at all. */
void marks_begin_program(struct thread *thread, const char *first_argument);

void marks_add_region(const struct region *region);
void marks_forget(uint64_t start, uint64_t end);

/* A block must start at such an address, with the code that marks_emit writes. */
bool marks_hold(uint64_t address);
void marks_emit(uint64_t address);

/* For EXIT_MARK. It takes the lock itself. */
void marks_arrive(struct thread *thread);
