/* An event's user page and ring buffer. They are a slab, which the program maps a second time. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* The one that the event writes to, or NULL. */
struct ring *ring_of(struct event *event);
/* `output` may be NULL, for none. These two return 0 or -EINVAL. */
int ring_redirect(struct event *event, struct event *output);
int ring_pause(struct event *event, bool is_paused);
/* Gives the event's ring, whose size is set, its slab. Returns 0 or -ENOMEM, as does the next. */
int ring_create(struct event *event);
/* Puts the ring's pages in place of those that the program has at that address. */
int ring_show(const struct ring *ring, uint64_t address, int protection);
void ring_free(struct event *event);
/* Comes after any change to how the event's count is to be worked out. */
void ring_update_page(struct event *event);

/* Whether that many bytes can be written. */
bool ring_has_room(const struct ring *ring, size_t size);
/* Adds a record to the event's ring, and wakes those who poll it if that is due. */
void ring_write(struct event *event, const struct perf_event_header *record);
