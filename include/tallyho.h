/* Tallyho: counts performance events from inside a program.
 *
 *     tly_session *session = tly_open("instructions,page-faults", NULL);
 *     tly_start(session);
 *     work();
 *     tly_print(session, stdout);
 *     tly_close(session);
 *
 * Functions that return int return 0 or more on success, and a negative errno value on failure. A
 * session that has failed keeps its first error and returns no counts, so it is enough to check
 * once, at the end. The library needs no initialisation, never exits or aborts, and prints only
 * when asked to. Unless a function says otherwise, use a session from one thread at a time.
 *
 * A child of fork may read and close its parent's sessions, and gets -EPERM from any other call on
 * them. Sessions end at exec. The headers included below have the rest of the API. */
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

/* Zero this struct, set `size` to its size, and choose at most one target. With no target, the
 * session counts only the calling thread. A target includes the threads and children that it
 * starts. */
typedef struct tly_options {
    size_t size;
    char *const *command; /* an argv to run at tly_start, and to count from its exec on */
    int pid;              /* a running process, which may be this one */
    int tid;              /* a running thread */
    const char *cpus;     /* a list such as "0,2-5", or "" for all */
    const char *cgroup;   /* a path, or a name in the hierarchy; `cpus` may narrow it */
    tly_split split;      /* how tly_read_parts divides the counts */
    tly_catalog *catalog; /* adds event names; see tallyho/tools.h */
} tly_options;

/* Creates a stopped session for the comma-separated events. `options` may be NULL, and the
 * arguments are not used after the call. An event that this machine can't count is not an error:
 * its count has a reason instead of a value. Returns NULL only if memory ran out, and every
 * function treats NULL as a failed session. */
TLY_API tly_session *tly_open(const char *events, const tly_options *options);

/* The session's first error, or NULL. It lives as long as the session. */
TLY_API const tly_error *tly_session_error(const tly_session *session);

/* Resume and pause counting; counts are never reset. Starting a running session, or stopping a
 * stopped one, does nothing. */
TLY_API int tly_start(tly_session *session);
TLY_API int tly_stop(tly_session *session);

/* Waits until the command, process or thread has ended, after which the counts are final. Returns a
 * command's exit status as a shell reports it, or 0 for other targets. Returns -ECHILD if the
 * program reaped the command itself, and the counts are final then too. That does not happen if
 * SIGCHLD was already ignored or handled at tly_open. */
TLY_API int tly_wait(tly_session *session);

/* How many events the session has; 0 if it has failed. */
TLY_API size_t tly_event_count(const tly_session *session);

/* Stores the totals of the first `n` events in `counts`, in the order named, and returns 0. Entries
 * past the last event are TLY_NOT_COUNTED, as are all entries if the session has failed.
 *
 * If the session counts the thread that opened it, this allocates nothing, and any thread or signal
 * handler may call it at any time. The counted thread needs no system call to read clocks, context
 * switches, or hardware counters that user mode may read. */
TLY_API int tly_read(tly_session *session, tly_count *counts, size_t n);

/* One thread, process or CPU of a split target. Numbers that don't apply are -1. */
typedef struct tly_part {
    int pid, tid, cpu;
    const char *name; /* of the thread or process, or NULL */
} tly_part;

/* Calls `visit` with each count of each part, including parts that have ended. The parts' raw
 * counts add up to the total's. The arguments of `visit` are valid only during that call. */
TLY_API int tly_read_parts(tly_session *session,
                           void (*visit)(const tly_part *, const tly_count *, void *context),
                           void *context);

/* Prints the counts as a table, or the error if the session has failed. */
TLY_API int tly_print(tly_session *session, FILE *out);

/* Frees the session. A command that is still running is left to run, for the caller to reap. */
TLY_API void tly_close(tly_session *session);

#endif
