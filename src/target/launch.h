/* Starting a command. The child waits just before its exec, so that counters can be attached. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

struct launch_options {
    const char *program;        /* run this in place of argv[0]; NULL searches PATH for argv[0] */
    char *const *set_variables; /* "NAME=value" to add to the environment, ending with NULL */
    bool sorts_variables;       /* by name; only with set_variables */
    /* Runs in the child, before it waits. It may only make system calls. Returns 0 or -errno. */
    int (*prepare)(void *context);
    void *context;
    const int *streams; /* three descriptors for its standard streams; NULL leaves it ours */
    /* Set when we run as a library, and so know nothing of the program's descriptors and signals.
     * The command may then be a grandchild; see target/reaper.h. */
    bool is_embedded;
};

struct launch {
    pid_t pid;
    int channel;                  /* to the child, until its exec */
    struct launch_report *report; /* from the child, until its exec */
    struct reaper *reaper;        /* or NULL */
    struct rusage before_exec;    /* our own work in the child, which is not the command's */
    struct rusage usage;          /* after launch_reap: the command's and its awaited children's */
    int wait_status;              /* after launch_reap */
    int exec_failure;             /* an errno value, or 0 */
    bool is_reaped;
    bool is_lost; /* something else reaped it, so its status and usage are unknown */
};

/* The child gets the limits, signal mask and dispositions that this process started with. */
int launch_start(struct launch *launch, char *const *argv, const struct launch_options *options,
                 tly_error *error);
/* Lets the child go on, and returns once it has called exec, or with exec's error. */
int launch_release(struct launch *launch, const char *name, tly_error *error);
/* Waits for the end. A child that was never released exits without running anything. */
void launch_reap(struct launch *launch);
/* Leaves a command that still runs to itself. */
void launch_close(struct launch *launch);
/* As a shell would give it: 128 + the signal, 126 or 127 if exec failed, or the command's own. */
int launch_exit_status(const struct launch *launch);

/* Runs a shell command to its end, and fails unless it exits 0. NULL is no command. */
int launch_run_in_shell(const char *command, tly_error *error);

/* The file that execvp would run. False if there is none. */
bool launch_find_program(const char *name, char path[PATH_MAX]);
