/* What the kernel knows of a task, which may be another process's. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* Needs no lock. The task of that thread: returns 0, -ESRCH, -EACCES if it is not translated in
 * this command, or -EAGAIN if it may be about to start. */
int task_find(pid_t tid, struct arena_task **found);
/* Its letter in /proc/PID/stat. */
char task_state(const struct arena_task *task);
bool task_has_ended(const struct arena_task *task);
/* It may stand still or fall, so only a stopwatch should use it. */
uint64_t task_cpu_ns(struct arena_task *task);
/* A task is taken to stay on the first CPU that it may use. This looks that one up. */
void task_locate(struct arena_task *task);

/* This needs no lock. */
uint64_t clock_ns(clockid_t clock);
