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
};

bool portable_find(const char *name, struct portable_event *found);
enum event_meaning portable_meaning(const struct perf_event_attr *attr);
/* Sets the event's meaning, and the source and unit that go with it. */
void portable_describe(struct event *event, enum event_meaning meaning);

/* Visits each until one gives a negative result. */
int portable_each(int (*visit)(const struct portable_event *event, void *context), void *context);
