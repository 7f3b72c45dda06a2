/* Reads a thread's Python stack from its process, which it does not stop. That memory is untrusted
 * and may change meanwhile, so every walk is bounded, and one that meets nonsense fails. */
#pragma once

#include "python/code.h"

enum {
    PYTHON_FRAME_LIMIT = 2048,
    PYTHON_THREAD_LIMIT = 8192 /* of one process, with its interpreters */
};

/* An interpreter as one process has it. */
struct python_runtime {
    const struct python_layout *layout;
    uint64_t address; /* of _PyRuntime */
};

/* Its entries run from the innermost frame out. Each is the address of a function's line (see
 * object/python_code.h) or else a boundary: an address in the C stack frame of the evaluator that
 * runs the functions since the last boundary. */
struct python_stack {
    const uint64_t *entries;
    size_t count;
    bool is_cut;
};

static inline bool python_is_boundary(uint64_t entry)
{
    return entry < PYTHON_CODE_START;
}

/* A zeroed one is ready once `code.functions` is set. For one thread at a time. */
struct python_walker {
    struct code_cache code;
    struct remote remote;
    struct map thread_numbers; /* by thread ID */
    ARRAY(struct python_thread {
        pid_t pid;
        pid_t own_tid; /* as its PID namespace numbers it */
        uint64_t next_search_ns;
        block_list blocks;
    }) threads;
    struct map states; /* where each PyThreadState last was, by process and own_tid */
    ARRAY(uint64_t) entries;
};

/* The stack is empty if the thread runs no Python, and holds until the next call. Fails with
 * -EBADMSG or -EFAULT for nonsense, -EPERM, -ESRCH, -ENOMEM, -E2BIG past a limit, and -EAGAIN if
 * looking for the thread again so soon would cost too much. */
int python_walk(struct python_walker *walker, struct python_runtime runtime, pid_t pid, pid_t tid,
                struct python_stack *stack);
void python_walker_free(struct python_walker *walker);
