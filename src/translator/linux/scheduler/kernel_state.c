#include "translator/linux/scheduler/kernel_state.h"

#include "base/array.h"
#include "translator/linux/address_limit.h"
#include "translator/linux/scheduler/program_clock.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    FIRST_DESCRIPTOR = 512,
    LONGEST_HOLD_NS = NS_PER_SECOND,
};

int kernel_state_open(int tid)
{
    char path[48];
    format_text(path, sizeof path, "/proc/self/task/%d/stat", tid);
    long opened = SYSTEM(open, path, O_RDONLY | O_CLOEXEC);
    if (opened < 0)
        return 0;
    long moved = SYSTEM(fcntl, opened, F_DUPFD_CLOEXEC,
                        MIN(FIRST_DESCRIPTOR, soft_limit(RLIMIT_NOFILE) / 2));
    SYSTEM(close, opened);
    return MAX(moved, 0);
}

/* The state follows the name, which is in brackets and may hold any character. */
enum kernel_state kernel_state_read(int file)
{
    char text[40];
    long length = file ? SYSTEM(pread64, file, text, sizeof text) : 0;
    for (long i = length - 3; i > 0; i--)
        if (text[i] == ')')
            return text[i + 2] == 'R'                         ? KERNEL_RUNNING
                   : text[i + 2] == 'S' || text[i + 2] == 'Z' ? KERNEL_ASLEEP
                                                              : KERNEL_HELD;
    return KERNEL_ASLEEP;
}

/* Opening a file takes a number that the thread might have got, so its CPU time is asked first. */
bool kernel_state_is_stalled(const struct thread *thread, struct stall *stall)
{
    struct timespec used = {0};
    SYSTEM(clock_gettime, THREAD_CPU_CLOCK(thread->turn.tid), &used);
    uint64_t cpu_time = nanoseconds_of(used) + 1;
    if (EXCHANGE(stall->cpu_time, cpu_time) != cpu_time || thread->slab->request.kind) {
        stall->since = real_time();
        return false;
    }
    int file = kernel_state_open(thread->turn.tid);
    enum kernel_state state = file ? kernel_state_read(file) : KERNEL_HELD;
    if (file)
        SYSTEM(close, file);
    return state == KERNEL_ASLEEP ||
           (state == KERNEL_HELD && real_time() - stall->since > LONGEST_HOLD_NS);
}
