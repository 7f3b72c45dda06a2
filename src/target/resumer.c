#include "target/resumer.h"

#include "base/array.h"
#include "base/scope.h"
#include "os/file/descriptor.h"
#include "os/process/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    LONGEST_PAUSE_MS = 1024,
    PID_LIMIT = 1 << 22 /* the kernel's */
};

/* In memory that the two processes share. */
struct resumer {
    pid_t pid, highest;
    int lifeline; /* the end of a pipe that the resumer waits to see closed */
    uint64_t tracked[PID_LIMIT / 64];
};

static void continue_tracked(const struct resumer *resumer)
{
    for (pid_t word = 0; word <= resumer->highest / 64; word++)
        for (uint64_t bits = resumer->tracked[word]; bits; bits &= bits - 1)
            kill(word * 64 + __builtin_ctzll(bits), SIGCONT);
}

/* The parent's descriptors may outlive it, in the follower's helper, so its death is too early a
 * sign. Even the pipe may close just before a stop event does, hence the repeats. */
__attribute__((noreturn)) static void guard(const struct resumer *resumer, int parent_fd)
{
    setsid();
    prctl(PR_SET_NAME, "tallyho-resumer");
    dup2(parent_fd, 0);
    /* A copy of a stop event would keep it open, and a copy of a pipe would keep its reader
     * waiting. */
    closefrom(1);
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, -1) <= 0)
        continue;
    for (int pause_ms = 1; pause_ms <= LONGEST_PAUSE_MS; pause_ms *= 4) {
        poll(NULL, 0, pause_ms);
        continue_tracked(resumer);
    }
    _exit(0);
}

/* With no signal at its end, the child stays out of the way of the program's own wait(). */
static pid_t start_child(const struct resumer *resumer, int parent_fd)
{
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    long pid = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!pid)
        guard(resumer, parent_fd);
    return pid < 0 ? -errno : (pid_t)pid;
}

int resumer_start(struct resumer **started, tly_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return FAIL_SYSTEM(error, errno, "cannot set up the process that resumes stopped threads");
    AUTO_CLOSE int parent_fd = ends[0];
    AUTO(descriptor_close) int lifeline = descriptor_claim(ends[1]);
    if (lifeline < 0)
        return FAIL_SYSTEM(error, lifeline,
                           "cannot set up the process that resumes stopped threads");
    struct resumer *resumer =
        mmap(NULL, sizeof *resumer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (resumer == MAP_FAILED)
        return FAIL_MEMORY(error);
    pid_t pid = start_child(resumer, parent_fd);
    if (pid < 0) {
        munmap(resumer, sizeof *resumer);
        return FAIL_SYSTEM(error, pid, "cannot start the process that resumes stopped threads");
    }
    resumer->pid = pid;
    resumer->lifeline = TAKE_FD(lifeline);
    *started = resumer;
    return 0;
}

void resumer_track(struct resumer *resumer, pid_t pid, bool is_tracked)
{
    if (!resumer || pid <= 0 || pid >= PID_LIMIT)
        return;
    uint64_t *word = &resumer->tracked[pid / 64], bit = 1ULL << pid % 64;
    resumer->highest = MAX(resumer->highest, pid);
    *word = is_tracked ? *word | bit : *word & ~bit;
}

void resumer_stop(struct resumer *resumer)
{
    if (!resumer)
        return;
    continue_tracked(resumer); /* a stop event's last SIGSTOP may have outlasted the follower */
    kill(resumer->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(resumer->pid, NULL, __WALL));
    descriptor_close(&resumer->lifeline);
    munmap(resumer, sizeof *resumer);
}
