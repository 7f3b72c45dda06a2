#include "translator/core/tasks.h"

#include "base/array.h"
#include "translator/core/instrument.h"
#include "translator/runtime/arena.h"

#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    SLABS_BETWEEN_SWEEPS = 64,
    MOST_UNDECLARED_BYTES = 256,
};

/* 0 if it is not known. */
static uint32_t pid_namespace(void)
{
    struct stat status = {0};
    SYSTEM(stat, "/proc/self/ns/pid", &status);
    return status.st_ino;
}

static struct arena_task *tasks_end(void)
{
    return arena->tasks + MIN(arena->last_task + 1, MAX_TASKS);
}

static _Atomic bool is_sweep_due;

void tasks_close_abandoned(void)
{
    if (!atomic_exchange(&is_sweep_due, false))
        return;
    uint32_t own_namespace = pid_namespace();
    pid_t living = SYSTEM(getpid, 0);
    for (struct arena_task *task = arena->tasks; task < tasks_end(); task++) {
        if (task->state != TASK_OPEN || !own_namespace || task->pid_namespace != own_namespace ||
            task->pid == living)
            continue;
        if (SYSTEM(kill, task->pid, 0) == -ESRCH)
            task_close(task);
        else
            living = task->pid;
    }
}

static uint64_t checked_room(uint64_t place)
{
    if (!place)
        stop_program("the command has more threads and processes than the translator has room for");
    return place;
}

uint32_t slab_take(void)
{
    uint32_t number = checked_room(arena_try_slab(arena, arena->slab_count));
    if (number % SLABS_BETWEEN_SWEEPS == 0)
        is_sweep_due = true;
    if (current_cache) /* or else the translator is starting, and has no instruments yet */
        tasks_close_abandoned();
    return number;
}

void slab_free(void *written, size_t size)
{
    size_t offset = (char *)written - (char *)arena;
    memset(written, 0, MIN(size + MOST_UNDECLARED_BYTES, SLAB_SIZE - offset % SLAB_SIZE));
    arena->is_slab_taken[offset / SLAB_SIZE] = false;
}

uint64_t extract_take(size_t size)
{
    return checked_room(arena_take_room(arena, arena->slab_count, size));
}

struct image_slab *image_create(const struct image_slab *original)
{
    struct image_slab *created = arena_slab(arena, slab_take());
    created->users = 0;
    created->number = ++arena->last_image;
    created->block_count = original ? original->block_count : 0;
    created->profile_slab = arena->keeps_profile ? slab_take() : 0;
    if (created->profile_slab) /* a thread may have left its slots there */
        ((struct profile_slab *)arena_slab(arena, created->profile_slab))->size = 0;
    if (original)
        memcpy(created->weights, original->weights, original->block_count * sizeof(struct weights));
    if (original && original->profile_slab) {
        const struct profile_slab *profile = arena_slab(arena, original->profile_slab);
        memcpy(arena_slab(arena, created->profile_slab), profile,
               sizeof profile->size + profile->size);
    }
    return created;
}

struct arena_task *task_open(struct image_slab *image, const struct arena_task *sibling)
{
    uint32_t number = ++arena->last_task;
    if (number >= MAX_TASKS)
        stop_program("the command started more threads and programs than the translator counts");
    struct arena_task *task = &arena->tasks[number];
    task->thread_slab = slab_take();
    task->image_slab = ((char *)image - (char *)arena) / SLAB_SIZE;
    task->image = image->number;
    task->first_of_process = sibling ? sibling->first_of_process : number;
    if (current_cache)
        task->excluded_cpus = thread_current()->task->excluded_cpus;
    image->users++;
    task->state = TASK_OPEN;
    return task;
}

void task_identify(struct arena_task *task)
{
    task_rename(task);
    task->pid = SYSTEM(getpid, 0);
    task->tid = SYSTEM(gettid, 0);
    task->pid_namespace = pid_namespace();
}

/* A task that has only just been created is in the namespace of its parent. */
struct arena_task *task_with_id(struct arena_task *own, pid_t tid)
{
    if (!tid || tid == own->tid)
        return own;
    for (struct arena_task *task = tasks_end() - 1; task > arena->tasks; task--)
        if (task_id(task) == tid &&
            (task->pid_namespace ?: own->pid_namespace) == own->pid_namespace)
            return task;
    return NULL;
}

void task_rename(struct arena_task *task)
{
    SYSTEM(prctl, PR_GET_NAME, task->command);
}

static void release_image(uint32_t slab)
{
    struct image_slab *ended = arena_slab(arena, slab);
    if (!slab || --ended->users)
        return;
    if (ended->profile_slab) {
        struct profile_slab *profile = arena_slab(arena, ended->profile_slab);
        slab_free(profile, sizeof profile->size + profile->size);
    }
    slab_free(ended->weights, ended->block_count * sizeof *ended->weights);
}

void task_hold_next_image(struct arena_task *task, const struct arena_task *first_user)
{
    struct image_slab *image = arena_slab(arena, first_user->image_slab);
    image->users++;
    release_image(atomic_exchange(&task->next_image_slab, first_user->image_slab));
    if (task->state == TASK_CLOSED)
        release_image(atomic_exchange(&task->next_image_slab, 0));
}

void task_close(struct arena_task *task)
{
    uint32_t open = TASK_OPEN;
    if (!atomic_compare_exchange_strong(&task->state, &open, TASK_CLOSING))
        return;
    INSTRUMENTS_WITH (task_closing)
        if (!instrument->task_closing(task))
            return;
    struct image_slab *owner = arena_slab(arena, task->image_slab);
    struct thread_slab *slab = arena_slab(arena, task->thread_slab);
    size_t block_count = owner->block_count;
    add_block_counts(task->totals, owner, slab, block_count);
    task->state = TASK_CLOSED;
    if (arena->is_profile_being_read)
        return;
    slab_free(slab->amounts, (char *)(slab->runs + block_count) - (char *)slab->amounts);
    release_image(task->image_slab);
    release_image(atomic_exchange(&task->next_image_slab, 0));
}

void tasks_close_after_exec(const struct arena_task *caller)
{
    uint32_t first = caller->first_of_process;
    for (struct arena_task *task = arena->tasks + first; task < tasks_end(); task++)
        if (task->first_of_process == first)
            task_close(task);
}
