#include "sample/dropped.h"

#include "os/perf/ring.h"

#include <stdio.h>

struct task_step task_step_of(const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    struct task_step step = {STEP_OTHER};
    step.pid = (pid_t)cursor_u32(&body);
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        step.kind = record->type == PERF_RECORD_FORK ? STEP_FORK : STEP_EXIT;
        step.parent = (pid_t)cursor_u32(&body);
    }
    step.tid = (pid_t)cursor_u32(&body);
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        step.kind = STEP_MAP;
    if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        step.kind = STEP_EXEC;
        snprintf(step.program, sizeof step.program, "%s", cursor_string(&body));
    }
    return step;
}

bool dropped_is_any_running(struct dropped *dropped)
{
    while (dropped->tasks.count && !task_is_alive(*ARRAY_LAST(&dropped->tasks)))
        dropped->tasks.count--;
    return dropped->tasks.count;
}

bool dropped_take(struct dropped *dropped, const struct task_step *step)
{
    if (step->kind == STEP_OTHER || step->kind == STEP_FORK)
        return true;
    ARRAY_EACH (exec, &dropped->execs) {
        if (exec->tid != step->tid)
            continue;
        if (step->kind == STEP_EXIT) {
            if (!dropped->program[0])
                memcpy(dropped->program, exec->program, sizeof dropped->program);
            dropped_is_any_running(dropped); /* which keeps the list short */
            if (!ARRAY_PUSH(&dropped->tasks, step->tid))
                return false;
        }
        *exec = dropped->execs.items[--dropped->execs.count];
        break;
    }
    return step->kind != STEP_EXEC || ARRAY_PUSH(&dropped->execs, *step);
}

void dropped_free(struct dropped *dropped)
{
    array_free(&dropped->execs);
    array_free(&dropped->tasks);
}
