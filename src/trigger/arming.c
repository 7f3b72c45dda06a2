/* A thread has few breakpoints: four on x86-64. They go first to the traps without which a result
 * would be wrong, then to counters of calls, and last to hearing of libraries. */
#include "trigger/tracker.h"

#include "event/refusal.h"
#include "os/process/limits.h"

struct plan {
    struct tracker *tracker;
    struct tracked_thread *thread;
    /* One more than can be armed, so that an excess is noticed. */
    struct breakpoint aims[TRAP_LIMIT + 1];
    struct watch *owners[TRAP_LIMIT + 1];
    size_t count;
};

static void want(struct plan *plan, struct breakpoint aim, struct watch *owner)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->aims[i].address == aim.address && plan->aims[i].access == aim.access)
            return;
    if (aim.address && plan->count < LENGTH_OF(plan->aims)) {
        plan->aims[plan->count] = aim;
        plan->owners[plan->count++] = owner;
    }
}

static struct watch *watch_of(const struct plan *plan, const struct place *place)
{
    return &plan->tracker->watches.items[place->watch];
}

/* x86 watches writes or all accesses, so a read takes both, to tell it from a write. */
static void want_place(struct plan *plan, const struct place *place, struct watch *watch)
{
    struct breakpoint aim = {place->address, watch->access, place->size};
    if (aim.access == HW_BREAKPOINT_X) {
        aim = breakpoint_on_code(place->address);
    } else if (aim.access == HW_BREAKPOINT_R && !BREAKPOINT_WATCHES_READS) {
        want(plan, (struct breakpoint){aim.address, HW_BREAKPOINT_W, aim.length}, watch);
        aim.access = HW_BREAKPOINT_RW;
    }
    want(plan, aim, watch);
}

static void want_role(struct plan *plan, enum watch_role role)
{
    ARRAY_EACH (place, &plan->thread->process->space.places) {
        struct watch *watch = watch_of(plan, place);
        if (watch->role == role && watch->status == TLY_COUNTED)
            want_place(plan, place, watch);
    }
}

static void want_resolvers(struct plan *plan)
{
    const struct tracked_thread *thread = plan->thread;
    ARRAY_EACH (place, &thread->process->space.places) {
        bool is_running = thread->choosing.resolver == place->resolver;
        if (!place->address && watch_of(plan, place)->status == TLY_COUNTED)
            want(plan,
                 breakpoint_on_code(is_running ? thread->choosing.return_address : place->resolver),
                 watch_of(plan, place));
    }
}

static struct watch *first_watch(const struct plan *plan, enum watch_role role)
{
    struct watch *watch = plan->tracker->watches.items;
    while (watch->role != role)
        watch++;
    return watch;
}

static void make_plan(struct plan *plan)
{
    const struct frame *frame = &plan->thread->frame;
    if (frame->return_address)
        want(plan, breakpoint_on_code(frame->return_address), first_watch(plan, WATCH_FUNCTION));
    else
        want_role(plan, WATCH_FUNCTION);
    want_role(plan, plan->tracker->is_started ? WATCH_STOP : WATCH_START);
    want_resolvers(plan);
    const struct tracked_process *process = plan->thread->process;
    if (process->goroutines_inside)
        want_role(plan, WATCH_GO_RESUME);
    if (frame->goroutine) {
        want_role(plan, WATCH_GO_SCHEDULE);
    } else if (frame->landing) {
        want(plan, breakpoint_on_code(frame->landing), first_watch(plan, WATCH_THROW));
    } else if (process->switches_stacks) {
        want_role(plan, WATCH_SWAP_CONTEXT);
        want_role(plan, WATCH_SET_CONTEXT);
        want_role(plan, WATCH_JUMP);
        if (frame->return_address)
            want_role(plan, WATCH_THROW);
    } else if (frame->return_address) {
        want_role(plan, WATCH_THROW);
        want_role(plan, WATCH_JUMP);
        want_role(plan, WATCH_SWAP_CONTEXT);
        want_role(plan, WATCH_SET_CONTEXT);
    }
    want_role(plan, WATCH_LOADER);
}

static void refuse(const struct plan *plan, struct watch *watch, struct breakpoint aim, int code)
{
    struct perf_event_attr attr = breakpoint_attr(aim);
    tly_error why;
    tly_status status = event_explain_refusal(&attr, plan->thread->tid, -1, code, &why);
    if (code == -ENOSPC)
        error_hint(&why, "%s",
                   watch->role == WATCH_CALLS
                       ? "count fewer functions in one run, or run as root, which allows uprobes"
                       : "name fewer places, or use --exact; each overload and copy takes one");
    else if (status == TLY_UNSUPPORTED && aim.access == HW_BREAKPOINT_X)
        why = (tly_error){.message = "this CPU or kernel has no hardware breakpoints on code",
                          .hint = "as root, calls: still counts the program's own functions"};
    watch_refuse(watch, status, &why);
}

/* Without word from the loader, a name that is not there yet would never be found. */
static void go_blind(const struct plan *plan, struct breakpoint loader, int code)
{
    const place_list *places = &plan->thread->process->space.places;
    ARRAY_EACH (watch, &plan->tracker->watches) {
        bool is_placed = false;
        ARRAY_EACH (place, places) {
            is_placed |= watch_of(plan, place) == watch;
            plan->tracker->may_be_stale |= watch_of(plan, place) == watch && place->module.is_late;
        }
        if (!is_placed && watch_is_users(watch))
            refuse(plan, watch, loader, code);
    }
}

static void arm_traps(struct plan *plan)
{
    struct tracked_thread *thread = plan->thread;
    int code;
    size_t armed = traps_aim(&thread->traps, thread->tid, plan->aims, plan->count, &code);
    if (code == -EMFILE && limits_raise_files())
        armed = traps_aim(&thread->traps, thread->tid, plan->aims, plan->count, &code);
    for (size_t i = armed; i < plan->count && code != -ESRCH; i++) {
        if (plan->owners[i]->role == WATCH_LOADER)
            go_blind(plan, plan->aims[i], code);
        else if (watch_is_users(plan->owners[i]))
            refuse(plan, plan->owners[i], plan->aims[i], code);
        else if (plan->owners[i]->role >= WATCH_GO_SCHEDULE || !thread->frame.return_address)
            plan->tracker->has_lost_call = true;
        else
            plan->tracker->may_overcount = true;
    }
}

static bool is_counted_by(const struct place *place, const struct call_counter *counter)
{
    return place->watch == counter->watch && place->address == counter->address;
}

static void close_stale_counters(const struct plan *plan)
{
    struct tracked_thread *thread = plan->thread;
    for (size_t i = thread->counters.count; i--;) {
        struct call_counter *counter = &thread->counters.items[i];
        bool is_current = false;
        ARRAY_EACH (place, &thread->process->space.places)
            is_current |= is_counted_by(place, counter);
        if (!is_current || plan->tracker->watches.items[counter->watch].status != TLY_COUNTED)
            calls_close(plan->tracker, thread, counter);
    }
}

static int open_counter(const struct plan *plan, const struct place *place)
{
    struct tracked_thread *thread = plan->thread;
    int code = calls_open_breakpoint(plan->tracker, thread, place);
    if ((code == -EMFILE && limits_raise_files()) ||
        (code == -ENOSPC && traps_release(&thread->traps, 0)))
        code = calls_open_breakpoint(plan->tracker, thread, place);
    if (!code || code == -ESRCH || !calls_open_uprobe(plan->tracker, thread, place))
        return 0;
    size_t last = plan->count - 1;
    if (code != -ENOSPC || !plan->count || plan->owners[last]->role != WATCH_LOADER ||
        !traps_release(&thread->traps, plan->aims[last].address))
        return code;
    go_blind(plan, plan->aims[last], code);
    return calls_open_breakpoint(plan->tracker, thread, place);
}

static void open_counters(const struct plan *plan)
{
    ARRAY_EACH (place, &plan->thread->process->space.places) {
        struct watch *watch = watch_of(plan, place);
        bool is_needed =
            watch->role == WATCH_CALLS && watch->status == TLY_COUNTED && place->address;
        ARRAY_EACH (counter, &plan->thread->counters)
            is_needed &= !is_counted_by(place, counter);
        int code = is_needed ? open_counter(plan, place) : 0;
        if (code < 0 && code != -ESRCH)
            refuse(plan, watch, breakpoint_on_code(place->address), code);
    }
}

void thread_arm(struct tracker *tracker, struct tracked_thread *thread)
{
    if (!thread->process->is_selected)
        return;
    struct plan plan = {tracker, thread};
    make_plan(&plan);
    close_stale_counters(&plan);
    arm_traps(&plan);
    open_counters(&plan);
}
