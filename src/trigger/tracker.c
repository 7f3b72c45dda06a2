#include "trigger/tracker.h"

#include "os/proc/sysfs.h"
#include "os/proc/tasks.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

static struct tracked_thread *thread_numbered(const struct tracker *tracker, pid_t tid)
{
    const uint64_t *thread = map_find(&tracker->threads, tid);
    return thread ? (struct tracked_thread *)(uintptr_t)*thread : NULL;
}

bool tracker_has_role(const struct tracker *tracker, enum location_role role)
{
    ARRAY_EACH (location, &tracker->locations)
        if (location->role == role)
            return true;
    return false;
}

static void set_toggle(struct tracker *tracker, pid_t tid, bool is_open)
{
    tracker->has_opened |= is_open;
    if (tracker->toggle.set)
        tracker->toggle.set(tracker->toggle.context, tid, is_open, &tracker->failure);
}

void tracker_update_toggle(struct tracker *tracker, struct tracked_thread *thread)
{
    bool is_open = tracker->is_enabled && tracker->is_started && thread->process->is_selected &&
                   (thread->frame.return_address || !tracker_has_role(tracker, LOCATION_FUNCTION));
    if (EXCHANGE(thread->is_open, is_open) == is_open)
        return;
    calls_switch(thread);
    stack_check_switch(tracker, thread);
    if (tracker->is_by_thread)
        set_toggle(tracker, thread->tid, is_open);
}

void tracker_update_toggles(struct tracker *tracker)
{
    if (!tracker->is_by_thread)
        set_toggle(tracker, -1, tracker->is_enabled && tracker->is_started);
    MAP_EACH (entry, &tracker->threads)
        tracker_update_toggle(tracker, THREAD_OF(entry));
}

void tracker_arm_all(struct tracker *tracker, const struct tracked_process *process)
{
    MAP_EACH (entry, &tracker->threads)
        if (!process || THREAD_OF(entry)->process == process)
            thread_arm(tracker, THREAD_OF(entry));
}

void tracker_scan(struct tracker *tracker, struct tracked_thread *thread)
{
    struct tracked_process *process = thread->process;
    if (!process->is_selected || !tracker->locations.count)
        return;
    tly_error why;
    int result = space_scan(&process->space, thread->tid, &tracker->files, &why);
    if (result < 0)
        ARRAY_EACH (location, &tracker->locations)
            location_refuse(location, result == -EACCES ? TLY_DENIED : TLY_NOT_COUNTED, &why);
    if (result <= 0)
        return;
    ARRAY_EACH (resolved, &process->space.resolved_locations)
        tracker->locations.items[resolved->location].was_found = true;
    if (process->thread_count == 1)
        thread_arm(tracker, thread);
    else
        tracker_arm_all(tracker, process);
}

/* The kernel cuts a process's name short, and a script's first argument is its interpreter. */
bool tracker_selects(struct tracker *tracker, const char *name, const char *first_argument)
{
    const char *pattern = tracker->children;
    bool is_selected = !fnmatch(pattern, name, 0) || !fnmatch(pattern, first_argument, 0) ||
                       !fnmatch(pattern, basename(first_argument), 0);
    tracker->has_selected |= is_selected;
    return is_selected;
}

static bool selects_process(struct tracker *tracker, pid_t pid)
{
    char name[TASK_NAME_SIZE] = "", arguments[PATH_MAX];
    task_read_name(pid, name);
    sysfs_read(arguments, sizeof arguments, "/proc/%d/cmdline", pid);
    return tracker_selects(tracker, name, arguments);
}

static void begin_program(struct tracker *tracker, struct tracked_thread *thread)
{
    struct tracked_process *process = thread->process;
    process->is_selected = !tracker->children || selects_process(tracker, process->pid);
    tracker_scan(tracker, thread);
}

static struct tracked_process *process_numbered(const struct tracker *tracker, pid_t pid)
{
    const struct tracked_thread *first = thread_numbered(tracker, pid);
    if (first)
        return first->process;
    MAP_EACH (entry, &tracker->threads)
        if (THREAD_OF(entry)->process->pid == pid)
            return THREAD_OF(entry)->process;
    return NULL;
}

static struct tracked_thread *add_thread(struct tracker *tracker, const struct followed_task *task,
                                         struct tracked_process *process)
{
    AUTO_FREE struct tracked_process *fresh = process ? NULL : calloc(1, sizeof *fresh);
    AUTO_FREE struct tracked_thread *thread =
        calloc(1, sizeof *thread + tracker->locations.count * sizeof *thread->calls);
    if (!(process || fresh) || !thread || !map_put(&tracker->threads, task->tid, (uintptr_t)thread))
        return NULL;
    thread->tid = task->tid;
    thread->stack_check.fd = -1;
    thread->process = process ? process : TAKE(fresh);
    thread->process->pid = task->pid;
    thread->process->thread_count++;
    resumer_track(tracker->resumer, task->pid, true);
    return TAKE(thread);
}

/* A child of fork carries on in the same program, and in the same call. */
static bool inherit(struct tracked_thread *child, const struct tracked_thread *parent)
{
    child->frame = parent->frame;
    child->process->is_selected = parent->process->is_selected;
    child->process->goroutines_inside = parent->process->goroutines_inside;
    child->process->switches_stacks = parent->process->switches_stacks;
    ARRAY_EACH (frame, &parent->process->suspended)
        if (!ARRAY_PUSH(&child->process->suspended, *frame))
            return false;
    return space_copy(&child->process->space, &parent->process->space);
}

static int on_task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    const struct tracked_thread *creator = thread_numbered(tracker, task->creator);
    bool is_fork = creator && creator->process->pid != task->pid;
    struct tracked_process *process = is_fork ? NULL : process_numbered(tracker, task->pid);
    struct tracked_thread *thread = add_thread(tracker, task, process);
    if (!thread || (is_fork && !inherit(thread, creator)))
        return FAIL_MEMORY(error);
    if (!is_fork && !process && !EXCHANGE(tracker->awaits_exec, false))
        begin_program(tracker, thread);
    thread_arm(tracker, thread);
    tracker_update_toggle(tracker, thread);
    return 0;
}

static void forget_program(struct tracked_process *process)
{
    space_free(&process->space);
    array_free(&process->suspended);
    process->goroutines_inside = 0;
    process->switches_stacks = false;
}

static void disarm(struct tracker *tracker, struct tracked_thread *thread)
{
    stack_check_close(tracker, thread);
    traps_close(&thread->traps);
    while (thread->counters.count)
        calls_close(tracker, thread, ARRAY_LAST(&thread->counters));
}

static int on_task_execed(void *context, const struct followed_task *task, pid_t former_tid,
                          tly_error *error)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    struct tracked_thread *thread = thread_numbered(tracker, former_tid);
    if (!thread)
        return 0;
    map_remove(&tracker->threads, former_tid);
    thread->tid = task->tid;
    if (!map_put(&tracker->threads, task->tid, (uintptr_t)thread))
        return FAIL_MEMORY(error);
    disarm(tracker, thread);
    thread->frame = (struct frame){0};
    thread->choosing.resolver = 0;
    thread->stack = (struct stack_mapping){0};
    forget_program(thread->process);
    begin_program(tracker, thread);
    tracker_update_toggle(tracker, thread);
    return 0;
}

static void free_thread(struct tracker *tracker, struct tracked_thread *thread)
{
    disarm(tracker, thread);
    if (!--thread->process->thread_count) {
        forget_program(thread->process);
        free(thread->process);
    }
    array_free(&thread->counters);
    free(thread);
}

static void on_task_ended(void *context, const struct followed_task *task)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    struct tracked_thread *thread = thread_numbered(tracker, task->tid);
    if (!thread)
        return;
    tracker->omission = tracker->omission ?: task->omission;
    if (!calls_subtotal_thread(tracker, thread, true, &tracker->ended))
        error_set(&tracker->failure, ENOMEM, "out of memory");
    if (thread->process->thread_count == 1)
        resumer_track(tracker->resumer, task->pid, false);
    map_remove(&tracker->threads, task->tid);
    free_thread(tracker, thread);
}

/* Any signal may be taken ahead of a trap's, and its handler would change the registers. */
static bool on_signal(void *context, const struct followed_task *task, const siginfo_t *info)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    struct tracked_thread *thread = thread_numbered(tracker, task->tid);
    bool is_ours = traps_may_have_sent(info);
    if (!thread)
        return is_ours;
    thread_take_hits(tracker, thread);
    if (!is_ours)
        calls_note_signal(thread, info->si_signo);
    else if (info->si_fd == thread->stack_check.fd)
        stack_check_take(tracker, thread);
    return is_ours;
}

/* With nobody to see a function return or a program change, counting on would count other code. */
static void on_following_ends(void *context)
{
    struct tracker *tracker = context;
    HOLD_LOCK(&tracker->lock);
    MAP_EACH (entry, &tracker->threads) {
        struct tracked_thread *thread = THREAD_OF(entry);
        thread->process->is_selected = false;
        tracker_update_toggle(tracker, thread);
        traps_close(&thread->traps);
        thread->process->is_stop_due |=
            task_signals_read(thread->tid).pending & SIGNAL_BIT(SIGSTOP);
        resumer_track(tracker->resumer, thread->process->pid, thread->process->is_stop_due);
    }
}

struct follow_observer tracker_observer(struct tracker *tracker)
{
    return (struct follow_observer){
        .task_began = on_task_began,
        .task_execed = on_task_execed,
        .task_ended = on_task_ended,
        .signal_arrived = on_signal,
        .following_ends = on_following_ends,
        .context = tracker,
    };
}

void tracker_free(struct tracker *tracker)
{
    MAP_EACH (entry, &tracker->threads)
        free_thread(tracker, THREAD_OF(entry));
    resumer_stop(tracker->resumer);
    zydis_close(&tracker->zydis);
    map_free(&tracker->threads);
    code_files_free(&tracker->files);
    array_free(&tracker->locations);
    array_free(&tracker->ended);
    intern_free(&tracker->names);
}
