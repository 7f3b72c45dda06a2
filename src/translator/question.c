#include "translator/question.h"

#include "translator/accounts.h"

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

void question_ask(const struct thread *thread, enum question_kind kind)
{
    struct question *question = &thread->slab->question;
    question->tid = thread->account->tid;
    question->mark_count = 0;
    question->kind = kind;
    arena->triggers.is_asking[thread->account->thread_slab] = true;
    arena->triggers.questions++;
    SYSTEM(futex, &arena->triggers.questions, FUTEX_WAKE, 1);
    while (question->kind && !arena->triggers.is_over) {
        struct timespec patience = {.tv_sec = 2};
        if (SYSTEM(futex, &question->kind, FUTEX_WAIT, kind, &patience) == -ETIMEDOUT &&
            !is_runner_there()) {
            report_failure("got no answer about its triggers");
            arena->triggers.is_over = true;
        }
    }
}
