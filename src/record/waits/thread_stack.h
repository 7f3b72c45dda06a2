/* Where a thread is: its stack, and what it is waiting for. */
#pragma once

#include "record/stacks.h"
#include "record/waits/reason.h"

/* Freed with free. */
struct thread_stack {
    const char *reason; /* or "" */
    size_t length;
    uint64_t chain[]; /* in perf's form */
};

extern const struct thread_stack no_stack;

/* `first` is put before the chain, and may be NULL. Gives NULL if memory ran out. */
struct thread_stack *thread_stack_make(const struct thread_stack *first, const uint64_t *chain,
                                       size_t length, const char *reason);

/* Set `stacks`, and zero the rest. */
struct thread_stack_reader {
    struct stacks *stacks;
    struct reasons reasons;
    ARRAY(uint8_t) stack;
};

/* Reads a blocked thread, which may wake meanwhile: the caller must find out whether it did.
 * Returns 0 or -ENOMEM. */
int thread_stack_read(struct thread_stack_reader *reader, const struct sample_id *origin,
                      const struct blocked_thread *thread, struct thread_stack **stack);
void thread_stack_reader_free(struct thread_stack_reader *reader);

/* Makes a tracking event's attribute that of OFF_CPU_EVENT or WALL_EVENT. */
void thread_stack_describe_event(struct perf_event_attr *attr);
/* Writes one of that event's samples: `ns` were spent with this stack, up to the origin's time. */
int thread_stack_write(struct output *output, const struct thread_stack *stack,
                       const struct sample_id *origin, uint64_t ns, struct perfdata_wait wait);
