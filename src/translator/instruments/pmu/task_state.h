/* What the kernel knows of a task, which may be another process's. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* The task of that thread. Returns 0, -ESRCH, -EACCES if it is not translated in this command, or
 * -EAGAIN while its translator is starting. */
int task_find(pid_t tid, struct arena_task **found);
/* Its letter in /proc/PID/stat. */
char task_state(const struct arena_task *task);
bool task_is_traced(const struct arena_task *task);
bool task_has_ended(const struct arena_task *task);
/* It may stand still or fall, so only a stopwatch should use it. */
uint64_t task_cpu_ns(struct arena_task *task);
/* A task is taken to stay on one CPU until this is called again. That is the one where the calling
 * thread is, or the first that another may use. */
void task_locate(struct arena_task *task);
