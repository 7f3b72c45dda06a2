/* Recognises programs that can't work while they are traced. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum ptrace_use {
    PTRACE_USE_NONE,
    PTRACE_USE_ON_CHILDREN, /* it imports ptrace, as a debugger does */
    PTRACE_USE_AT_ANY_TIME, /* LeakSanitizer traces its own threads */
};

/* What the names that the process's program is linked with suggest. */
enum ptrace_use untraceable_use_of_ptrace(pid_t pid);

/* At the stop after an exec. Under a tracer without privileges, a setuid program does not gain its
 * own. If that has happened, this makes the process repeat the exec when it next runs, and returns
 * true; the caller must then detach. */
bool untraceable_repeat_exec(pid_t pid);
