/* Telling the runner what the program has mapped, so that it can name the data of sampled accesses.
 * See struct data_mapping. */
#pragma once

#include "translator/core/mappings.h"

/* These need the lock. */
void data_mappings_add(const struct mapping *mapping);
void data_mappings_add_stack(uint64_t stack_pointer);
void data_mappings_move_break(uint64_t address);

/* The offset in the arena of the newest. */
extern _Atomic uint64_t newest_data_mapping;
