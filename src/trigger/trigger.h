/* Triggers decide when and in which threads events are counted. They also count calls:FUNCTION.
 *
 * A thread is counted while all of these hold: counting is enabled (`delay_ms`, `control`), it has
 * been started (`starts`, `stops`), the thread's program is chosen (`children`), and the thread is
 * inside one of `functions`. */
#pragma once

#include "count/counting.h"

typedef ARRAY(const char *) trigger_names;

/* A zeroed one triggers nothing. */
struct trigger_options {
    trigger_names functions, starts, stops;
    const char *children; /* a shell pattern */
    int64_t delay_ms;     /* -1 waits for `control` */
    const char *control;  /* "fd:CONTROL[,ACK]" or "fifo:CONTROL[,ACK]" */
};

void trigger_options_free(struct trigger_options *options);
bool trigger_options_any(const struct trigger_options *options);
/* Whether counting is toggled for each thread separately, and whether it starts disabled. */
bool trigger_options_by_thread(const struct trigger_options *options);
bool trigger_options_hold(const struct trigger_options *options);

/* The callback that enables or disables one thread's events or, if `tid` is -1, all. It is called
 * from other threads, one call at a time, and may be NULL. */
struct toggle {
    int (*set)(void *context, pid_t tid, bool is_open, tly_error *error);
    void *context;
};

/* Opens and closes the events at the addresses of a calls:FUNCTION, in order to sample them. `open`
 * returns a disabled event's descriptor, or -errno. Zeroed, calls are only counted. */
struct call_sampler {
    int (*open)(void *context, const struct event *calls, pid_t tid,
                const struct perf_event_attr *aim);
    void (*close)(void *context, int fd);
    void *context;
};

struct exact_engine;

struct trigger_setup {
    const struct trigger_options *options;
    const struct event_list *events; /* its calls:FUNCTION events are counted */
    enum split_kind split;
    struct toggle toggle;
    /* If set, the engine counts the calls, and the toggle is only ever called for all threads. */
    const struct exact_engine *engine;
    struct call_sampler call_sampler;
};

struct triggers;

/* Call it before target_follow, and after whatever the toggle switches has begun to observe the
 * target. Whatever it returns, call triggers_close once the target is finished. */
int triggers_open(struct triggers **triggers, const struct trigger_setup *setup,
                  struct target *target, tly_error *error);
/* The same for a count whose other meters are open. It adds a meter for calls:FUNCTION events, and
 * marks the counts that a trigger has spoiled. It gives NULL if the count needs no triggers. */
int triggers_open_on_counting(struct triggers **triggers, const struct trigger_options *options,
                              struct counting *counting, const struct exact_engine *engine,
                              tly_error *error);

/* These take NULL too. */
/* Call it after target_start. The delay runs from here. */
int triggers_start(struct triggers *triggers, tly_error *error);
/* For recordings, after target_finish. `note` is what a person should know,
 * such as a name that was never found, or NULL. */
int triggers_finish(struct triggers *triggers, const char **note, tly_error *error);
void triggers_close(struct triggers *triggers);
