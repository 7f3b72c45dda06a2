/* Where a thread is: its stack, and what it is waiting for. */
#pragma once

#include "record/stacks.h"
#include "record/waits/reason.h"

/* Freed with free. */
struct place {
    const char *reason; /* or "" */
    size_t length;
    uint64_t chain[]; /* in perf's form */
};

extern const struct place nowhere; /* it has no stack */

/* `first` is put before the chain, and may be NULL. Gives NULL if memory ran out. */
struct place *place_make(const struct place *first, const uint64_t *chain, size_t length,
                         const char *reason);

/* Set `stacks`, and zero the rest. */
struct place_reader {
    struct stacks *stacks;
    struct reasons reasons;
    ARRAY(uint8_t) stack;
};

/* Reads a blocked thread, which may wake meanwhile: the caller must find out whether it did.
 * Returns 0 or -ENOMEM. */
int place_read(struct place_reader *reader, const struct sample_id *origin,
               const struct blocked_thread *thread, struct place **place);
void place_reader_free(struct place_reader *reader);

/* Makes a tracking event's attribute that of OFF_CPU_EVENT or WALL_EVENT. */
void place_describe_event(struct perf_event_attr *attr);
/* Writes one of that event's samples: `ns` were spent at the place, up to the origin's time. */
int place_write(struct output *output, const struct place *place, const struct sample_id *origin,
                uint64_t ns, struct perfdata_wait wait);
