#include "translator/linux/clone.h"

#include "base/array.h"
#include "base/random.h"
#include "translator/core/flush.h"
#include "translator/core/instrument.h"
#include "translator/core/switch.h"
#include "translator/core/tasks.h"
#include "translator/linux/code_files.h"
#include "translator/linux/memory_calls.h"
#include "translator/linux/scheduler/scheduler.h"
#include "translator/linux/seccomp.h"
#include "translator/linux/signals.h"
#include "translator/linux/snapshot_files.h"
#include "translator/runtime/arena.h"

#include <linux/sched.h>

/* The call as the kernel will get it: the child starts on the stack that it was called on. */
struct clone_request {
    long number, arguments[6];
    union {
        struct clone_args known;
        char with_later_fields[256];
    } extended;
    uint64_t flags;
    uint64_t stack; /* that the program gave, or 0 */
    uint64_t child_tid;
};

static int read_request(struct clone_request *request, long number, const long arguments[6])
{
    *request = (struct clone_request){.number = number == SYS_clone3 ? SYS_clone3 : SYS_clone};
    if (number == SYS_clone3) {
        struct clone_args *known = &request->extended.known;
        if ((size_t)arguments[1] > sizeof request->extended)
            return -E2BIG;
        TRY(copy_checked(known, (void *)arguments[0], arguments[1]));
        if (!known->stack != !known->stack_size)
            return -EINVAL;
        request->stack = EXCHANGE(known->stack, 0) + EXCHANGE(known->stack_size, 0);
        request->flags = known->flags;
        request->child_tid = known->child_tid;
        request->arguments[0] = (long)known;
        request->arguments[1] = arguments[1];
        return 0;
    }
    if (number == SYS_clone)
        memcpy(request->arguments, arguments, sizeof request->arguments);
    else
        request->arguments[0] = SIGCHLD | (number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0);
    request->flags = (uint32_t)request->arguments[0];
    request->stack = EXCHANGE(request->arguments[1], 0);
    request->child_tid = request->arguments[3];
    return 0;
}

static uint64_t cleared_at_exit(const struct clone_request *request)
{
    return request->flags & CLONE_CHILD_CLEARTID ? request->child_tid : 0;
}

static void begin_child(struct thread *thread, uint64_t flags)
{
    thread_attach(thread);
    stack_t stack = thread_handler_stack(thread);
    if (SYSTEM(sigaltstack, &stack))
        stop_program("this system does not let the translator handle signals");
    if (flags & CLONE_CLEAR_SIGHAND)
        signals_install(thread, signals_ignored(thread));
}

void clone_begin_thread(struct thread *thread)
{
    begin_child(thread, thread->clone_flags);
    if (thread->turn.state)
        scheduler_begin_thread(thread);
    signals_set_mask(thread->clone_mask);
    resume_thread();
}

static struct thread *create_child(struct thread *parent, const struct clone_request *request)
{
    bool is_first_thread = !(request->flags & CLONE_VFORK) && current_cache->near_slab;
    if (is_first_thread) {
        code_files_check();
        snapshot_files_save();
    }
    HOLD_IMAGE_LOCK;
    if (!(request->flags & CLONE_VFORK))
        cache_expect_threads();
    flush_catch_up(parent);
    if (is_first_thread)
        snapshot_files_load();
    struct thread *child = thread_create();
    memcpy(child->registers, parent->registers, sizeof child->registers);
    child->registers[REGISTER_RESULT] = 0;
    if (request->stack)
        child->registers[REGISTER_SP] = request->stack;
    if (request->flags & CLONE_SIGHAND)
        child->actions = parent->actions;
    else
        child->own_actions = *parent->actions;
    if (request->flags & CLONE_VFORK)
        child->signal_stack = parent->signal_stack;
    child->blocked_own_signals = parent->blocked_own_signals;
    child->clone_flags = request->flags;
    child->turn.cleared_at_exit = cleared_at_exit(request);
    bool is_thread = request->flags & CLONE_THREAD;
    thread_assign(child, task_open(current_cache->image, is_thread ? parent->task : NULL),
                  parent->slab->tls);
    if (!is_thread)
        INSTRUMENTS_CALL(forking, parent);
    INSTRUMENTS_CALL(task_created, parent, child->task, is_thread);
    thread_start(child, is_thread ? ORIGIN_THREAD : ORIGIN_VFORK);
    return child;
}

static long share_memory(struct thread *parent, const struct clone_request *request, uint64_t mask)
{
    struct thread *child = create_child(parent, request);
    struct arena_task *task = child->task;
    child->clone_mask = mask;
    child->random_state = random_next(&parent->random_state);
    bool was_forbidden = seccomp_forbids_translator;
    if (parent->turn.state)
        scheduler_expect_child(parent, child);
    long result = clone_call(request->number, request->arguments, child);
    if (result > 0 && child->turn.state)
        scheduler_add_thread(parent, child, result);
    /* A filter that such a child installed was its own. */
    if (request->flags & CLONE_VFORK && !was_forbidden && seccomp_forbids_translator) {
        seccomp_forbids_translator = false;
        memset(call_rules, CALL_IS_ALLOWED, sizeof call_rules);
    }
    task->tid_in_parent = result;
    if (result < 0)
        task_close(task);
    /* After vfork the child has left this memory, by exec or by its end. */
    if (result < 0 || request->flags & CLONE_VFORK) {
        thread_expect_free();
        child->is_free = true;
        cache_bring_near(parent->slab);
    }
    return result;
}

static long copy_memory(struct thread *thread, const struct clone_request *request)
{
    HOLD_IMAGE_LOCK;
    flush_catch_up(thread);
    memory_before_fork();
    INSTRUMENTS_CALL(forking, thread);
    struct image_slab *copy = image_create(current_cache->image);
    struct arena_task *task = task_open(copy, NULL);
    INSTRUMENTS_CALL(task_created, thread, task, false);
    /* The slab is shared, so the parent would go on changing the child's source. */
    uint64_t tls[LENGTH_OF(thread->slab->tls)];
    memcpy(tls, thread->slab->tls, sizeof tls);
    uint64_t child_seed = random_next(&thread->random_state);
    long result = system_call(request->number, request->arguments);
    if (result > 0)
        task->tid_in_parent = result;
    if (result < 0)
        task_close(task);
    if (result)
        return result;
    current_cache->image = copy;
    threads_forget_others(thread);
    thread_assign(thread, task, tls);
    thread->postponed_own_signals = 0;
    thread->random_state = child_seed;
    thread->turn.cleared_at_exit = cleared_at_exit(request);
    if (request->stack)
        thread->registers[REGISTER_SP] = request->stack;
    begin_child(thread, request->flags);
    thread_start(thread, ORIGIN_FORK);
    memory_after_fork();
    return 0;
}

long clone_make(struct thread *thread, long number, const long arguments[6])
{
    struct clone_request request;
    TRY(read_request(&request, number, arguments));
    uint64_t mask = 0;
    if (!signals_block_all(thread, &mask))
        return CALL_NOT_BEGUN;
    long result = request.flags & CLONE_VM ? share_memory(thread, &request, mask)
                                           : copy_memory(thread, &request);
    signals_set_mask(mask);
    return result;
}

long clone_exit(struct thread *thread, long number, long status)
{
    uint64_t mask;
    if (call_rules[SYS_rt_sigprocmask] ? thread->has_signal : !signals_block_all(thread, &mask))
        return CALL_NOT_BEGUN;
    INSTRUMENTS_CALL(thread_ending, thread);
    if (number == SYS_exit && thread->turn.state)
        scheduler_end_thread(thread);
    task_rename(thread->task);
    task_close(thread->task);
    /* The parent of a vfork frees the child, and other threads may still use its actions. */
    if (number == SYS_exit && !(thread->clone_flags & CLONE_VFORK) &&
        thread->actions != &thread->own_actions) {
        thread_expect_free();
        exit_and_free(thread, status);
    }
    return system_call(number, (const long[6]){status});
}
