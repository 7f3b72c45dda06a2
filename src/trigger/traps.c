#include "trigger/traps.h"

#include "base/error.h"
#include "base/scope.h"
#include "os/process/signals.h"

static struct perf_event_attr trap_attr(struct breakpoint aim, bool is_disabled)
{
    struct perf_event_attr attr = breakpoint_attr(aim);
    attr.sample_period = 1;
    attr.disabled = is_disabled;
    return attr;
}

static uint64_t hits_of(const struct trap *trap)
{
    uint64_t hits = trap->hits;
    kernel_perf_read(trap->fd, &hits, sizeof hits);
    return hits;
}

/* SIGSTOP is the signal that a thread can neither block nor handle. */
static int open_trap(trap_set *traps, pid_t tid, struct breakpoint aim)
{
    if (traps->count == TRAP_LIMIT || !ARRAY_RESERVE(traps, traps->count + 1))
        return -ENOSPC;
    struct perf_event_attr attr = trap_attr(aim, true);
    int fd = kernel_perf_open(&attr, tid, -1, -1, 0);
    TRY(fd);
    int result =
        signals_send_from(fd, SIGSTOP, tid) ?: kernel_perf_ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    if (result < 0)
        kernel_perf_close(fd);
    else
        traps->items[traps->count++] = (struct trap){aim, fd};
    return result;
}

static int move_trap(struct trap *trap, struct breakpoint aim)
{
    if (trap->aim.address)
        kernel_perf_ioctl(trap->fd, PERF_EVENT_IOC_DISABLE, 0);
    trap->aim = (struct breakpoint){0};
    trap->hits = hits_of(trap);
    if (!aim.address)
        return 0;
    struct perf_event_attr attr = trap_attr(aim, false);
    TRY(kernel_perf_ioctl(trap->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&attr));
    trap->aim = aim;
    return 0;
}

/* The index of the trap's aim among `aims`, or `count`. */
static size_t rank_of(const struct trap *trap, const struct breakpoint *aims, size_t count)
{
    size_t rank = 0;
    while (rank < count &&
           (aims[rank].address != trap->aim.address || aims[rank].access != trap->aim.access))
        rank++;
    return rank;
}

static int arm(trap_set *traps, pid_t tid, const struct breakpoint *aims, size_t count,
               size_t index)
{
    struct trap *least_wanted = NULL;
    size_t lowest_rank = index;
    ARRAY_EACH (trap, traps) {
        size_t rank = rank_of(trap, aims, count);
        if (rank == index)
            return 0;
        if (rank > lowest_rank) {
            least_wanted = trap;
            lowest_rank = rank;
        }
    }
    if (lowest_rank < count) {
        int result = open_trap(traps, tid, aims[index]);
        if (result != -ENOSPC || !least_wanted)
            return result;
    }
    return move_trap(least_wanted, aims[index]);
}

size_t traps_aim(trap_set *traps, pid_t tid, const struct breakpoint *aims, size_t count, int *code)
{
    /* With room for all, opening one never moves the others in memory. */
    *code = ARRAY_RESERVE(traps, MIN(count, TRAP_LIMIT) + 1) ? 0 : -ENOMEM;
    size_t armed = 0;
    while (!*code && armed < count) {
        *code = arm(traps, tid, aims, count, armed);
        armed += !*code;
    }
    ARRAY_EACH (trap, traps)
        if (trap->aim.address && rank_of(trap, aims, count) == count)
            move_trap(trap, (struct breakpoint){0});
    return armed;
}

bool traps_release(trap_set *traps, uint64_t address)
{
    ARRAY_EACH (trap, traps) {
        if (trap->aim.address == address) {
            kernel_perf_close(trap->fd);
            *trap = traps->items[--traps->count];
            return true;
        }
    }
    return false;
}

void traps_close(trap_set *traps)
{
    ARRAY_EACH (trap, traps) {
        /* Another process's copy of the descriptor would keep the event going. */
        kernel_perf_ioctl(trap->fd, PERF_EVENT_IOC_DISABLE, 0);
        kernel_perf_close(trap->fd);
    }
    array_free(traps);
}

bool traps_may_have_sent(const siginfo_t *info)
{
    return info->si_signo == SIGSTOP && info->si_code == POLL_IN;
}

size_t traps_take_hits(trap_set *traps, struct breakpoint hit[TRAP_LIMIT])
{
    size_t count = 0;
    ARRAY_EACH (trap, traps) {
        uint64_t hits = trap->aim.address ? hits_of(trap) : trap->hits;
        if (EXCHANGE(trap->hits, hits) != hits)
            hit[count++] = trap->aim;
    }
    return count;
}
