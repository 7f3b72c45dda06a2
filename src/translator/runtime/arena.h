/* The translator's side of the memory that it shares with the runner; see exact/protocol.h. */
#pragma once

#include "exact/protocol.h"

extern struct arena *arena;
extern int arena_segment;

/* False if the segment is gone, or is not an arena of this version. */
bool arena_attach(int segment);

/* Voids the counts, for a reason that follows the name of the calling thread. Returns what
 * withdraw_failure takes. */
uint32_t report_failure(const char *reason);
void withdraw_failure(uint32_t report);
/* Until the program has started, stop_program calls this instead. */
extern void (*instead_of_stopping)(const char *reason);
/* Reports the failure, and ends the process. */
_Noreturn void stop_program(const char *reason);
/* Stops the program if `memory` is NULL. */
void *checked_memory(void *memory);
/* Likewise for ARRAY_PUSH. */
#define CHECKED_PUSH(array, ...)                                                                   \
    checked_memory(ARRAY_PUSH(array, __VA_ARGS__) ? (array)->items : NULL)
