/* An inherited counter can have no ring to wait on, so its overflows come as a signal. */
#include "count/multiplex/slice_timer.h"

#include "base/scope.h"
#include "count/perf/packing.h"
#include "os/process/listener.h"
#include "os/process/signals.h"

#include <sys/signalfd.h>

static int open_on_site(void *context, const struct target_site *where, tly_error *error)
{
    struct pacer *pacer = context;
    const struct turn_options *options = &pacer->plan->options.turns;
    struct opening how = {where, -1, pacer->starts_at_exec, pacer->starts_at_exec, where->pid >= 0};
    ARRAY_EACH (slot, &pacer->plan->slots) {
        if (slot->event != options->pacing_event)
            continue;
        if (!ARRAY_RESERVE(&pacer->counters, pacer->counters.count + 1))
            return FAIL_MEMORY(error);
        struct slot twin = *slot;
        twin.attr.sample_period = options->period;
        int fd = plan_open_slot(pacer->plan, &twin, &how, &twin.status, &twin.reason);
        if (fd >= 0)
            TRY(listener_hear(pacer->counters.items[pacer->counters.count++] = fd, error));
    }
    return 0;
}

static void close_counters(void *context)
{
    struct pacer *pacer = context;
    while (pacer->counters.count)
        kernel_perf_close(pacer->counters.items[--pacer->counters.count]);
}

int pacer_open(struct pacer *pacer, struct plan *plan, struct target *target, tly_error *error)
{
    ARRAY_EACH (slot, &plan->slots)
        if (slot->event == plan->options.turns.pacing_event && !packing_has_room(plan, slot))
            return 0;
    sigset_t signals = signals_only(LISTENER_SIGNAL), before;
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot wait for overflows");
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    *pacer = (struct pacer){plan, target->spec->kind == TARGET_COMMAND, .overflows = {fd, POLLIN},
                            .was_blocked = sigismember(&before, LISTENER_SIGNAL)};
    return target_attach(target, &(struct target_attacher){open_on_site, close_counters, pacer},
                         error);
}

bool pacer_has_overflowed(struct pacer *pacer)
{
    struct signalfd_siginfo signal;
    return pacer->counters.count && read(pacer->overflows.fd, &signal, sizeof signal) > 0;
}

void pacer_close(struct pacer *pacer)
{
    if (!TAKE(pacer->plan))
        return;
    close_counters(pacer);
    array_free(&pacer->counters);
    guard_close(&pacer->overflows.fd);
    sigset_t signals = signals_only(LISTENER_SIGNAL);
    if (!pacer->was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
