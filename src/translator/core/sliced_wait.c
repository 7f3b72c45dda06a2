#include "translator/core/sliced_wait.h"

#include "base/array.h"
#include "translator/core/dispatch.h"
#include "translator/linux/scheduler/program_clock.h"
#include "translator/linux/scheduler/waits.h"
#include "translator/linux/signals.h"

enum {
    SLICE_NS = 100000000
};

static long wait_in_slices(struct thread *thread, struct poll_call *call, wait_visitor *visit)
{
    uint64_t slice = poll_call_keep_sets(call) ? SLICE_NS : NO_DEADLINE;
    for (bool is_first = true;; is_first = false) {
        uint64_t left = program_clock_until(call->deadline);
        long ready = dispatch_call(thread, call->number, poll_call_for(call, MIN(left, slice)));
        if (ready == CALL_NOT_BEGUN && !is_first && thread->has_signal)
            return waits_interrupted(thread, false);
        TRY(ready);
        visit(thread, call->number, call->arguments, &ready);
        if (ready || !program_clock_until(call->deadline))
            return ready;
        poll_call_write_sets(call);
        visit(thread, call->number, call->arguments, NULL);
    }
}

/* What the call's own mask blocks must stay blocked between the slices too. */
static long wait_with_mask(struct thread *thread, struct poll_call *call, wait_visitor *visit)
{
    long place = poll_call_mask(call->number, call->arguments);
    uint64_t mask, former, unused;
    if (!place || copy_checked(&mask, (void *)place, sizeof mask))
        return wait_in_slices(thread, call, visit);
    if (!signals_block_all(thread, &former))
        return CALL_NOT_BEGUN;
    signals_set_mask(former | (mask & ~OWN_SIGNALS));
    long ready = wait_in_slices(thread, call, visit);
    if (signals_block_all(thread, &unused))
        signals_set_mask(former);
    else
        thread->signal.mask = former;
    return ready;
}

long sliced_wait(struct thread *thread, long number, const long arguments[6], wait_visitor *visit)
{
    struct poll_call call;
    TRY(poll_call_read(&call, number, arguments));
    long ready = wait_with_mask(thread, &call, visit);
    poll_call_tell_time_left(&call);
    return ready;
}
