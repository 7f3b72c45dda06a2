#include "translator/instruments/pmu/record.h"

#include "translator/instruments/pmu/attribute.h"
#include "translator/instruments/pmu/ring.h"
#include "translator/runtime/clock.h"

enum {
    MAX_WORDS = UINT16_MAX / sizeof(uint64_t),
    MAX_LOST_WORDS = 9,
};

static struct perf_event_header *record;

static uint64_t *space(void)
{
    static uint64_t *words;
    return words = words ?: reserve((MAX_WORDS + MAX_LOST_WORDS) * sizeof *words);
}

static void begin_at(uint64_t *place, uint32_t type, uint16_t misc)
{
    record = (struct perf_event_header *)place;
    *record = (struct perf_event_header){type, misc, sizeof *record};
}

void record_begin(uint32_t type, uint16_t misc)
{
    begin_at(space(), type, misc);
}

void *record_extend(size_t size)
{
    return (char *)record + EXCHANGE(record->size, record->size + size);
}

size_t record_room(void)
{
    return MAX_WORDS * sizeof(uint64_t) - record->size;
}

const struct perf_event_header *record_made(void)
{
    return record;
}

void record_add(uint64_t word)
{
    *(uint64_t *)record_extend(sizeof word) = word;
}

void record_add_pair(uint32_t low, uint32_t high)
{
    record_add((uint64_t)high << 32 | low);
}

void record_add_text(const char *text)
{
    size_t length = strlen(text), size = round_up(length + 1, sizeof(uint64_t));
    memcpy(memset(record_extend(size), 0, size), text, length);
}

struct record_origin record_origin_of(const struct counter *counter)
{
    struct event *event = event_at(counter->event);
    return (struct record_origin){event, &arena->tasks[counter->task],
                                  real_time_on(attribute_clock(&event->attr))};
}

void record_add_origin(const struct record_origin *origin)
{
    const struct event *event = origin->event;
    uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
    if (type & PERF_SAMPLE_TID)
        record_add_pair(origin->task->pid, origin->task->tid);
    if (type & PERF_SAMPLE_TIME)
        record_add(origin->time);
    if (type & PERF_SAMPLE_ID)
        record_add(event->id);
    if (type & PERF_SAMPLE_STREAM_ID)
        record_add(event->id);
    if (type & PERF_SAMPLE_CPU)
        record_add(origin->task->pmu.cpu);
    if (type & PERF_SAMPLE_IDENTIFIER)
        record_add(event->id);
}

void record_lose(struct event *event)
{
    if (!ring_of(event))
        return;
    ring_of(event)->lost++;
    event->lost++;
}

void record_send(const struct record_origin *origin)
{
    struct event *event = origin->event;
    struct ring *ring = ring_of(event);
    if (!ring || !ring->size)
        return;
    const struct perf_event_header *sent = record, *loss = NULL;
    if (ring->lost) {
        begin_at(space() + MAX_WORDS, PERF_RECORD_LOST, 0);
        record_add(event->id);
        record_add(ring->lost);
        record_add_origin(origin);
        loss = record;
    }
    if (!ring_has_room(ring, sent->size + (loss ? loss->size : 0))) {
        record_lose(event);
        return;
    }
    ring->lost = 0;
    if (loss)
        ring_write(event, loss);
    ring_write(event, sent);
}
