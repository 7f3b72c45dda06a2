/* Which call of a --function a thread is in. A call belongs to its stack: it is suspended when its
 * thread switches to another, and resumed by whichever thread switches back. */
#include "trigger/hits.h"

void frames_suspend(struct tracker *tracker, struct tracked_thread *thread)
{
    if (!ARRAY_PUSH(&thread->process->suspended, thread->frame))
        error_set(&tracker->failure, ENOMEM, "out of memory");
    thread->frame = (struct frame){0};
}

/* Takes from the list a call whose part of its stack holds the address. */
static struct frame take_suspended(struct tracked_process *process, uint64_t address)
{
    frame_list *frames = &process->suspended;
    ARRAY_EACH (frame, frames)
        if (!frame->goroutine && address >= frame->deepest && address <= frame->stack_after_return)
            return EXCHANGE(*frame, frames->items[--frames->count]);
    return (struct frame){0};
}

static void enter(const struct hit *hit)
{
    struct tracked_thread *thread = hit->thread;
    if (goroutine_enter(hit))
        return;
    /* A call that was suspended here has been abandoned, and its stack used again. */
    take_suspended(thread->process, hit->state.stack_after_return);
    thread->frame = (struct frame){hit->state.return_address, hit->state.stack_after_return};
}

static void switch_away(const struct hit *hit)
{
    hit->thread->frame.deepest = hit->state.stack_pointer;
    frames_suspend(hit->tracker, hit->thread);
    if (!EXCHANGE(hit->thread->process->switches_stacks, true))
        tracker_arm_all(hit->tracker, hit->thread->process);
}

/* longjmp and setcontext may stay inside the call, leave it for good, or switch stacks. */
static void jump_from_inside(const struct hit *hit, struct jump_target target)
{
    struct tracked_thread *thread = hit->thread;
    uint64_t origin = hit->state.stack_pointer;
    bool leaves_frame = stack_is_beneath_frame(thread, origin); /* not from an alternate stack */
    if (stack_is_beneath_frame(thread, target.stack) && (target.stack >= origin || !leaves_frame))
        return;
    if (stack_is_threads_own(thread, target.stack, hit->state.thread_pointer))
        thread->frame.landing = target.address;
    else if (leaves_frame)
        switch_away(hit);
    else
        thread->frame = (struct frame){0};
}

static void follow_jump(const struct hit *hit, enum jump_kind kind)
{
    struct tracked_thread *thread = hit->thread;
    struct jump_target target = call_state_jump_target(thread->tid, &hit->state, kind);
    if (kind == JUMP_LONG && !space_module_at(&thread->process->space, target.address)) {
        hit->tracker->may_overcount = true;
        return;
    }
    if (thread->frame.return_address && kind != JUMP_SWAP_CONTEXT)
        jump_from_inside(hit, target);
    else if (thread->frame.return_address &&
             hit->state.stack_pointer > thread->frame.stack_after_return)
        hit->tracker->has_lost_call = true;
    else if (thread->frame.return_address)
        switch_away(hit);
    if (thread->frame.return_address)
        return;
    struct frame resumed = take_suspended(thread->process, target.stack);
    resumed.landing = target.address;
    if (resumed.return_address &&
        call_state_may_return(thread->tid, resumed.return_address, resumed.stack_after_return))
        thread->frame = resumed;
}

/* A recursive call may return to the same address, but deeper in the stack. */
static void follow_return(const struct hit *hit)
{
    struct frame *frame = &hit->thread->frame;
    bool has_landed = hit->address == frame->landing;
    if (has_landed)
        frame->landing = 0;
    if ((!has_landed && hit->address != frame->return_address) ||
        hit->state.stack_pointer < frame->stack_after_return)
        return;
    hit->tracker->has_lost_call |=
        !has_landed && hit->state.stack_pointer != frame->stack_after_return;
    *frame = (struct frame){0};
}

void frames_follow(const struct hit *hit)
{
    struct frame *frame = &hit->thread->frame;
    goroutine_follow(hit);
    if (frame->goroutine)
        return;
    if (frame->return_address)
        follow_return(hit);
    else if (hit_has_reached(hit, LOCATION_FUNCTION))
        enter(hit);
    if (frame->return_address && hit_has_reached(hit, LOCATION_THROW))
        frame->landing = hit->state.arguments[1];
    if (hit_has_reached(hit, LOCATION_JUMP))
        follow_jump(hit, JUMP_LONG);
    if (hit_has_reached(hit, LOCATION_SET_CONTEXT))
        follow_jump(hit, JUMP_SET_CONTEXT);
    if (hit_has_reached(hit, LOCATION_SWAP_CONTEXT))
        follow_jump(hit, JUMP_SWAP_CONTEXT);
}
