/* A thread has few hardware breakpoints: four on x86-64. They go first to the traps without which a
 * result would be wrong, then to counting calls, and last to noticing dlopen and dlclose. */
#include "trigger/tracker.h"

#include "event/refusal.h"

struct trap_plan {
    struct tracker *tracker;
    struct tracked_thread *thread;
    /* One more than can be armed, so that an excess is noticed. */
    struct breakpoint aims[TRAP_LIMIT + 1];
    struct location *owners[TRAP_LIMIT + 1];
    size_t count;
};

static void want(struct trap_plan *plan, struct breakpoint aim, struct location *owner)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->aims[i].address == aim.address && plan->aims[i].access == aim.access)
            return;
    if (aim.address && plan->count < LENGTH_OF(plan->aims)) {
        plan->aims[plan->count] = aim;
        plan->owners[plan->count++] = owner;
    }
}

static struct location *location_of(const struct trap_plan *plan,
                                    const struct resolved_location *resolved)
{
    return &plan->tracker->locations.items[resolved->location];
}

/* x86 watches writes or all accesses, so a read takes both, to tell it from a write. */
static void want_resolved(struct trap_plan *plan, const struct resolved_location *resolved,
                          struct location *location)
{
    struct breakpoint aim = {resolved->address, location->access, resolved->size};
    if (aim.access == HW_BREAKPOINT_X) {
        aim = breakpoint_on_code(resolved->address);
    } else if (aim.access == HW_BREAKPOINT_R && !BREAKPOINT_WATCHES_READS) {
        want(plan, (struct breakpoint){aim.address, HW_BREAKPOINT_W, aim.length}, location);
        aim.access = HW_BREAKPOINT_RW;
    }
    want(plan, aim, location);
}

static void want_role(struct trap_plan *plan, enum location_role role)
{
    ARRAY_EACH (resolved, &plan->thread->process->space.resolved_locations) {
        struct location *location = location_of(plan, resolved);
        if (location->role == role && location->status == TLY_COUNTED)
            want_resolved(plan, resolved, location);
    }
}

static void want_resolvers(struct trap_plan *plan)
{
    const struct tracked_thread *thread = plan->thread;
    ARRAY_EACH (resolved, &thread->process->space.resolved_locations) {
        bool is_running = thread->choosing.resolver == resolved->resolver;
        if (!resolved->address && location_of(plan, resolved)->status == TLY_COUNTED)
            want(plan,
                 breakpoint_on_code(is_running ? thread->choosing.return_address
                                               : resolved->resolver),
                 location_of(plan, resolved));
    }
}

static struct location *first_location(const struct trap_plan *plan, enum location_role role)
{
    struct location *location = plan->tracker->locations.items;
    while (location->role != role)
        location++;
    return location;
}

static void make_plan(struct trap_plan *plan)
{
    const struct frame *frame = &plan->thread->frame;
    if (frame->return_address)
        want(plan, breakpoint_on_code(frame->return_address),
             first_location(plan, LOCATION_FUNCTION));
    else
        want_role(plan, LOCATION_FUNCTION);
    want_role(plan, plan->tracker->is_started ? LOCATION_STOP : LOCATION_START);
    want_resolvers(plan);
    const struct tracked_process *process = plan->thread->process;
    if (process->goroutines_inside)
        want_role(plan, LOCATION_GO_RESUME);
    if (frame->goroutine) {
        want_role(plan, LOCATION_GO_SCHEDULE);
    } else if (frame->landing) {
        want(plan, breakpoint_on_code(frame->landing), first_location(plan, LOCATION_THROW));
    } else if (process->switches_stacks) {
        want_role(plan, LOCATION_SWAP_CONTEXT);
        want_role(plan, LOCATION_SET_CONTEXT);
        want_role(plan, LOCATION_JUMP);
        if (frame->return_address)
            want_role(plan, LOCATION_THROW);
    } else if (frame->return_address) {
        want_role(plan, LOCATION_THROW);
        want_role(plan, LOCATION_JUMP);
        want_role(plan, LOCATION_SWAP_CONTEXT);
        want_role(plan, LOCATION_SET_CONTEXT);
    }
    want_role(plan, LOCATION_LOADER);
}

static void refuse(const struct trap_plan *plan, struct location *location, struct breakpoint aim,
                   int code)
{
    const char *for_calls =
        "count fewer functions in one run, or run as root, which allows uprobes";
    const char *for_triggers =
        "each overload and copy takes one, so name fewer" IF_EXACT_ENGINE(" or use --exact", "");
    struct perf_event_attr attr = breakpoint_attr(aim);
    tly_error why;
    tly_status status = event_explain_refusal(&attr, plan->thread->tid, -1, code, &why);
    if (code == -ENOSPC)
        error_hint(&why, "%s", location->role == LOCATION_CALLS ? for_calls : for_triggers);
    else if (status == TLY_UNSUPPORTED && aim.access == HW_BREAKPOINT_X)
        why = (tly_error){.message = "this CPU or kernel has no hardware breakpoints on code",
                          .hint = "as root, calls: still counts the program's own functions"};
    location_refuse(location, status, &why);
}

/* With no breakpoint on the dynamic linker, a name that is not loaded yet is never found. */
static void go_blind(const struct trap_plan *plan, struct breakpoint loader, int code)
{
    const resolved_list *resolved_locations = &plan->thread->process->space.resolved_locations;
    ARRAY_EACH (location, &plan->tracker->locations) {
        bool is_resolved = false;
        ARRAY_EACH (resolved, resolved_locations) {
            is_resolved |= location_of(plan, resolved) == location;
            plan->tracker->may_be_stale |=
                location_of(plan, resolved) == location && resolved->module.is_late;
        }
        if (!is_resolved && location_is_users(location))
            refuse(plan, location, loader, code);
    }
}

static void arm_traps(struct trap_plan *plan)
{
    struct tracked_thread *thread = plan->thread;
    int code;
    size_t armed = traps_aim(&thread->traps, thread->tid, plan->aims, plan->count, &code);
    for (size_t i = armed; i < plan->count && code != -ESRCH; i++) {
        if (plan->owners[i]->role == LOCATION_LOADER)
            go_blind(plan, plan->aims[i], code);
        else if (location_is_users(plan->owners[i]))
            refuse(plan, plan->owners[i], plan->aims[i], code);
        else if (plan->owners[i]->role >= LOCATION_GO_SCHEDULE || !thread->frame.return_address)
            plan->tracker->has_lost_call = true;
        else
            plan->tracker->may_overcount = true;
    }
}

static bool is_counted_by(const struct resolved_location *resolved,
                          const struct call_counter *counter)
{
    return resolved->location == counter->location && resolved->address == counter->address;
}

static void close_stale_counters(const struct trap_plan *plan)
{
    struct tracked_thread *thread = plan->thread;
    for (size_t i = thread->counters.count; i--;) {
        struct call_counter *counter = &thread->counters.items[i];
        bool is_current = false;
        ARRAY_EACH (resolved, &thread->process->space.resolved_locations)
            is_current |= is_counted_by(resolved, counter);
        if (!is_current || plan->tracker->locations.items[counter->location].status != TLY_COUNTED)
            calls_close(plan->tracker, thread, counter);
    }
}

static int open_counter(const struct trap_plan *plan, const struct resolved_location *resolved)
{
    struct tracked_thread *thread = plan->thread;
    int code = calls_open_breakpoint(plan->tracker, thread, resolved);
    if (code == -ENOSPC && traps_release(&thread->traps, 0))
        code = calls_open_breakpoint(plan->tracker, thread, resolved);
    if (!code || code == -ESRCH || !calls_open_uprobe(plan->tracker, thread, resolved))
        return 0;
    size_t last = plan->count - 1;
    if (code != -ENOSPC || !plan->count || plan->owners[last]->role != LOCATION_LOADER ||
        !traps_release(&thread->traps, plan->aims[last].address))
        return code;
    go_blind(plan, plan->aims[last], code);
    return calls_open_breakpoint(plan->tracker, thread, resolved);
}

static void open_counters(const struct trap_plan *plan)
{
    ARRAY_EACH (resolved, &plan->thread->process->space.resolved_locations) {
        struct location *location = location_of(plan, resolved);
        bool is_needed = location->role == LOCATION_CALLS && location->status == TLY_COUNTED &&
                         resolved->address;
        ARRAY_EACH (counter, &plan->thread->counters)
            is_needed &= !is_counted_by(resolved, counter);
        int code = is_needed ? open_counter(plan, resolved) : 0;
        if (code < 0 && code != -ESRCH)
            refuse(plan, location, breakpoint_on_code(resolved->address), code);
    }
}

void thread_arm(struct tracker *tracker, struct tracked_thread *thread)
{
    if (!thread->process->is_selected)
        return;
    struct trap_plan plan = {tracker, thread};
    make_plan(&plan);
    close_stale_counters(&plan);
    arm_traps(&plan);
    open_counters(&plan);
}
