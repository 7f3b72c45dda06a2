/* What a stop at a trap means. */
#include "trigger/hits.h"

#include <sys/ptrace.h>

bool hit_has_reached(const struct hit *hit, enum location_role role)
{
    bool is_here = false;
    ARRAY_EACH (resolved, &hit->thread->process->space.resolved_locations) {
        struct location *location = &hit->tracker->locations.items[resolved->location];
        if (location->role == role && resolved->address == hit->address &&
            location->access & hit->access)
            is_here = location->was_reached = true;
    }
    return is_here;
}

/* A thread whose breakpoint has moved on from a resolver could bind the function, and others would
 * call it before theirs have. These stop, and the follower lets them go once we return. */
static void hold_siblings(const struct hit *hit)
{
    MAP_EACH (entry, &hit->tracker->threads) {
        const struct tracked_thread *other = THREAD_OF(entry);
        if (other != hit->thread && other->process == hit->thread->process)
            ptrace(PTRACE_INTERRUPT, other->tid, NULL, NULL);
    }
}

static void follow_resolvers(const struct hit *hit)
{
    struct tracked_thread *thread = hit->thread;
    uint64_t finished = hit->address == thread->choosing.return_address
                            ? EXCHANGE(thread->choosing.resolver, 0)
                            : 0;
    bool has_chosen = false;
    ARRAY_EACH (resolved, &thread->process->space.resolved_locations) {
        if (finished && resolved->resolver == finished) {
            has_chosen |= !resolved->address;
            resolved->address = hit->state.result;
        } else if (!resolved->address && resolved->resolver == hit->address) {
            thread->choosing.resolver = resolved->resolver;
            thread->choosing.return_address = hit->state.return_address;
        }
    }
    if (!has_chosen)
        return;
    hold_siblings(hit);
    tracker_arm_all(hit->tracker, thread->process);
}

static void apply_start_stop(const struct hit *hit)
{
    struct tracker *tracker = hit->tracker;
    if (!hit_has_reached(hit, tracker->is_started ? LOCATION_STOP : LOCATION_START))
        return;
    tracker->is_started = !tracker->is_started;
    tracker_arm_all(tracker, NULL);
    tracker_update_toggles(tracker);
}

static void take_hit(const struct hit *hit)
{
    bool was_open = hit->thread->is_open;
    hit->tracker->has_stops |= was_open;
    follow_resolvers(hit);
    frames_follow(hit);
    if (hit_has_reached(hit, LOCATION_LOADER))
        tracker_scan(hit->tracker, hit->thread);
    apply_start_stop(hit);
    thread_arm(hit->tracker, hit->thread);
    tracker_update_toggle(hit->tracker, hit->thread);
    /* A counter at the trap's own address saw this call before the toggle moved. */
    calls_add_at(hit->thread, hit->address, hit->thread->is_open - was_open);
}

/* A write may have read too, as an increment does, and only its instruction tells. */
static unsigned access_of_write(const struct hit *hit)
{
    struct tracker *tracker = hit->tracker;
    tly_error why;
    int is_update =
        updates_look_before(&tracker->zydis, hit->thread->tid, hit->state.program_counter, &why);
    ARRAY_EACH (location, &tracker->locations)
        if (is_update < 0 && location->access == HW_BREAKPOINT_R)
            location_refuse(location, TLY_UNSUPPORTED, &why);
    return is_update > 0 ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W;
}

/* Gathers the traps at the hit's address, and clears them. */
static unsigned access_of(const struct hit *hit, struct breakpoint *traps, size_t count)
{
    unsigned access = 0;
    bool has_any = false, has_write = false;
    for (struct breakpoint *trap = traps; trap < traps + count; trap++) {
        if (trap->address != hit->address)
            continue;
        has_any |= trap->access == HW_BREAKPOINT_RW;
        has_write |= trap->access == HW_BREAKPOINT_W;
        access |= EXCHANGE(trap->access, 0);
    }
    if (access != HW_BREAKPOINT_X &&
        space_is_loader_at(&hit->thread->process->space, hit->state.program_counter))
        return 0;
    if (!has_any || BREAKPOINT_WATCHES_READS)
        return access;
    return has_write ? access_of_write(hit) : HW_BREAKPOINT_R;
}

void thread_take_hits(struct tracker *tracker, struct tracked_thread *thread)
{
    struct breakpoint traps[TRAP_LIMIT];
    size_t count = traps_take_hits(&thread->traps, traps);
    struct hit hit = {tracker, thread};
    if (!count || !call_state_read(thread->tid, &hit.state))
        return;
    for (size_t i = 0; i < count; i++) {
        hit.address = traps[i].address;
        hit.access = access_of(&hit, traps, count);
        if (hit.access)
            take_hit(&hit);
    }
}
