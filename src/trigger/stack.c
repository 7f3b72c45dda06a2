/* Whether a thread is still on the stack of its --function.
 *
 * A switch of stacks that is written by hand passes no place that we know. So a clock stops the
 * thread now and then while it is counted, and a count that has gone astray gets no value. */
#include "trigger/tracker.h"

#include "event/attribute.h"
#include "os/arch/call_state.h"
#include "os/clock.h"
#include "os/process/signals.h"

#include <string.h>

/* The period grows with the time that was counted, so that the stops stay a small part of it. */
#define FIRST_PERIOD_NS (100 * NS_PER_US)
#define LAST_PERIOD_NS (20 * NS_PER_MS)
#define TIME_PER_PERIOD 4
/* pthread_exit leaves the function unseen, but its thread has little left to do. */
#define LONGEST_EXIT_NS NS_PER_MS

enum {
    SIGNAL_STACK_SEARCH_PAGES = 64
};

static int visit_mapping(const struct memory_mapping *mapping, void *context)
{
    struct tracked_thread *thread = context;
    uint64_t inside = thread->frame.stack_after_return - 1;
    if (inside < mapping->start || inside >= mapping->end)
        return 0;
    thread->stack =
        (struct stack_mapping){mapping->start, mapping->end, !strcmp(mapping->path, "[stack]")};
    return 1;
}

static bool holds(const struct stack_mapping *stack, uint64_t address)
{
    return address >= stack->start && address < stack->end;
}

static bool shares_mapping_with_frame(struct tracked_thread *thread, uint64_t address)
{
    if (!holds(&thread->stack, address) ||
        !holds(&thread->stack, thread->frame.stack_after_return - 1))
        memory_list_mappings(thread->tid, visit_mapping, thread);
    return holds(&thread->stack, address);
}

bool stack_is_beneath_frame(struct tracked_thread *thread, uint64_t address)
{
    return address < thread->frame.stack_after_return && shares_mapping_with_frame(thread, address);
}

/* A new thread's own data is at the top of its stack. */
bool stack_is_threads_own(struct tracked_thread *thread, uint64_t address, uint64_t thread_pointer)
{
    return shares_mapping_with_frame(thread, address) &&
           (thread->stack.is_first ||
            (thread->tid != thread->process->pid && holds(&thread->stack, thread_pointer)));
}

/* The kernel puts a description of an alternate stack near its top, in the handler's context. */
static bool is_on_signal_stack(pid_t tid, uint64_t stack_pointer)
{
    uint64_t words[512 + 2] = {0}, page = stack_pointer & -4096ULL;
    for (int i = 0; i < SIGNAL_STACK_SEARCH_PAGES; i++, page += 4096) {
        if (memory_read(tid, page, words, sizeof words) < 4096)
            return false;
        for (size_t at = 1; at + 2 < LENGTH_OF(words); at++) {
            uint64_t link = words[at - 1], bottom = words[at], top = bottom + words[at + 2];
            uint64_t here = page + at * sizeof *words;
            unsigned flags = (unsigned)words[at + 1] << 1; /* without SS_AUTODISARM */
            if (!link && flags <= SS_ONSTACK << 1 && bottom && bottom <= stack_pointer &&
                stack_pointer < here && here < top && top - here < 32768)
                return true;
        }
    }
    return false;
}

static uint64_t read_clock(const struct stack_check *check)
{
    uint64_t counted_ns = 0;
    kernel_perf_read(check->fd, &counted_ns, sizeof counted_ns);
    return counted_ns;
}

static int open_clock(pid_t tid)
{
    struct perf_event_attr clock = attribute_of_dummy();
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.sample_period = FIRST_PERIOD_NS;
    int fd = kernel_perf_open(&clock, tid, -1, -1, 0);
    if (fd >= 0)
        signals_send_from(fd, SIGSTOP, tid);
    return fd;
}

void stack_check_switch(struct tracker *tracker, struct tracked_thread *thread)
{
    struct stack_check *check = &thread->stack_check;
    bool is_on = thread->is_open && thread->frame.return_address && !thread->frame.goroutine;
    tracker->has_lost_call |= check->strayed_ns > 0;
    tracker->may_miss_switch |= is_on;
    if (is_on && check->fd < 0)
        check->fd = open_clock(thread->tid);
    if (check->fd >= 0)
        kernel_perf_ioctl(check->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void stack_check_take(struct tracker *tracker, struct tracked_thread *thread)
{
    struct stack_check *check = &thread->stack_check;
    const struct frame *frame = &thread->frame;
    struct call_state state;
    if (!frame->return_address || frame->goroutine || frame->landing ||
        !call_state_read(thread->tid, &state))
        return;
    uint64_t counted_ns = read_clock(check);
    uint64_t period_ns = MIN(MAX(counted_ns / TIME_PER_PERIOD, FIRST_PERIOD_NS), LAST_PERIOD_NS);
    kernel_perf_ioctl(check->fd, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period_ns);
    tracker->has_stops = true;
    /* A function's last instruction, and all of a leaf's on arm64, have no frame beneath them. */
    bool is_at_edge = state.stack_pointer == frame->stack_after_return;
    if (is_at_edge ||
        (stack_is_beneath_frame(thread, state.stack_pointer) &&
         call_state_may_return(thread->tid, frame->return_address, frame->stack_after_return)) ||
        is_on_signal_stack(thread->tid, state.stack_pointer))
        return;
    tracker->has_lost_call |= EXCHANGE(check->strayed_ns, counted_ns) > 0;
}

void stack_check_close(struct tracker *tracker, struct tracked_thread *thread)
{
    struct stack_check *check = &thread->stack_check;
    if (check->fd < 0)
        return;
    tracker->has_lost_call |=
        check->strayed_ns && read_clock(check) > check->strayed_ns + LONGEST_EXIT_NS;
    kernel_perf_close(check->fd);
    *check = (struct stack_check){.fd = -1};
}
