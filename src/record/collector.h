/* A thread that only empties the ring buffers into a queue. Because it uses little CPU time, the
 * scheduler runs it promptly, even when the machine is busy or the recorder is blocked. */
#pragma once

#include "sample/sampler.h"

/* `increase_count` words follow, then the record. A sample's copy of the stack has no padding. */
struct collected {
    uint32_t size, event;
    uint32_t increase_count, stack_room;
    uint64_t period;
    uint64_t increases[];
};

typedef ARRAY(uint8_t) collected_list;

static inline const struct perf_event_header *collected_record(const struct collected *collected)
{
    return (const void *)(collected->increases + collected->increase_count);
}

struct collector {
    struct sampler *sampler;
    int ready_fd; /* readable when there is something to take */
    int wake_fd;
    pthread_t thread;
    bool is_running;
    _Atomic bool is_stopping;
    _Atomic int interval_ms; /* the longest that a record stays in its ring */
    _Atomic int failure;
    pthread_mutex_t lock;
    _Atomic bool is_ahead, wants_stats;
    ARRAY(struct sampled_event) stats; /* that were wanted, until they are taken */
    int cpus, rest_ms;
    uint64_t mapping_debt_ns; /* when the wake-ups for mappings so far will have been earned */
    _Atomic long new_tasks;   /* that have begun, less those that have ended */
    uint64_t next_look_ns;    /* for a crowd; see os/process/crowding.h */
    collected_list queue;
    bool has_mappings; /* whose files should be opened before they can change */
};

int collector_start(struct collector *collector, struct sampler *sampler, tly_error *error);
/* Swaps the queue for `batch`, which is emptied. Returns the thread's failure. */
int collector_take(struct collector *collector, collected_list *batch, tly_error *error);
/* As sampler_update_stats, but on a crowded machine the figures are those of the call before. */
void collector_update_stats(struct collector *collector, struct sampled_event *events);
/* Gives back the room that a burst took. `batch` must have been dealt with. */
void collector_shrink(struct collector *collector, collected_list *batch);
/* Queues what the rings hold now. In a crowd it only wakes the thread, which runs ahead of ours. */
void collector_drain(struct collector *collector);
/* Drains often for a while. */
void collector_hurry(struct collector *collector);
/* Ends the thread, and queues all that the rings still hold. */
void collector_stop(struct collector *collector);
/* Takes a zeroed one too. */
void collector_free(struct collector *collector);
