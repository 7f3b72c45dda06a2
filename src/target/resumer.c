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
struct guardian {
    pid_t pid, highest;
    int lifeline; /* the end of a pipe that the guardian waits to see closed */
    uint64_t watched[PID_LIMIT / 64];
};

static void continue_watched(const struct guardian *guardian)
{
    for (pid_t word = 0; word <= guardian->highest / 64; word++)
        for (uint64_t bits = guardian->watched[word]; bits; bits &= bits - 1)
            kill(word * 64 + __builtin_ctzll(bits), SIGCONT);
}

/* The parent's descriptors may outlive it, in the follower's helper, so its death is too early a
 * sign. Even the pipe may close just before a gate does, hence the repeats. */
__attribute__((noreturn)) static void guard(const struct guardian *guardian, int parent_fd)
{
    setsid();
    prctl(PR_SET_NAME, "gate-guardian");
    dup2(parent_fd, 0);
    /* A copy of a gate would keep it open, and a copy of a pipe would keep its reader waiting. */
    closefrom(1);
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, -1) <= 0)
        continue;
    for (int pause_ms = 1; pause_ms <= LONGEST_PAUSE_MS; pause_ms *= 4) {
        poll(NULL, 0, pause_ms);
        continue_watched(guardian);
    }
    _exit(0);
}

/* With no signal at its end, the child stays out of the way of the program's own wait(). */
static pid_t start_child(const struct guardian *guardian, int parent_fd)
{
    AUTO(signals_restore) sigset_t mask = signals_block_all();
    long pid = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!pid)
        guard(guardian, parent_fd);
    return pid < 0 ? -errno : (pid_t)pid;
}

int guardian_start(struct guardian **started, tly_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return FAIL_SYSTEM(error, errno, "cannot guard stopped threads");
    AUTO_CLOSE int parent_fd = ends[0];
    AUTO(descriptor_close) int lifeline = descriptor_claim(ends[1]);
    if (lifeline < 0)
        return FAIL_SYSTEM(error, lifeline, "cannot guard stopped threads");
    struct guardian *guardian =
        mmap(NULL, sizeof *guardian, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (guardian == MAP_FAILED)
        return FAIL_MEMORY(error);
    pid_t pid = start_child(guardian, parent_fd);
    if (pid < 0) {
        munmap(guardian, sizeof *guardian);
        return FAIL_SYSTEM(error, pid, "cannot start the process that guards stopped threads");
    }
    guardian->pid = pid;
    guardian->lifeline = TAKE_FD(lifeline);
    *started = guardian;
    return 0;
}

void guardian_watch(struct guardian *guardian, pid_t pid, bool is_watched)
{
    if (!guardian || pid <= 0 || pid >= PID_LIMIT)
        return;
    uint64_t *word = &guardian->watched[pid / 64], bit = 1ULL << pid % 64;
    guardian->highest = MAX(guardian->highest, pid);
    *word = is_watched ? *word | bit : *word & ~bit;
}

void guardian_stop(struct guardian *guardian)
{
    if (!guardian)
        return;
    continue_watched(guardian); /* a gate's last SIGSTOP may have outlasted the follower */
    kill(guardian->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, __WALL));
    descriptor_close(&guardian->lifeline);
    munmap(guardian, sizeof *guardian);
}
