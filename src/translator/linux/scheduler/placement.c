#include "translator/linux/scheduler/placement.h"

#include "translator/linux/scheduler/program_clock.h"
#include "translator/runtime/arena.h"

#include <sched.h>

enum {
    /* This often, the kernel may move a thread to a CPU that is less busy. The others follow. */
    RELEASE_PERIOD_NS = 20000000
};

static cpu_set_t allowed;
static uint64_t released_at;

void placement_release(struct thread *thread)
{
    if (EXCHANGE(thread->turn.is_placed, false))
        SYSTEM(sched_setaffinity, thread->turn.tid, sizeof allowed, &allowed);
}

void placement_choose(struct thread *next, bool is_caller)
{
    struct turn *turn = &next->turn;
    if (!(arena->pins.mask & PIN_CPUS) || (is_caller && !turn->is_placed))
        return;
    uint64_t now = real_time();
    if (now - released_at > RELEASE_PERIOD_NS) {
        released_at = now;
        placement_release(next);
        return;
    }
    unsigned cpu = 0;
    if (is_caller || SYSTEM(getcpu, &cpu) || (turn->is_placed && turn->cpu == cpu) ||
        (!turn->is_placed && SYSTEM(sched_getaffinity, turn->tid, sizeof allowed, &allowed) < 0))
        return;
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    turn->cpu = cpu;
    turn->is_placed |= !SYSTEM(sched_setaffinity, turn->tid, sizeof only, &only);
}
