#include "translator/question.h"

#include "translator/accounts.h"

#include <linux/futex.h>
#include <time.h>

static bool is_runner_there(void)
{
    return !arena->triggers.is_over && SYSTEM(kill, arena->triggers.runner, 0) != -ESRCH;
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
