/* The kernel's records, from a ring or from a file of either byte order. Nothing is copied: what
 * has no fixed size is a cursor into the record. Fields that the event lacks are zero or empty. */
#pragma once

#include "base/cursor.h"
#include "os/perf/kernel.h"

struct sample_id {
    uint32_t pid, tid, cpu;
    uint64_t time, id;
};

struct sample_registers {
    uint64_t abi;         /* PERF_SAMPLE_REGS_ABI_NONE if there are none */
    uint64_t mask;        /* which registers */
    struct cursor values; /* a u64 for each bit of the mask, lowest first */
};

struct sample {
    struct sample_id origin;
    uint64_t ip, address;
    uint64_t period;         /* the attribute's fixed period if the record has none */
    struct cursor counters;  /* all of PERF_SAMPLE_READ; see counter_reader_over */
    struct cursor callchain; /* u64 each, with the PERF_CONTEXT_ markers */
    struct cursor raw;       /* a tracepoint's fields */
    struct cursor branches;  /* from, to and flags, u64 each; the latest branch first */
    struct sample_registers user_registers;
    struct cursor stack; /* the bytes that the kernel could copy, from the pointer up */
    uint64_t stack_room; /* how many it had room for */
    uint64_t weight;     /* a memory access's latency */
    uint64_t data_source;
};

/* `body` is a PERF_RECORD_SAMPLE after its header. False if it is too short. */
bool sample_decode(const struct perf_event_attr *attr, struct cursor body, struct sample *sample);

/* The size of the sample_id at the end of this event's other records. */
size_t sample_id_size(const struct perf_event_attr *attr);
/* Decodes that sample_id and takes it off the end of `body`. False if the body is too short. */
bool sample_id_decode(const struct perf_event_attr *attr, struct cursor *body,
                      struct sample_id *origin);

/* The event ID in a record of this `type`, which says whose attribute decodes the rest. `attr` may
 * be that of any event in the same file or ring. False if the record has no ID. */
bool sample_peek_id(const struct perf_event_attr *attr, uint32_t type, struct cursor body,
                    uint64_t *id);

/* Steps through the counters of a sample, or of what read() gave. */
struct counter_reader {
    struct cursor cursor;
    uint64_t format, left;
    uint64_t time_enabled, time_running; /* known after the first counter_reader_next */
};

struct counter_value {
    uint64_t value, id, lost;
};

struct counter_reader counter_reader_over(uint64_t read_format, struct cursor counters);
bool counter_reader_next(struct counter_reader *reader, struct counter_value *counter);
