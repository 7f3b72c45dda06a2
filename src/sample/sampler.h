/* Opens sampling events, drains their ring buffers in order of time, and counts lost samples.
 *
 * Normally tasks inherit the events, and each CPU has a ring buffer. To block, to jitter or to read
 * other counters with a sample, each thread needs its own events and buffer, so new threads are
 * followed with ptrace.
 *
 * Call sampler_init, sampler_add_event for each event, either sampler_attach and sampler_follow or
 * sampler_add_thread, sampler_switch, sampler_drain whenever `poll_fd` is readable, and
 * sampler_free. Once the events are added, any thread may call any of them. */
#pragma once

#include "event/negotiation.h"
#include "os/perf/decode.h"
#include "os/perf/ring.h"
#include "target/target.h"

#include <pthread.h>
#include <stdatomic.h>

/* Every event has these fields, which put the time and the ID at fixed offsets in a record. */
#define SAMPLER_FIELDS                                                                             \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

enum {
    GROUP_LIMIT = 32
};

struct sampled_event {
    const char *name;
    struct perf_event_attr attr; /* once opened, what the kernel accepted */
    const struct cpus *cpus;     /* where its PMU works, or NULL */
    const struct event *calls;   /* if it is calls:FUNCTION; see sample/probe.h */
    size_t leader;               /* the index of its group's first event, which may be its own */
    bool is_only_read;           /* with its leader's samples */
    bool is_tracking;            /* it takes no samples, and always has a ring for each CPU */
    struct fallbacks fallbacks;
    bool is_negotiated;
    /* As of the last sampler_update_stats. */
    uint64_t kept, lost, throttles;
    uint64_t count; /* of the event itself */
};

/* The thread or CPU that a ring buffer belongs to, with its sample counts. */
struct ring_owner {
    pid_t pid, tid; /* -1 for a CPU */
    uint64_t batches, kept, lost;
    uint64_t serial; /* of the thread, whose ID may be used again */
};

struct sampler_options {
    size_t ring_pages; /* wanted; rings shrink if too little memory may be locked */
    bool is_per_thread;
    bool blocks;    /* a thread waits while its ring is full */
    double jitter;  /* each period is drawn from this share either side of the event's */
    bool is_paused; /* no samples are taken until sampler_pause says so */
};

/* Whether threads are stopped after their samples; see thread_stop.h. */
static inline bool sampler_stops_threads(const struct sampler_options *options)
{
    return options->blocks || options->jitter > 0;
}

struct sampler {
    struct sampler_options options;
    ARRAY(struct sampled_event) events;
    int poll_fd;
    size_t smallest_ring; /* in pages */
    _Atomic uint64_t wakeups, corruptions, stops;
    bool is_loss_exact;
    _Atomic bool has_shortened_stacks; /* of some threads, for lack of locked memory */

    /* The rest is private to this folder. */
    pthread_mutex_t lock;
    ARRAY(struct channel *) channels;
    ARRAY(struct queued_channel {
        uint64_t time;
        struct channel *channel;
    }) queue;
    struct map counters_by_id, counters_by_stop_fd;
    const struct target *target;
    size_t lockable_pages, locked_pages;
    bool is_enabled;
    bool has_lost_descriptor; /* the program closed one, so the losses can't be read */
    uint64_t random, last_serial;
    struct resumer *resumer;
    const char *_Atomic omission; /* why a thread was let go, or NULL */
    tly_error refusal;            /* of the first thread that could not be sampled */
    int request_fd;               /* a waiting thread asks for a drain */
    _Atomic uint32_t drains_begun, drains_ended;
    _Atomic bool is_released, is_drain_overdue;
    _Atomic pid_t drainer;
    uint64_t scratch[RECORD_SIZE_LIMIT / sizeof(uint64_t) + 1];
};

/* Even if it fails, call sampler_free. */
int sampler_init(struct sampler *sampler, const struct sampler_options *options, tly_error *error);
/* Call it after target_finish. */
void sampler_free(struct sampler *sampler);

/* The pages that each CPU locks, with its ring of mappings and names. */
size_t sampler_pages_per_cpu(size_t ring_pages);

/* The attribute says what to sample and how often; the sampler adds what it needs itself. */
int sampler_add_event(struct sampler *sampler, const struct sampled_event *event, tly_error *error);

/* Opens the events on a target that has not started. */
int sampler_attach(struct sampler *sampler, struct target *target, tly_error *error);
/* Then follows it, if need be. Other observers may be added in between. */
int sampler_follow(struct sampler *sampler, struct target *target, tly_error *error);
/* Or, if `is_per_thread`, on one thread of this process. Adding it again does nothing. */
int sampler_add_thread(struct sampler *sampler, pid_t tid, tly_error *error);

/* Starts or stops sampling. A command's starts at its exec. */
int sampler_switch(struct sampler *sampler, bool is_enabled, tly_error *error);
/* Pauses or resumes the samples of a thread that has its own events or, if `tid` is -1, of all.
 * Mappings and names are tracked meanwhile. */
int sampler_pause(struct sampler *sampler, pid_t tid, bool is_paused, tly_error *error);
/* Wakes blocked threads, and stops blocking for good. Call it before target_finish. */
void sampler_release(struct sampler *sampler);

struct drained_record {
    const struct perf_event_header *record;
    size_t event;
    const struct sample *sample; /* NULL for the other kinds of record */
    const struct ring_owner *owner;
    const uint64_t *increases; /* of the leader and each member, since the owner's last sample */
    size_t increase_count;
};

struct sampler_visitor {
    int (*record)(void *context, const struct drained_record *drained);
    /* A thread has ended, and all that it left has been visited. May be NULL. */
    int (*owner_ended)(void *context, const struct ring_owner *owner);
    void *context;
};

/* Visits what the rings hold, oldest first, and stops at a visitor's failure, which it returns.
 * Records of loss are not visited: they go into the statistics. */
int sampler_drain(struct sampler *sampler, const struct sampler_visitor *visitor);

/* Asks the kernel what it has lost and counted, and copies the events' figures to `events`. */
void sampler_update_stats(struct sampler *sampler, struct sampled_event *events);
