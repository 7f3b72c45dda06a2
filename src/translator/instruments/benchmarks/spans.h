/* A span is one call of a benchmark that is under way. A thread's work counts for its innermost
 * span. A thread with none helps: its work counts for the span that its process began last, or
 * else for the one that a parent process did. */
#pragma once

#include "base/array.h"
#include "translator/instruments/benchmarks/accounts.h"

enum span_kind {
    SPAN_REGION,
    SPAN_STRETCH, /* between Callgrind's requests; it is every thread's */
    SPAN_CALL,
};

/* A call's place: its stack, and the stack pointer that its return will leave. */
struct span_frame {
    uint64_t stack, pointer;
};

struct span {
    enum span_kind kind;
    uint64_t label;              /* 0 while it does not count */
    const struct thread *thread; /* that began it; NULL for a goroutine, which may change threads */
    struct span_frame frame;     /* only a call has a pointer; the others' stack is their thread */

    /* These are for functions.c. */
    uint64_t function, return_address;
    bool is_resuming; /* its harness is about to return to its loop */
    bool is_skipped;  /* its harness will report no time for it */
    uint64_t function_label;
    uint64_t registered_name, loop_name, loop_label; /* labels; see google_benchmark.h */
    uint64_t left_label, left_at; /* its label and the stack pointer when its stack was left */

    /* These are set by spans.c. */
    uint64_t number, account;
    const struct thread *starter; /* which has yet to make it count, or NULL */
    uint64_t enclosing;           /* the number of the span in which its thread was started, or 0 */
};

/* In the order in which they began. It needs the lock. */
extern struct open_spans {
    ARRAY(struct span) list;
    _Atomic bool have_begun; /* in this process, at any time */
} spans;

/* These need the lock. The thread that makes a change must then call spans_apply. */
void spans_add(const struct thread *thread, struct span span);
void spans_remove(struct span *span);
void spans_relabel(const struct thread *thread, struct span *span, uint64_t label);

/* Moves the calling thread to the account that it now belongs in. The others follow when they next
 * get their turn, or come back from a system call. It takes the lock itself. */
void spans_apply(struct thread *thread);
/* The calling thread's work counts for no benchmark between these two. The first returns false, and
 * needs no second, if that was so anyway. */
bool spans_step_out(struct thread *thread);
void spans_step_in(struct thread *thread);
