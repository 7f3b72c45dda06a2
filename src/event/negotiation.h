/* Opens an event. If the kernel refuses it, falls back to as much of it as this user and this PMU
 * allow. */
#pragma once

#include "event/event.h"

enum {
    HIGHEST_PRECISION = 3
};

/* The fallbacks that an event's name allows if the kernel refuses the first attempt. */
struct fallbacks {
    bool may_omit_kernel;
    bool may_choose_guests;
    unsigned best_precision; /* the level to try first, after :P; else 0 */
    bool may_lack_modes;     /* its PMU may be unable to tell user from kernel mode */
};

struct fallbacks fallbacks_of(const struct event *event, const struct event_part *part);

/* Returns a descriptor or a negative errno value. */
typedef int attribute_opener(const struct perf_event_attr *attr, const void *context);

/* Leaves `attr` as it was accepted. After a refusal it is fit for event_explain_refusal. */
int negotiate(struct perf_event_attr *attr, struct fallbacks fallbacks, attribute_opener *open,
              const void *context);

/* The precision that the event gets when it is alone on the calling thread. */
unsigned negotiate_precision(struct perf_event_attr attr, struct fallbacks fallbacks);
/* AMD's driver hands precise events on to IBS, which has no counter and can't tell modes apart. */
bool goes_to_ibs(const struct perf_event_attr *attr);

/* Opens and closes the event on the calling thread. Returns 0 or a negative errno value. */
int negotiate_trial(struct perf_event_attr attr, struct fallbacks fallbacks);
