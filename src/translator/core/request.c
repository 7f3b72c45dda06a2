#include "translator/core/request.h"

#include "translator/runtime/arena.h"

#include <linux/futex.h>
#include <poll.h>
#include <time.h>

/* A killed runner stays a zombie while its parent waits for this program's output to end. */
static bool is_runner_there(void)
{
    struct pollfd runner = {(int)SYSTEM(pidfd_open, arena->requests.runner, 0), POLLIN, 0};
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
    request->task = thread->task - arena->tasks;
    request->point_count = request->bounds_count = request->mapping_number = 0;
    request->is_go = request->has_more_points = false;
    request->kind = kind;
    arena->requests.is_asking[thread->task->thread_slab] = true;
    arena->requests.count++;
    SYSTEM(futex, &arena->requests.count, FUTEX_WAKE, 1);
    while (request->kind && !arena->requests.is_over) {
        struct timespec patience = {.tv_sec = 2};
        if (SYSTEM(futex, &request->kind, FUTEX_WAIT, kind, &patience) == -ETIMEDOUT &&
            !is_runner_there()) {
            report_failure("got no answer from the program that was measuring it");
            arena->requests.is_over = true;
        }
    }
}

const struct request *request_about_mapping(const struct mapping *mapping, enum request_kind kind)
{
    const struct thread *thread = thread_current();
    struct request *request = &thread->slab->request;
    request->start = mapping->start;
    request->end = mapping->end;
    request->offset = mapping->offset;
    request->mapped_ns = mapping->mapped_ns;
    copy_text(request->path, sizeof request->path, mapping->path);
    request_send(thread, kind);
    return request;
}
