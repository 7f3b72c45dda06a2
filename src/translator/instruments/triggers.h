/* The addresses at which triggers act. Only the runner can read symbols, so it is asked about each
 * file that is mapped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The triggers' patterns leave this program out. */
extern bool program_is_ignored;
/* One of its files holds Go's runtime. */
extern bool program_has_go;

/* The `enum trigger_action` bits of the instruction there. Needs the lock. */
unsigned triggers_at(uint64_t address);
