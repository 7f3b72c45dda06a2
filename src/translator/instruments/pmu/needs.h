/* A process pays for a kind of counting only once an event on one of its threads needs it. It then
 * starts the instruments for it, and has all its code translated again. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* What this process's current cache provides. */
extern struct pmu_needs process_needs;

void needs_add(struct arena_task *task, const struct event *event);

/* For a program that is being started on the task. This needs no lock. */
void needs_adopt(const struct arena_task *task);
/* Sees to it that the task's needs are met before it runs on, in whichever process it is. */
void needs_meet(struct thread *thread, struct arena_task *task);
/* The same for every task, if the thread has started an event that was to wait for an exec. */
void needs_meet_added(struct thread *thread);
/* The instrument's `prompted` hook. */
void needs_take_prompt(struct thread *thread);
