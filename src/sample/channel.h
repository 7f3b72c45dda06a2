/* Private to the sampler. A channel is one ring buffer and the counters that write to it. */
#pragma once

#include "os/process/listener.h"
#include "sample/sampler.h"

enum {
    WAKE_SHARE = 4, /* the reader wakes when a ring is this many times its contents */
    /* Where SAMPLER_FIELDS put the process and thread, and the time. */
    SAMPLE_IDS_FROM_START = 24,
    SAMPLE_TIME_FROM_START = 32,
    OTHER_TIME_FROM_END = 24
};

struct period_change {
    uint64_t time, period;
};

/* One event, opened once. */
struct counter {
    int fd;      /* -1 once a probe has been closed */
    int stop_fd; /* stops the thread; it may be `fd` itself, or -1 */
    size_t event;
    bool is_probe; /* whoever placed it enables and closes it */
    uint64_t id;
    struct channel *channel;
    uint64_t lost, count; /* already in the statistics */
    uint64_t sampled_value;
    uint64_t period;
    ARRAY(struct period_change) changes; /* that the drain has not come to yet */
};

struct channel {
    struct sampler *sampler;
    struct listener *listener; /* if a thread of this process waits for room in the ring */
    struct ring_owner owner;
    int cpu; /* -1 for a thread's own */
    bool is_tracking, has_ended, is_in_batch;
    struct ring ring;
    size_t headroom;       /* the room that its thread needs to reach the next stop */
    uint64_t overdue_head; /* what lies before it was put off once already */
    ARRAY(struct counter *) counters;
};

static inline struct counter *counter_in(const struct map *counters, uint64_t key)
{
    const uint64_t *counter = map_find(counters, key);
    return counter ? (struct counter *)(uintptr_t)*counter : NULL;
}

/* Holds the sampler's lock to the end of the scope. A thread that was stopped for a full ring
 * meanwhile would keep the drain out, so its signal is put off. */
#define LOCK(sampler) AUTO(sampler_unlock) struct sampler_hold hold_ = sampler_lock(sampler)

struct sampler_hold {
    struct sampler *sampler;
    sigset_t signals;
};

struct sampler_hold sampler_lock(struct sampler *sampler);
void sampler_unlock(const struct sampler_hold *hold);

/* All of these need the lock. */

struct channel *channel_add(struct sampler *sampler, struct ring_owner owner, int cpu);
/* Adds an open event to the channel, which closes it unless it is a probe. */
int channel_adopt(struct sampler *sampler, struct counter opened, tly_error *error);
/* Opens a leader and its members, disabled. Gives -ESRCH if the thread has gone. */
int channel_open_group(struct sampler *sampler, struct channel *channel, size_t leader,
                       const struct attach_point *point, tly_error *error);
/* Maps the ring, sends every counter's records to it and makes it wake the poller. */
int channel_map(struct sampler *sampler, struct channel *channel, size_t pages);
void channel_stop_polling(const struct sampler *sampler, const struct counter *counter);
int channel_switch(const struct sampler *sampler, const struct channel *channel, bool is_enabled);
void channel_update_stats(struct sampler *sampler, struct channel *channel);
void channels_update_stats(struct sampler *sampler);
/* Forgets the probes that have been closed, unless the ring may still hold their samples. */
void channel_forget_probes(struct sampler *sampler, struct channel *channel);
/* Closes the channel at this index, and moves the last one there. */
void channel_remove(struct sampler *sampler, size_t position);

/* Gives a thread of the target, or of this process, a channel for each leader. */
int sampler_open_thread(struct sampler *sampler, pid_t pid, pid_t tid, bool awaits_exec,
                        tly_error *error);
