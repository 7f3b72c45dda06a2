#include "translator/core/request.h"

#include "translator/runtime/arena.h"

#include <linux/futex.h>
#include <poll.h>
#include <time.h>

/* A killed runner stays a zombie while its parent waits for this program's output to end. */
static bool is_runner_there(void)
{
    struct pollfd runner = {(int)SYSTEM(pidfd_open, arena->triggers.runner, 0), POLLIN, 0};
    if (runner.fd < 0)
        return runner.fd != -ESRCH;
    bool has_ended = SYSTEM(poll, &runner, 1, 0) > 0;
    SYSTEM(close, runner.fd);
    return !has_ended;
}

void request_send(const struct thread *thread, enum request_kind kind)
{
    struct request *request = &thread->slab->request;
    request->tid = thread->task->tid;
    request->point_count = 0;
    request->kind = kind;
    arena->triggers.is_asking[thread->task->thread_slab] = true;
    arena->triggers.requests++;
    SYSTEM(futex, &arena->triggers.requests, FUTEX_WAKE, 1);
    while (request->kind && !arena->triggers.is_over) {
        struct timespec patience = {.tv_sec = 2};
        if (SYSTEM(futex, &request->kind, FUTEX_WAIT, kind, &patience) == -ETIMEDOUT &&
            !is_runner_there()) {
            report_failure("got no answer about its triggers");
            arena->triggers.is_over = true;
        }
    }
}
