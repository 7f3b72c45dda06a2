/* Builds the perf_event_attr that samples an event. */
#pragma once

#include "event/attribute.h"
#include "sample/sampler.h"

enum {
    DEFAULT_FREQUENCY = 999 /* not 1,000, to keep out of step with the target's own timers */
};

/* At most one is above 0. With neither, the event's own term or its default holds. */
struct sample_rate {
    uint64_t frequency, period;
};

/* Fills `sampled` from the event's part that goes with this part of its group's leader, which may
 * be itself. The caller says where the leader is. */
int attribute_for_sampling(struct sampled_event *sampled, const struct event *event,
                           const struct event *leader, size_t leader_part, struct sample_rate rate,
                           tly_error *error);
/* Intel's mem-loads-aux leads a group only so that the loads behind it can be sampled. */
bool attribute_is_auxiliary(const struct event *event);
/* Fills `sampled` for calls:FUNCTION, whose attribute is a breakpoint with no address yet. */
int attribute_for_calls(struct sampled_event *sampled, const struct event *event,
                        struct sample_rate rate, tly_error *error);
/* Samples as `attr` does, but the event that `aim` names. */
struct perf_event_attr attribute_aimed_as(struct perf_event_attr attr, struct perf_event_attr aim);
/* Fails, with the reason, for an event that nothing here can sample. */
int attribute_check_event(const struct event *event, tly_error *error);

/* The most bytes that one sample can take. */
size_t attribute_sample_size(const struct perf_event_attr *attr);

/* Whether this kernel takes the attribute, tried on the calling thread. */
bool attribute_is_known(const struct perf_event_attr *attr);
