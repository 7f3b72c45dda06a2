/* Merging the rings by time. A record is read in place, and its room is given back at once. */
#include "base/scope.h"
#include "os/clock.h"
#include "os/file/descriptor.h"
#include "sample/thread_stop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

/* Notes whose tasks have ended, and makes the poll descriptor quiet again. */
static void take_wakeups(struct sampler *sampler)
{
    struct epoll_event ready[64];
    for (size_t rounds = 1 + sampler->counters_by_id.count / LENGTH_OF(ready); rounds; rounds--) {
        int count = epoll_wait(descriptor_checked(sampler->poll_fd), ready, LENGTH_OF(ready), 0);
        for (int i = 0; i < count; i++) {
            const struct counter *counter = counter_in(&sampler->counters_by_id, ready[i].data.u64);
            if (!ready[i].data.u64) {
                eventfd_read(descriptor_checked(sampler->request_fd), &(eventfd_t){0});
            } else if (counter && ready[i].events & EPOLLHUP) {
                channel_stop_polling(sampler, counter);
                counter->channel->has_ended = counter->channel->cpu < 0;
            }
        }
        if (count < (int)LENGTH_OF(ready))
            return;
    }
}

/* Whether the ring's next record belongs in this drain. One that is newer than the drain may depend
 * on another that came too late for it, so it is put off, but only once: clocks may disagree. */
static bool is_due(const struct channel *channel, uint64_t horizon, uint64_t *time)
{
    const struct ring *ring = &channel->ring;
    if (ring->tail == ring->head)
        return false;
    struct perf_event_header header;
    memcpy(&header, &(uint64_t){ring_peek(ring, 0)}, sizeof header);
    bool is_sample = header.type == PERF_RECORD_SAMPLE;
    *time = ring_peek(ring, is_sample ? SAMPLE_TIME_FROM_START : header.size - OTHER_TIME_FROM_END);
    return *time <= horizon || channel->has_ended ||
           channel->overdue_head - ring->tail - 1 < ring->size;
}

static void sift_down(struct sampler *sampler, size_t parent)
{
    struct queued_channel *heap = sampler->queue.items;
    for (size_t child; (child = 2 * parent + 1) < sampler->queue.count; parent = child) {
        child += child + 1 < sampler->queue.count && heap[child + 1].time < heap[child].time;
        if (heap[parent].time <= heap[child].time)
            return;
        heap[child] = EXCHANGE(heap[parent], heap[child]);
    }
}

static int fill_queue(struct sampler *sampler, uint64_t horizon)
{
    sampler->queue.count = 0;
    ARRAY_EACH (each, &sampler->channels) {
        struct queued_channel queued = {.channel = *each};
        struct ring *ring = &queued.channel->ring;
        queued.channel->is_in_batch = false;
        queued.channel->overdue_head = ring->head;
        if (ring->page && ring_begin(ring) && is_due(queued.channel, horizon, &queued.time) &&
            !ARRAY_PUSH(&sampler->queue, queued))
            return -ENOMEM;
    }
    for (size_t i = sampler->queue.count / 2; i--;)
        sift_down(sampler, i);
    return 0;
}

static uint64_t period_at(struct counter *counter, uint64_t time)
{
    size_t passed = 0;
    while (passed < counter->changes.count && counter->changes.items[passed].time < time)
        counter->period = counter->changes.items[passed++].period;
    if (passed) {
        counter->changes.count -= passed;
        memmove(counter->changes.items, counter->changes.items + passed,
                counter->changes.count * sizeof *counter->changes.items);
    }
    return counter->period;
}

static size_t find_increases(const struct sampler *sampler, const struct perf_event_attr *attr,
                             const struct sample *sample, uint64_t increases[GROUP_LIMIT])
{
    struct counter_reader reader = counter_reader_over(attr->read_format, sample->counters);
    struct counter_value now;
    size_t count = 0;
    while (count < GROUP_LIMIT && counter_reader_next(&reader, &now)) {
        struct counter *counter = counter_in(&sampler->counters_by_id, now.id);
        bool has_risen = counter && now.value > counter->sampled_value;
        increases[count++] =
            has_risen ? now.value - EXCHANGE(counter->sampled_value, now.value) : 0;
    }
    return count;
}

static int visit_sample(struct sampler *sampler, struct counter *counter,
                        struct drained_record drained, const struct sampler_visitor *visitor)
{
    struct sampled_event *event = &sampler->events.items[counter->event];
    struct channel *channel = counter->channel;
    struct sample sample;
    if (!sample_decode(&event->attr, record_body(drained.record), &sample)) {
        channel->ring.corruptions++;
        return 0;
    }
    sample.period = period_at(counter, sample.origin.time) ?: sample.period;
    uint64_t increases[GROUP_LIMIT];
    if (event->attr.sample_type & PERF_SAMPLE_READ) {
        drained.increase_count = find_increases(sampler, &event->attr, &sample, increases);
        drained.increases = increases;
    }
    channel->owner.batches += !EXCHANGE(channel->is_in_batch, true);
    channel->owner.kept++;
    event->kept++;
    drained.sample = &sample;
    return visitor->record(visitor->context, &drained);
}

static void note_loss(struct sampler *sampler, const struct counter *counter,
                      const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    if (record->type == PERF_RECORD_LOST) {
        if (sampler->is_loss_exact)
            return; /* the counter tells these, and those that never got a record */
        cursor_u64(&body);
    }
    uint64_t lost = cursor_u64(&body);
    sampler->events.items[counter->event].lost += lost;
    counter->channel->owner.lost += lost;
}

static int visit_next(struct sampler *sampler, struct channel *channel,
                      const struct sampler_visitor *visitor)
{
    const struct perf_event_header *record =
        ring_next(&channel->ring, sampler->scratch, sizeof sampler->scratch);
    if (!record)
        return 0;
    uint64_t id = 0;
    sample_peek_id(&sampler->events.items[0].attr, record->type, record_body(record), &id);
    struct counter *counter = counter_in(&sampler->counters_by_id, id);
    if (!counter) {
        channel->ring.corruptions++;
        return 0;
    }
    struct drained_record drained = {record, counter->event, .owner = &channel->owner};
    if (record->type == PERF_RECORD_SAMPLE)
        return visit_sample(sampler, counter, drained, visitor);
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
        note_loss(sampler, counter, record);
        return 0;
    }
    sampler->events.items[counter->event].throttles += record->type == PERF_RECORD_THROTTLE;
    return visitor->record(visitor->context, &drained);
}

static int merge(struct sampler *sampler, const struct sampler_visitor *visitor)
{
    uint64_t horizon = clock_now_ns();
    TRY(fill_queue(sampler, horizon));
    sampler->wakeups += sampler->queue.count > 0;
    while (sampler->queue.count) {
        struct queued_channel *oldest = sampler->queue.items;
        int code = visit_next(sampler, oldest->channel, visitor);
        ring_release(&oldest->channel->ring);
        TRY(code);
        if (!is_due(oldest->channel, horizon, &oldest->time))
            *oldest = sampler->queue.items[--sampler->queue.count];
        sift_down(sampler, 0);
    }
    return 0;
}

static int finish_batch_stats(struct sampler *sampler, const struct sampler_visitor *visitor)
{
    for (size_t i = sampler->channels.count; i--;) {
        struct channel *channel = sampler->channels.items[i];
        sampler->corruptions += EXCHANGE(channel->ring.corruptions, 0);
        channel_forget_probes(sampler, channel);
        if (!channel->has_ended)
            continue;
        channel_update_stats(sampler, channel);
        struct ring_owner owner = channel->owner;
        channel_remove(sampler, i);
        if (visitor->owner_ended)
            TRY(visitor->owner_ended(visitor->context, &owner));
    }
    return 0;
}

int sampler_drain(struct sampler *sampler, const struct sampler_visitor *visitor)
{
    sampler->drainer = gettid();
    LOCK(sampler);
    /* A request that is taken here was made before the drain is numbered, so the drain meets it. */
    take_wakeups(sampler);
    uint32_t drain = ++sampler->drains_begun;
    int code = merge(sampler, visitor) ?: finish_batch_stats(sampler, visitor);
    thread_stop_end_drain(sampler, drain);
    return code;
}
