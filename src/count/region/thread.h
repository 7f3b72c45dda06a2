/* One thread's regions. The thread's time is divided into laps, each from the end of one marker to
 * the start of the next, and a lap's counts go to the innermost open region. A marker's own work,
 * such as storing a new name, is therefore not counted in any region. */
#pragma once

#include "base/engine_call.h"
#include "count/region/collection.h"
#include "count/self/own_thread.h"

/* How a lap's end was read. */
enum path {
    PATH_SHORT,
    PATH_FULL,
    PATHS
};

struct lap_state {
    uint64_t start;       /* the count at the start of the lap */
    uint64_t cost[PATHS]; /* what the markers add to an empty lap */
    struct reading last;  /* the latest full reading */
    const char *reason;   /* as in the store */
};

/* A region, and an address that will always hold its name. */
struct named_region {
    const char *name;
    struct region_entry *region;
};

enum {
    LITERAL_PLACES = 256
};

/* An open region. */
struct frame {
    struct named_region named;
    bool is_timed;
    int64_t sums[]; /* for each event, and after them a `struct timed` for each */
};

struct region_thread {
    struct own_thread own;
    size_t event_count, frame_size;
    struct frame *top; /* `outside` when no region is open */
    struct frame *outside, *deepest;
    size_t unrecorded; /* regions that are open past `top` */
    size_t inherited;  /* regions that were open in the parent at the fork */
    bool is_exact;
    bool has_given_up;     /* on counters that the program closed, and that could not be replaced */
    struct map by_address; /* of names, as a hint at the region's entry */
    struct map event_rates; /* from a region's entry to its rate_stats_entry */
    struct intern names;
    ARRAY(struct region_entry *) regions; /* in the order of `names` */
    struct collection *collection;
    struct thread_entry *entry;
    uint32_t place;         /* of `entry` */
    uint32_t spoiled_place; /* of the entry for regions that lost their counters, or 0 */
    struct named_region literals[LITERAL_PLACES]; /* their text need not be looked at */
    struct lap_state lap_states[];
};

static inline struct frame *frame_at(const struct region_thread *thread, struct frame *frame,
                                     ptrdiff_t steps)
{
    return (struct frame *)((char *)frame + steps * (ptrdiff_t)thread->frame_size);
}

static inline struct timed *frame_timed(const struct region_thread *thread, struct frame *frame)
{
    return (struct timed *)(frame->sums + thread->event_count);
}

static inline struct named_region *literal_place(struct region_thread *thread, const char *name)
{
    return &thread->literals[((uintptr_t)name ^ (uintptr_t)name >> 8) % LITERAL_PLACES];
}

/* For the calling thread. Call region_thread_close whatever it returns. */
int region_thread_open(struct region_thread **thread, struct collection *collection,
                       tly_error *error);
void region_thread_close(struct region_thread *thread);

/* Adds the region if it is new. Gives NULLs, with the trouble noted, if the name is not valid or
 * there is no room. */
struct named_region region_thread_find(struct region_thread *thread, const char *name);

/* After the times of a call have been recorded. */
void region_thread_add_call(struct region_thread *thread, struct region_entry *region);

/* For any kind of event. True if every event can now be read from its register. */
bool lap_begin(struct region_thread *thread);
/* Leaves out the first `done` events, which have been read from their registers already. */
void lap_end(struct region_thread *thread, size_t done);
