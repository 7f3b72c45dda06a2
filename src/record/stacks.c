#include "record/stacks.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/arch/machine.h"
#include "os/proc/sysfs.h"

#include <fcntl.h>

void stacks_init(struct stacks *stacks, enum call_graph call_graph, struct processes *processes)
{
    int64_t depth = 16;
    if (call_graph == CALL_GRAPH_BRANCH_RECORDS &&
        sysfs_read_number(&depth, PMU_FOLDER "/cpu/caps/branches") < 0)
        sysfs_read_number(&depth, PMU_FOLDER "/cpu_core/caps/branches");
    stacks->call_graph = call_graph;
    stacks->spaces = &processes->spaces;
    stacks->python.processes = processes;
    stacks->unwinder = (struct unwinder){THIS_ELF_MACHINE, stacks->stack_pointers};
    stacks->branch_depth = depth;
}

static const struct mapping *locate(void *space, uint64_t address)
{
    return space_find(space, address);
}

/* The kernel's copy stops at a page that was never touched. Reading it maps the zero page. */
static bool touch_stack(pid_t tid, uint64_t from, uint64_t until)
{
    char byte;
    AUTO_CLOSE int fd = open(FORMATTED("/proc/%d/mem", tid), O_RDONLY | O_CLOEXEC);
    uint64_t address = from;
    while (fd >= 0 && address < until && pread(fd, &byte, 1, (off_t)address) == 1)
        address += getpagesize();
    return address > from;
}

/* Each of these adds the user's frames at `length`, and says whether they are all there. */

static bool add_unwound(struct stacks *stacks, const struct sample *sample, bool is_in_kernel,
                        size_t *length)
{
    struct space *space = spaces_of(stacks->spaces, (int32_t)sample->origin.pid);
    uint64_t *frames = stacks->chain + *length + 1;
    size_t capacity = MOST_FRAMES - *length - 2;
    struct unwind_result result =
        unwind_sample(&stacks->unwinder, sample, locate, space, frames, capacity);
    size_t copied = cursor_left(&sample->stack);
    /* Inside exec and exit, the registers are those of a program that is no longer there. */
    bool has_no_program = is_in_kernel && result.count == 1 && !space_find(space, frames[0]);
    if (!result.count || has_no_program)
        return is_in_kernel;
    if (result.end == UNWIND_OUT_OF_STACK && copied < sample->stack_room)
        stacks->has_touched |= touch_stack((pid_t)sample->origin.tid, result.stack_pointer + copied,
                                           result.stack_pointer + sample->stack_room);
    stacks->chain[*length] = PERF_CONTEXT_USER;
    struct joined_stack stack = {frames, capacity, result.count, result.end != UNWIND_WHOLE};
    python_frames_add(&stacks->python, sample, stacks->stack_pointers, &stack);
    *length += 1 + stack.count;
    return !stack.is_cut;
}

static bool add_branch_records(struct stacks *stacks, const struct sample *sample,
                               bool is_in_kernel, size_t *length)
{
    struct cursor calls = sample->branches;
    size_t count = cursor_left(&calls) / sizeof(struct perf_branch_entry);
    if (is_in_kernel && !count)
        return true;
    stacks->chain[(*length)++] = PERF_CONTEXT_USER;
    for (size_t i = 0; i == 0 || (i < count && *length < MOST_FRAMES - 2); i++) {
        uint64_t from = cursor_u64(&calls), to = cursor_u64(&calls);
        cursor_u64(&calls);
        if (i == 0)
            stacks->chain[(*length)++] = is_in_kernel ? to : sample->ip;
        if (count)
            stacks->chain[(*length)++] = from + 1; /* as a return address, it is read at one less */
    }
    return count < stacks->branch_depth;
}

size_t stacks_make_chain(struct stacks *stacks, const struct sample *sample, bool is_in_kernel)
{
    size_t length = MIN(cursor_left(&sample->callchain) / sizeof(uint64_t), MOST_FRAMES / 2);
    if (length)
        memcpy(stacks->chain, sample->callchain.at, length * sizeof(uint64_t));
    bool is_whole = length <= PERF_MAX_STACK_DEPTH;
    if (stacks->call_graph == CALL_GRAPH_UNWIND)
        is_whole = add_unwound(stacks, sample, is_in_kernel, &length);
    else if (stacks->call_graph == CALL_GRAPH_BRANCH_RECORDS)
        is_whole = add_branch_records(stacks, sample, is_in_kernel, &length);
    uint64_t sampled_mode = is_in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (!length)
        stacks->chain[length++] = sampled_mode;
    /* A precise event's chain begins after the skid, perhaps in another function. Names are kept
     * for the chain's frames, so it must hold the sampled address. */
    if (stacks->chain[0] == sampled_mode && !(length > 1 && python_code_holds(stacks->chain[1]))) {
        stacks->chain[1] = sample->ip;
        length = MAX(length, 2);
    }
    if (!is_whole)
        stacks->chain[length++] = PERFDATA_CUT_STACK;
    /* The other ways can't tell a stack's root from a break in it. */
    stacks->whole += is_whole && stacks->call_graph == CALL_GRAPH_UNWIND;
    stacks->cut += !is_whole;
    return length;
}

void stacks_free(struct stacks *stacks)
{
    unwinder_free(&stacks->unwinder);
    python_frames_free(&stacks->python);
}
