/* Gets a thread scheduled promptly when very many others are runnable. Whatever its nice value or
 * time slice, the fair scheduler may otherwise run most of them first. */
#pragma once

#include <stdbool.h>

/* Whether so many tasks are runnable that a round of them takes some 50 ms, or so many have just
 * begun that it may. Once a crowd runs, even getting ahead of it may take a round. */
bool crowding_is_near(int cpus, long new_tasks);

/* Runs the function ahead of the crowd, as far as this user may, and waits for it to return. */
void crowding_run_ahead(void (*function)(void *context), void *context);
