/* Putting records together, one at a time, for the calling thread. */
#pragma once

#include "translator/instruments/pmu/events.h"

void record_begin(uint32_t type, uint16_t misc);
void record_add(uint64_t word);
void record_add_pair(uint32_t low, uint32_t high);
/* With its terminator, padded to whole words. */
void record_add_text(const char *text);
/* Returns where that many bytes are to go. They must be whole words, and fit. */
void *record_extend(size_t size);
size_t record_room(void);
const struct perf_event_header *record_made(void);

/* What a record says of its origin. */
struct record_origin {
    struct event *event;
    const struct arena_task *task;
    uint64_t time;
};

struct record_origin record_origin_of(const struct counter *counter);
/* Adds the fields that sample_id_all asks for. */
void record_add_origin(const struct record_origin *origin);
/* Counts a record as lost, if the event has a ring. */
void record_lose(struct event *event);
/* Writes the record to the event's ring if it has one, or counts it as lost. */
void record_send(const struct record_origin *origin);

struct sample_place {
    uint64_t address; /* of the instruction that overflowed the counter */
    bool is_exiting;  /* so signals are blocked, and a fault on the program's stack would kill it */
};

/* For an overflow of one of the calling thread's counters. */
void sample_write(const struct thread *thread, struct counter *counter, struct sample_place place);
/* PERF_RECORD_READ, for an inherited counter whose task is ending. */
void final_counts_write(struct counter *counter);
