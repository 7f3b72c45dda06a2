/* Tallyho: Linux performance counters whose numbers can be trusted.
 *
 *     tly_session *session = tly_open("instructions,page-faults", NULL);
 *     tly_start(session);
 *     work();
 *     tly_print(session, stdout);
 *     tly_close(session);
 *
 * Functions that return int give 0 or more on success, and a negative errno value on failure. A
 * session that has failed keeps its first error and yields no numbers, so it is enough to check
 * once, at the end. The library needs no set-up, and never prints unasked, exits or aborts.
 * Unless a function says otherwise, use a session from one thread at a time.
 *
 * A child of fork may read and close its parent's sessions; all else gives it -EPERM. Sessions end
 * at exec. The headers that are included here have the rest of the API. */
#ifndef TALLYHO_H
#define TALLYHO_H

#include <stdio.h>
#include <tallyho/notify.h>
#include <tallyho/regions.h>
#include <tallyho/sample.h>
#include <tallyho/types.h>

typedef enum tly_split {
    TLY_SPLIT_NONE,
    TLY_SPLIT_THREAD,  /* follows the target with ptrace, so it must be another process */
    TLY_SPLIT_PROCESS, /* likewise */
    TLY_SPLIT_CPU,
} tly_split;

/* Zero it, set `size` to its size, and name at most one target. With none, the session counts the
 * calling thread alone. Every other target includes the threads and children that it starts. */
typedef struct tly_options {
    size_t size;
    char *const *command; /* an argv to run at tly_start, and to count from its exec on */
    int pid;              /* a running process, which may be this one */
    int tid;              /* a running thread */
    const char *cpus;     /* a list such as "0,2-5", or "" for all */
    const char *cgroup;   /* a path, or a name in the hierarchy; `cpus` may narrow it */
    tly_split split;      /* what tly_read_parts gives */
    tly_catalog *catalog; /* more names of events; see tallyho/tools.h */
} tly_options;

/* Opens the comma-separated events, stopped. `options` may be NULL; nothing in the arguments is
 * used after the call. An event that this machine can't count is no error: its counts say why.
 * Returns NULL only if memory ran out, and every function takes that as a failed session. */
TLY_API tly_session *tly_open(const char *events, const tly_options *options);

/* The session's first error, or NULL. It lives as long as the session. */
TLY_API const tly_error *tly_session_error(const tly_session *session);

/* Counts go on from where they were. Starting what runs, or stopping what doesn't, does nothing. */
TLY_API int tly_start(tly_session *session);
TLY_API int tly_stop(tly_session *session);

/* Waits until the command, process or thread has ended, and returns a command's exit status as a
 * shell gives it, else 0. The counts are then final. That holds too if it gives -ECHILD, because
 * the program reaped the command itself; a SIGCHLD that was ignored or handled at tly_open does no
 * harm. */
TLY_API int tly_wait(tly_session *session);

/* How many events the session has; 0 if it has failed. */
TLY_API size_t tly_event_count(const tly_session *session);

/* Gives the totals of the first `n` events, in the order named, and returns 0. Entries past the
 * last event, and all of them after a failure, are TLY_NOT_COUNTED. For a session of the calling
 * thread it allocates nothing, and any thread or signal handler may call it at any time. In
 * that thread, it makes no system call for the clocks, switches and readable hardware counters. */
TLY_API int tly_read(tly_session *session, tly_count *counts, size_t n);

/* One thread, process or CPU of a split target. Numbers that don't apply are -1. */
typedef struct tly_part {
    int pid, tid, cpu;
    const char *name; /* of the thread or process, or NULL */
} tly_part;

/* Calls `visit` with each count of each part, ended parts included. The parts' raw counts add up
 * to the total's. The arguments last for the call only. */
TLY_API int tly_read_parts(tly_session *session,
                           void (*visit)(const tly_part *, const tly_count *, void *context),
                           void *context);

/* Writes the counts as a table for people or, if the session has failed, its error. */
TLY_API int tly_print(tly_session *session, FILE *out);

/* Frees the session. A command that is still running is left to run, for the caller to reap. */
TLY_API void tly_close(tly_session *session);

#endif
