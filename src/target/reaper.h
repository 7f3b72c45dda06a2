/* Protects a command's exit status from the program that uses the library. If that program ignores
 * SIGCHLD, the kernel discards the status, and if it has a handler, that may reap every child. An
 * intermediate process, the reaper, is therefore the command's parent, and saves the status in
 * shared memory. The program sees the reaper as an ordinary child, which ends when the command
 * does, with the command's status as a shell would report it. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct reaper {
    pid_t pid, command;
    int wait_status;
    struct rusage usage;
    bool has_status;
};

/* Whether this program has arranged to deal with SIGCHLD in any way. */
bool reaper_is_needed(void);
/* NULL if memory ran out. */
struct reaper *reaper_new(void);
/* In a child of fork with all signals blocked, which becomes the reaper. It returns in the
 * command's process, or with a negative errno value if there is none. */
int reaper_fork(struct reaper *reaper);
/* Waits for the reaper's end. False if it was killed before it had the status. */
bool reaper_wait(const struct reaper *reaper);
/* Takes NULL. A reaper that still runs carries on. */
void reaper_free(struct reaper *reaper);
