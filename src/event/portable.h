/* The events whose names mean the same on every machine. */
#pragma once

#include "event/event.h"

/* The type of an event that perf_event does not count. */
#define PORTABLE_NO_TYPE PERF_TYPE_MAX

struct portable_event {
    const char *names; /* the usual one first, then its synonyms, with "|" between them */
    uint32_t type;
    uint64_t config;
    enum event_meaning meaning;
    const char *description;
    uint64_t engine_counts; /* as in struct event */
};

bool portable_find(const char *name, struct portable_event *found);
enum event_meaning portable_meaning(const struct perf_event_attr *attr);
/* One with no names and EVENT_OTHER if the attribute is not that of a portable event. */
struct portable_event portable_of(const struct perf_event_attr *attr);
/* Sets the event's meaning and engine counts, and the source and unit that go with them. */
void portable_describe(struct event *event, const struct portable_event *portable);

/* Visits each until one gives a negative result. */
int portable_each(int (*visit)(const struct portable_event *event, void *context), void *context);
