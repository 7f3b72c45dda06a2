/* A call in a goroutine. Go moves stacks, so a call is known by its depth beneath the stack's top.
 * A goroutine that yields leaves its thread in runtime.schedule, and any thread takes it up again
 * through runtime.gogo, as also happens after its stack has grown or a panic is recovered. */
#include "trigger/hits.h"

/* These fields begin the runtime's g and gobuf, where assembly code and cgo rely on them. */
enum {
    G_STACK_BOTTOM = 0,
    G_STACK_TOP = 8,
    GOBUF_STACK_POINTER = 0,
    GOBUF_G = 16,
    FIRST_ARGUMENT_ON_STACK = 8,
};

static uint64_t word_at(const struct hit *hit, uint64_t address)
{
    uint64_t word = 0;
    memory_read_word(hit->thread->tid, address, &word);
    return word;
}

static uint64_t depth_of(const struct hit *hit, uint64_t goroutine, uint64_t stack_pointer)
{
    return word_at(hit, goroutine + G_STACK_TOP) - stack_pointer;
}

bool goroutine_enter(const struct hit *hit)
{
    const struct call_state *state = &hit->state;
    struct tracked_process *process = hit->thread->process;
    const struct module *module = space_module_at(&process->space, hit->address);
    if (!module || !module->file->has_go_scheduler ||
        state->stack_pointer < word_at(hit, state->goroutine + G_STACK_BOTTOM) ||
        state->stack_pointer >= word_at(hit, state->goroutine + G_STACK_TOP))
        return false;
    hit->thread->frame =
        (struct frame){.return_address = state->return_address,
                       .goroutine = state->goroutine,
                       .depth = depth_of(hit, state->goroutine, state->stack_after_return)};
    if (!process->goroutines_inside++)
        tracker_arm_all(hit->tracker, process);
    return true;
}

/* Another thread may take a goroutine before its last one has got to the scheduler. */
static struct frame take_frame(const struct hit *hit, uint64_t goroutine)
{
    struct tracked_process *process = hit->thread->process;
    frame_list *frames = &process->suspended;
    ARRAY_EACH (frame, frames)
        if (frame->goroutine == goroutine)
            return EXCHANGE(*frame, frames->items[--frames->count]);
    MAP_EACH (entry, &hit->tracker->threads) {
        struct tracked_thread *other = THREAD_OF(entry);
        if (other->process == process && other->frame.goroutine == goroutine) {
            struct frame frame = EXCHANGE(other->frame, (struct frame){0});
            tracker_update_toggle(hit->tracker, other);
            return frame;
        }
    }
    return (struct frame){0};
}

static void leave_unless_deeper(const struct hit *hit, uint64_t stack_pointer)
{
    struct frame *frame = &hit->thread->frame;
    if (!frame->goroutine || depth_of(hit, frame->goroutine, stack_pointer) > frame->depth)
        return;
    *frame = (struct frame){0};
    hit->thread->process->goroutines_inside--;
}

static void follow_gogo(const struct hit *hit)
{
    struct frame *frame = &hit->thread->frame;
    uint64_t buffer = word_at(hit, hit->state.stack_pointer + FIRST_ARGUMENT_ON_STACK);
    uint64_t goroutine = word_at(hit, buffer + GOBUF_G);
    if (frame->goroutine && frame->goroutine != goroutine)
        frames_suspend(hit->tracker, hit->thread);
    if (goroutine && !frame->return_address)
        *frame = take_frame(hit, goroutine);
    leave_unless_deeper(hit, word_at(hit, buffer + GOBUF_STACK_POINTER));
}

void goroutine_follow(const struct hit *hit)
{
    const struct frame *frame = &hit->thread->frame;
    if (hit_has_reached(hit, LOCATION_GO_RESUME))
        follow_gogo(hit);
    else if (frame->goroutine && hit_has_reached(hit, LOCATION_GO_SCHEDULE))
        frames_suspend(hit->tracker, hit->thread);
    else if (hit->address == frame->return_address)
        leave_unless_deeper(hit, hit->state.stack_pointer);
}
