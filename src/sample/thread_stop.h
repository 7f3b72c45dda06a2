/* Stops a thread after a sample, until its ring buffer has room or its period has been changed.
 *
 * A stop event signals its thread when it overflows. Another process's thread gets SIGSTOP, which
 * it cannot block and which the tracer suppresses. A thread of this process waits in a signal
 * handler instead; see os/process/listener.h. */
#pragma once

#include "sample/channel.h"

/* A thread can be stopped only after a sample of its own that was taken in user mode. */
bool thread_stop_is_possible(const struct sampled_event *event);
/* Checks that the event can stop its thread, if the sampler's options need that, and adapts it. */
int thread_stop_prepare_event(const struct sampler *sampler, struct sampled_event *event,
                              tly_error *error);
/* Gives a counter of a thread's channel its stop event, if the options need one. Needs the lock. */
int thread_stop_open(struct sampler *sampler, struct counter *counter, tly_error *error);
/* Opens channels for the target's threads, now and as they begin, and handles their stops. */
int thread_stop_observe(struct sampler *sampler, struct target *target, tly_error *error);

/* Wakes the threads that waited for this drain. */
void thread_stop_end_drain(struct sampler *sampler, uint32_t drain);
