#include "python/walker.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/proc/tasks.h"

enum {
    LARGEST_STATE = 512,
    REMEMBERED_THREADS = 1 << 15,
    SEARCH_PAUSE_FACTOR = 10 /* so threads that run no Python cost a tenth of a CPU at most */
};

struct walk {
    struct python_walker *walker;
    struct remote *remote;
    const struct python_layout *layout;
    struct python_thread *thread;
};

static void forget_threads(struct python_walker *walker)
{
    ARRAY_EACH (thread, &walker->threads)
        array_free(&thread->blocks);
    array_free(&walker->threads);
    map_free(&walker->thread_numbers);
    map_free(&walker->states);
}

static struct python_thread *thread_of(struct python_walker *walker, pid_t pid, pid_t tid)
{
    uint64_t key = (uint64_t)pid << 32 | tid;
    const uint64_t *number = map_find(&walker->thread_numbers, key);
    if (number)
        return &walker->threads.items[*number];
    if (walker->threads.count + walker->states.count > REMEMBERED_THREADS)
        forget_threads(walker);
    struct task_identity identity = {tid};
    task_read_identity(tid, &identity);
    return ARRAY_PUSH(&walker->threads, (struct python_thread){pid, identity.inner_pid}) &&
                   map_put(&walker->thread_numbers, key, walker->threads.count - 1)
               ? ARRAY_LAST(&walker->threads)
               : NULL;
}

static uint64_t state_key(const struct walk *walk, uint32_t own_tid)
{
    return (uint64_t)walk->thread->pid << 32 | own_tid;
}

static uint64_t innermost_frame(const struct walk *walk, uint64_t state)
{
    const struct python_layout *layout = walk->layout;
    if (layout->thread_frame)
        return remote_u64(walk->remote, state + layout->thread_frame);
    uint64_t cframe = remote_u64(walk->remote, state + layout->thread_cframe);
    return remote_u64(walk->remote, cframe + layout->cframe_frame);
}

/* 3.10 keeps no thread ID, and early releases of 3.11 leave the parent's after a fork. The C
 * library has it in its pthread_t: glibc and musl at these offsets, on x86-64 and on arm64. */
static size_t read_thread_ids(const struct walk *walk, uint64_t state, uint32_t ids[static 5])
{
    static const uint16_t offsets[] = {0x2d0, 0xd0, 0x30, 0x20};
    const struct python_layout *layout = walk->layout;
    size_t count = 0;
    if (layout->thread_native_id)
        ids[count++] = remote_u32(walk->remote, state + layout->thread_native_id);
    if (layout->minor > 11 || walk->remote->failure)
        return count;
    uint64_t pthread = remote_u64(walk->remote, state + layout->thread_pthread);
    for (size_t i = 0; i < LENGTH_OF(offsets); i++) {
        ids[count++] = remote_u32(walk->remote, pthread + offsets[i]);
        walk->remote->failure = 0; /* a short pthread_t may end its mapping */
    }
    return count;
}

/* A thread may have several states, such as one that it has made for a thread that has yet to run.
 * The one that counts has a frame. */
static bool is_running_state(const struct walk *walk, uint64_t state)
{
    uint32_t ids[5];
    bool is_its_own = false;
    for (size_t i = read_thread_ids(walk, state, ids); i--;)
        is_its_own |= ids[i] == (uint32_t)walk->thread->own_tid;
    return is_its_own && innermost_frame(walk, state);
}

/* Notes where every thread's state is, so that finding all of them takes one pass. */
static int list_states(const struct walk *walk, uint64_t runtime)
{
    const struct python_layout *layout = walk->layout;
    struct remote *remote = walk->remote;
    size_t steps = 0;
    uint64_t interpreter = remote_u64(remote, runtime + layout->runtime_interpreters);
    while (interpreter && steps++ < PYTHON_THREAD_LIMIT) {
        uint64_t state = remote_u64(remote, interpreter + layout->interpreter_threads);
        while (state && steps++ < PYTHON_THREAD_LIMIT) {
            walk->thread->blocks.count = 0;
            remote_begin(remote, remote->tid, &walk->thread->blocks);
            uint64_t next = remote_u64(remote, state + PYTHON_THREAD_NEXT);
            uint32_t ids[5];
            for (size_t i = innermost_frame(walk, state) ? read_thread_ids(walk, state, ids) : 0;
                 i--;)
                if (!map_put(&walk->walker->states, state_key(walk, ids[i]), state))
                    return -ENOMEM;
            state = next;
        }
        interpreter = remote_u64(remote, interpreter + layout->interpreter_next);
    }
    return steps > PYTHON_THREAD_LIMIT ? -E2BIG : remote->failure;
}

static uint64_t known_state(const struct walk *walk)
{
    const uint64_t *state = map_find(&walk->walker->states, state_key(walk, walk->thread->own_tid));
    return state && is_running_state(walk, *state) ? *state : 0;
}

/* Gives 0 if the thread runs no Python. */
static int find_state(const struct walk *walk, uint64_t runtime, uint64_t *state)
{
    if ((*state = known_state(walk)))
        return 0;
    uint64_t start = clock_now_ns();
    if (start < walk->thread->next_search_ns)
        return -EAGAIN;
    uint64_t used_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    walk->remote->failure = 0;
    int code = list_states(walk, runtime);
    walk->remote->failure = 0;
    if ((*state = known_state(walk)))
        return 0;
    walk->thread->next_search_ns =
        start + SEARCH_PAUSE_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_before);
    return code;
}

static int add_boundary(const struct walk *walk, uint64_t boundary)
{
    if (!python_is_boundary(boundary))
        return -EBADMSG;
    return ARRAY_PUSH(&walk->walker->entries, boundary) ? 0 : -ENOMEM;
}

/* In 3.10 each frame has a call of the evaluator, and in 3.11 a flag marks the first frame of each.
 * Their cframes are the boundaries. From 3.12 the evaluator links in a frame of its own. */
static int walk_frames(const struct walk *walk, uint64_t state, bool *is_cut)
{
    const struct python_layout *layout = walk->layout;
    struct remote *remote = walk->remote;
    bool has_entry_frames = layout->minor >= 12;
    uint64_t cframe = has_entry_frames ? 0 : remote_u64(remote, state + layout->thread_cframe);
    uint64_t frame = innermost_frame(walk, state);
    for (size_t depth = 0; frame && depth < PYTHON_FRAME_LIMIT; depth++) {
        if (has_entry_frames &&
            remote_u8(remote, frame + layout->frame_owner) >= PYTHON_FIRST_ENTRY_OWNER) {
            TRY(add_boundary(walk, frame));
        } else {
            uint64_t address =
                code_of_frame(&walk->walker->code, remote, layout, walk->thread->pid, frame);
            if (address && !ARRAY_PUSH(&walk->walker->entries, address))
                return -ENOMEM;
        }
        if (cframe &&
            (!layout->frame_is_entry || remote_u8(remote, frame + layout->frame_is_entry))) {
            TRY(add_boundary(walk, cframe));
            cframe = remote_u64(remote, cframe + layout->cframe_previous);
        }
        frame = remote_u64(remote, frame + layout->frame_previous);
    }
    *is_cut = frame;
    /* The two lists differ for an instant as the evaluator begins or ends. Otherwise only the root
     * cframe is left, which is part of the thread's state. */
    bool are_out_of_step = !frame && !has_entry_frames && cframe - state >= LARGEST_STATE;
    return remote->failure ?: are_out_of_step ? -EBADMSG : 0;
}

int python_walk(struct python_walker *walker, struct python_runtime runtime, pid_t pid, pid_t tid,
                struct python_stack *stack)
{
    *stack = (struct python_stack){0};
    const struct walk walk = {walker, &walker->remote, runtime.layout, thread_of(walker, pid, tid)};
    if (!walk.thread)
        return -ENOMEM;
    remote_begin(walk.remote, tid, &walk.thread->blocks);
    uint64_t state;
    TRY(find_state(&walk, runtime.address, &state));
    walker->entries.count = 0;
    TRY(state ? walk_frames(&walk, state, &stack->is_cut) : 0);
    stack->entries = walker->entries.items;
    stack->count = walker->entries.count;
    return 0;
}

void python_walker_free(struct python_walker *walker)
{
    forget_threads(walker);
    code_cache_free(&walker->code);
    remote_free(&walker->remote);
    array_free(&walker->entries);
}
