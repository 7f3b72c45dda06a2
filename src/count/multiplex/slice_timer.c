/* An inherited counter can have no ring to wait on, so its overflows come as a signal. */
#include "count/multiplex/slice_timer.h"

#include "base/scope.h"
#include "count/perf/packing.h"
#include "os/process/listener.h"
#include "os/process/signals.h"

#include <sys/signalfd.h>

static int open_at_point(void *context, const struct attach_point *where, tly_error *error)
{
    struct slice_timer *timer = context;
    const struct multiplex_options *options = &timer->plan->options.multiplexing;
    struct opening how = {where, -1, timer->starts_at_exec, timer->starts_at_exec, where->pid >= 0};
    ARRAY_EACH (spec, &timer->plan->specs) {
        if (spec->event != options->pacing_event)
            continue;
        if (!ARRAY_RESERVE(&timer->counters, timer->counters.count + 1))
            return FAIL_MEMORY(error);
        struct counter_spec twin = *spec;
        twin.attr.sample_period = options->period;
        int fd = plan_open_spec(timer->plan, &twin, &how, &twin.status, &twin.reason);
        if (fd >= 0)
            TRY(listener_hear(timer->counters.items[timer->counters.count++] = fd, error));
    }
    return 0;
}

static void close_counters(void *context)
{
    struct slice_timer *timer = context;
    while (timer->counters.count)
        kernel_perf_close(timer->counters.items[--timer->counters.count]);
}

int slice_timer_open(struct slice_timer *timer, struct plan *plan, struct target *target,
                     tly_error *error)
{
    ARRAY_EACH (spec, &plan->specs)
        if (spec->event == plan->options.multiplexing.pacing_event && !packing_has_room(plan, spec))
            return 0;
    sigset_t signals = signals_only(LISTENER_SIGNAL), before;
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return FAIL_SYSTEM(error, errno, "cannot wait for overflows");
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    *timer =
        (struct slice_timer){plan, target->spec->kind == TARGET_COMMAND, .overflows = {fd, POLLIN},
                             .was_blocked = sigismember(&before, LISTENER_SIGNAL)};
    return target_attach(target, &(struct target_attacher){open_at_point, close_counters, timer},
                         error);
}

bool slice_timer_has_overflowed(struct slice_timer *timer)
{
    struct signalfd_siginfo signal;
    return timer->counters.count && read(timer->overflows.fd, &signal, sizeof signal) > 0;
}

void slice_timer_close(struct slice_timer *timer)
{
    if (!TAKE(timer->plan))
        return;
    close_counters(timer);
    array_free(&timer->counters);
    guard_close(&timer->overflows.fd);
    sigset_t signals = signals_only(LISTENER_SIGNAL);
    if (!timer->was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
