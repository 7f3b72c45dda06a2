#include "record/waits/thread_stack.h"

#include "base/scope.h"
#include "os/arch/machine.h"
#include "os/proc/memory.h"
#include "os/proc/sysfs.h"
#include "sample/sampler.h"

enum {
    WORD = sizeof(uint64_t),
    FIRST_STACK_SIZE = 4 << 10, /* most waiting threads have less */
    LARGEST_STACK_SIZE = 1 << 20,
    STACK_GROWTH = 4
};

const struct thread_stack no_stack = {""};

struct thread_stack *thread_stack_make(const struct thread_stack *first, const uint64_t *chain,
                                       size_t length, const char *reason)
{
    size_t before = first ? first->length : 0, reason_size = strlen(reason) + 1;
    struct thread_stack *stack = malloc(sizeof *stack + (before + length) * WORD + reason_size);
    if (!stack)
        return NULL;
    stack->length = before + length;
    if (before)
        memcpy(stack->chain, first->chain, before * WORD);
    if (length)
        memcpy(stack->chain + before, chain, length * WORD);
    stack->reason = memcpy(stack->chain + stack->length, reason, reason_size);
    return stack;
}

/* On POWER each frame starts with its caller's, which holds the return address in its third word.
 * This is the chain that the kernel would give, but for the link register. */
static size_t follow_back_chain(const struct blocked_thread *thread, struct cursor stack,
                                uint64_t chain[static PERF_MAX_STACK_DEPTH], bool *is_whole)
{
    size_t length = 0;
    chain[length++] = PERF_CONTEXT_USER;
    chain[length++] = thread->program_counter;
    uint64_t frame[3], at = 0;
    while (length < PERF_MAX_STACK_DEPTH && cursor_left(&stack) >= sizeof frame &&
           at <= cursor_left(&stack) - sizeof frame) {
        memcpy(frame, stack.at + at, sizeof frame);
        if (at && frame[2])
            chain[length++] = frame[2];
        if (frame[0] <= thread->stack_pointer + at) {
            *is_whole = !frame[0];
            break;
        }
        at = frame[0] - thread->stack_pointer;
    }
    return length;
}

/* Returns the length of the chain, which it leaves in `stacks`. */
static size_t make_chain(struct stacks *stacks, struct sample sample,
                         const struct blocked_thread *thread)
{
    uint64_t words[PERF_MAX_STACK_DEPTH] = {thread->stack_pointer, thread->program_counter};
    bool can_unwind = unwind_register_mask(THIS_ELF_MACHINE), is_whole = can_unwind;
    if (can_unwind) {
        sample.user_registers = (struct sample_registers){
            blocked_thread_is_32_bit(thread) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
            unwind_least_register_mask(THIS_ELF_MACHINE), cursor_over(words, 2 * WORD)};
    } else {
        size_t length = follow_back_chain(thread, sample.stack, words, &is_whole);
        sample.callchain = cursor_over(words, length * WORD);
    }
    /* The method and the statistics are those of the CPU's samples. */
    enum call_graph method =
        EXCHANGE(stacks->call_graph, can_unwind ? CALL_GRAPH_UNWIND : CALL_GRAPH_FRAME_POINTERS);
    uint64_t whole = stacks->whole, cut = stacks->cut;
    size_t length = stacks_make_chain(stacks, &sample, false);
    stacks->call_graph = method;
    stacks->whole = whole;
    stacks->cut = cut;
    if (!is_whole)
        stacks->chain[length++] = PERFDATA_CUT_STACK;
    return length;
}

static ssize_t read_stack(struct thread_stack_reader *reader, const struct sample_id *origin,
                          const struct blocked_thread *thread)
{
    for (size_t size = FIRST_STACK_SIZE;; size *= STACK_GROWTH) {
        if (!ARRAY_RESERVE(&reader->stack, size))
            return -ENOMEM;
        ssize_t copied =
            memory_read((pid_t)origin->tid, thread->stack_pointer, reader->stack.items, size);
        struct sample sample = {*origin, thread->program_counter,
                                .stack = cursor_over(reader->stack.items, MAX(copied, 0))};
        size_t length = make_chain(reader->stacks, sample, thread);
        if (reader->stacks->chain[length - 1] != PERFDATA_CUT_STACK || copied < (ssize_t)size ||
            size == LARGEST_STACK_SIZE)
            return (ssize_t)length;
    }
}

int thread_stack_read(struct thread_stack_reader *reader, const struct sample_id *origin,
                      const struct blocked_thread *thread, struct thread_stack **stack)
{
    const struct stacks *stacks = reader->stacks;
    ssize_t length = thread->program_counter ? read_stack(reader, origin, thread) : 0;
    TRY(length);
    const struct reason_request request = {(pid_t)origin->pid,
                                           (pid_t)origin->tid,
                                           thread,
                                           spaces_of(stacks->spaces, (int32_t)origin->pid),
                                           stacks->chain + 1,
                                           MAX(length - 1, 0)};
    char reason[REASON_SIZE] = "stopped";
    if (!thread->is_stopped)
        reason_describe(&reader->reasons, &request, reason);
    *stack = thread_stack_make(NULL, stacks->chain, length, reason);
    return *stack ? 0 : -ENOMEM;
}

void thread_stack_reader_free(struct thread_stack_reader *reader)
{
    reasons_free(&reader->reasons);
    array_free(&reader->stack);
}

void thread_stack_describe_event(struct perf_event_attr *attr)
{
    attr->sample_type =
        SAMPLER_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
    attr->sample_period = 1;
}

int thread_stack_write(struct output *output, const struct thread_stack *stack,
                       const struct sample_id *origin, uint64_t ns, struct perfdata_wait wait)
{
    struct perf_event_attr attr = {0};
    thread_stack_describe_event(&attr);
    uint8_t raw[sizeof wait + REASON_SIZE + WORD] = {0};
    size_t size = sizeof wait + strlen(stack->reason) + 1;
    memcpy(mempcpy(raw, &wait, sizeof wait), stack->reason, size - sizeof wait);
    /* With its own 32-bit size, the raw part fills whole words. */
    size = roundup(size + sizeof(uint32_t), WORD) - sizeof(uint32_t);
    const struct sample sample = {*origin, stack->length > 1 ? stack->chain[1] : 0, .period = ns,
                                  .callchain = cursor_over(stack->chain, stack->length * WORD),
                                  .raw = cursor_over(raw, size)};
    bool is_in_kernel = stack->length && stack->chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
    return output_sample(output, output->tracking_event, &attr,
                         is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, &sample);
}
