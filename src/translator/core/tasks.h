/* The arena's slabs, images and tasks. A task is one thread, for as long as it runs in one image.
 */
#pragma once

#include "exact/protocol.h"

#include <sys/types.h>

uint32_t slab_take(void);
/* Clears those bytes of a slab and frees it, since its next user would take what is left for
 * counts. It clears room for one more item too: a thread may be killed between writing a weight, an
 * entry or a node and adding it to the size. Anything larger must be added first. */
void slab_free(void *written, size_t size);
/* The offset in the arena of room for what a task leaves behind. It must be less than a slab. */
uint64_t extract_take(size_t size);

/* A new image, with the blocks of `original` unless that is NULL. */
struct image_slab *image_create(const struct image_slab *original);

/* `sibling` is a task of the same process, or NULL if this is the first. */
struct arena_task *task_open(struct image_slab *image, const struct arena_task *sibling);
/* Notes the calling thread's numbers and name. */
void task_identify(struct arena_task *task);
void task_rename(struct arena_task *task);

static inline pid_t task_id(const struct arena_task *task)
{
    return task->tid ?: task->tid_in_parent;
}

/* The newest task of the thread that `own` knows by that number, which may be 0 for itself. It may
 * be closed. NULL if the thread is not one of the command's. */
struct arena_task *task_with_id(struct arena_task *own, pid_t tid);

/* Keeps a new image for a task whose thread has yet to move to it, even if all its users end first.
 */
void task_hold_next_image(struct arena_task *task, const struct arena_task *first_user);
/* For a task that runs no more. Its slabs become free. */
void task_close(struct arena_task *task);
/* A thread that is killed, or is running when another ends its process, leaves its task open. This
 * closes those, if enough slabs have been taken since. The instruments must have started. */
void tasks_close_abandoned(void);
/* Closes the tasks of the process that `caller` belonged to until its exec. */
void tasks_close_after_exec(const struct arena_task *caller);
