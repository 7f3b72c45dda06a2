#include "record/collector.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/process/crowding.h"
#include "os/process/low_latency.h"
#include "sample/attribute.h"

#include <sched.h>
#include <sys/eventfd.h>

#define LOOK_FOR_CROWD_NS (10 * NS_PER_MS)
/* New programs and mappings wake the thread at once, but in the long run only this often. */
#define MAPPING_WAKE_NS (10 * NS_PER_MS)
#define MAPPING_BURST_NS (20 * MAPPING_WAKE_NS)

enum {
    SHORTEST_INTERVAL_MS = 2,
    LONGEST_INTERVAL_MS = 128,
    /* Past this the rings are left to fill, and the kernel counts what it drops. */
    QUEUE_LIMIT = 32 << 20,
    CROWDED_QUEUE_LIMIT = 128 << 20, /* the recorder may then wait a second for its turn */
    /* Waking the recorder costs more than most batches do, so small batches are saved up. */
    WORTH_WAKING_SIZE = 256 << 10,
    SPARE_ROOM_FACTOR = 4,
    WORD = sizeof(uint64_t)
};

/* The record is: what precedes the stack, its room, the room's bytes, how many were used,
 * the rest. */
static uint8_t *copy_without_padding(uint8_t *to, const struct drained_record *drained)
{
    const struct sample *sample = drained->sample;
    const uint8_t *start = (const uint8_t *)drained->record, *stack = sample->stack.at;
    const uint8_t *rest = stack + sample->stack_room + WORD;
    uint64_t used = cursor_left(&sample->stack) / WORD * WORD;
    uint8_t *end = mempcpy(to, start, stack - WORD - start);
    end = mempcpy(end, &used, WORD);
    end = mempcpy(end, stack, used);
    end = mempcpy(end, &used, used ? WORD : 0);
    end = mempcpy(end, rest, start + drained->record->size - rest);
    ((struct perf_event_header *)to)->size = end - to;
    return end;
}

static int enqueue(void *context, const struct drained_record *drained)
{
    struct collector *collector = context;
    collected_list *queue = &collector->queue;
    const struct sample *sample = drained->sample;
    size_t increases_size = drained->increase_count * sizeof *drained->increases;
    size_t most = sizeof(struct collected) + increases_size + drained->record->size;
    if (!ARRAY_RESERVE(queue, queue->count + most))
        return -ENOMEM;
    struct collected *entry = (void *)(queue->items + queue->count);
    *entry = (struct collected){.event = drained->event,
                                .increase_count = drained->increase_count,
                                .stack_room = sample ? sample->stack_room : 0,
                                .period = sample ? sample->period : 0};
    if (increases_size)
        memcpy(entry->increases, drained->increases, increases_size);
    uint8_t *record = (uint8_t *)entry->increases + increases_size;
    uint8_t *end = sample && sample->stack_room
                       ? copy_without_padding(record, drained)
                       : mempcpy(record, drained->record, drained->record->size);
    entry->size = end - (uint8_t *)entry;
    queue->count += entry->size;
    collector->new_tasks +=
        (drained->record->type == PERF_RECORD_FORK) - (drained->record->type == PERF_RECORD_EXIT);
    collector->has_mappings |=
        drained->record->type == PERF_RECORD_MMAP2 || drained->record->type == PERF_RECORD_COMM;
    return 0;
}

/* Returns the size of the queue. */
static size_t drain(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    const struct sampler_visitor visitor = {.record = enqueue, .context = collector};
    if (!collector->failure)
        collector->failure = sampler_drain(collector->sampler, &visitor);
    size_t size = collector->queue.count;
    pthread_mutex_unlock(&collector->lock);
    return size;
}

static void read_stats(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    size_t count = collector->sampler->events.count;
    if (ARRAY_RESERVE(&collector->stats, count)) {
        sampler_update_stats(collector->sampler, collector->stats.items);
        collector->stats.count = count;
    }
    pthread_mutex_unlock(&collector->lock);
}

static bool meets_crowd(struct collector *collector)
{
    uint64_t now = clock_now_ns();
    if (now < collector->next_look_ns)
        return false;
    bool is_crowded = crowding_is_near(collector->cpus, collector->new_tasks);
    collector->next_look_ns = is_crowded ? UINT64_MAX : now + LOOK_FOR_CROWD_NS;
    return is_crowded;
}

/* For how long the rings are sure to need no drain; 0 if that can't be known. */
static int safe_rest_ms(const struct sampler *sampler)
{
    uint64_t bytes_per_second = 1;
    ARRAY_EACH (event, &sampler->events) {
        const struct perf_event_attr *attr = &event->attr;
        if (attr->context_switch || attr->mmap_data)
            return 0;
        if (event->is_tracking || event->is_only_read)
            continue;
        if (!attr->freq && !attribute_is_clock(attr))
            return 0;
        uint64_t rate = attr->freq ? attr->sample_freq : NS_PER_SECOND / attr->sample_period;
        bytes_per_second += rate * attribute_sample_size(attr);
    }
    const uint64_t margin = 6;
    uint64_t span_ms = sampler->smallest_ring * getpagesize() * 1000 / bytes_per_second;
    return sampler->options.is_per_thread ? 0 : MIN(span_ms / margin, MAPPING_WAKE_NS / NS_PER_MS);
}

/* A shell script can start a thousand programs a second, and waking for each would slow it. */
static void rest_after_mappings(struct collector *collector)
{
    uint64_t now = clock_now_ns();
    collector->mapping_debt_ns =
        MIN(MAX(collector->mapping_debt_ns, now), now + MAPPING_BURST_NS) + MAPPING_WAKE_NS;
    if (collector->mapping_debt_ns > now + MAPPING_BURST_NS)
        poll(&(struct pollfd){collector->wake_fd, POLLIN, 0}, 1, collector->rest_ms);
}

/* Returns at the end, and once before that if the machine becomes crowded. */
static void drain_often(void *context)
{
    struct collector *collector = context;
    for (size_t queued = 0; !collector->is_stopping && !collector->failure;) {
        bool is_full = queued >= (collector->is_ahead ? CROWDED_QUEUE_LIMIT : QUEUE_LIMIT);
        struct pollfd waits[] = {{collector->wake_fd, POLLIN, 0},
                                 {is_full ? -1 : collector->sampler->poll_fd, POLLIN, 0}};
        int interval = collector->interval_ms;
        bool is_late = !poll(waits, LENGTH_OF(waits), is_full ? -1 : interval);
        if (waits[0].revents)
            eventfd_read(collector->wake_fd, &(eventfd_t){0});
        collector->interval_ms = MIN(collector->interval_ms * 2, LONGEST_INTERVAL_MS);
        queued = drain(collector);
        bool is_urgent = is_late || interval < LONGEST_INTERVAL_MS || collector->has_mappings;
        if (queued >= WORTH_WAKING_SIZE || (queued && is_urgent) || collector->failure)
            eventfd_write(collector->ready_fd, 1);
        if (atomic_exchange(&collector->wants_stats, false))
            read_stats(collector);
        if (EXCHANGE(collector->has_mappings, false))
            rest_after_mappings(collector);
        if (meets_crowd(collector))
            return;
    }
}

static void *collect(void *context)
{
    struct collector *collector = context;
    low_latency_raise_priority();
    cpu_set_t allowed; /* a crowd may be confined to the same few CPUs as we are */
    collector->cpus =
        sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    /* Threads that wait for the drain lose nothing if it is late. */
    collector->next_look_ns = sampler_stops_threads(&collector->sampler->options) ? UINT64_MAX : 0;
    drain_often(collector);
    collector->is_ahead = true;
    if (!collector->is_stopping)
        crowding_run_ahead(drain_often, collector);
    collector->is_ahead = false;
    return NULL;
}

int collector_start(struct collector *collector, struct sampler *sampler, tly_error *error)
{
    *collector = (struct collector){.sampler = sampler,
                                    .ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                    .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                    .interval_ms = SHORTEST_INTERVAL_MS,
                                    .rest_ms = safe_rest_ms(sampler),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    int code = collector->ready_fd < 0 || collector->wake_fd < 0
                   ? errno
                   : pthread_create(&collector->thread, NULL, collect, collector);
    collector->is_running = !code;
    return code ? FAIL_SYSTEM(error, code, "cannot start collecting samples") : 0;
}

int collector_take(struct collector *collector, collected_list *batch, tly_error *error)
{
    eventfd_read(collector->ready_fd, &(eventfd_t){0});
    batch->count = 0;
    pthread_mutex_lock(&collector->lock);
    *batch = EXCHANGE(collector->queue, *batch);
    pthread_mutex_unlock(&collector->lock);
    if (batch->count >= QUEUE_LIMIT)
        eventfd_write(collector->wake_fd, 1);
    return collector->failure ? FAIL_SYSTEM(error, collector->failure, "cannot queue samples") : 0;
}

/* In a crowd, a recorder that lost its turn while it held the sampler would hold up the drain. */
void collector_update_stats(struct collector *collector, struct sampled_event *events)
{
    if (!collector->is_ahead) {
        sampler_update_stats(collector->sampler, events);
        return;
    }
    HOLD_LOCK(&collector->lock);
    ARRAY_EACH (event, &collector->stats)
        *events++ = *event;
    collector->stats.count = 0;
    collector->wants_stats = true;
}

void collector_shrink(struct collector *collector, collected_list *batch)
{
    if (collector->is_ahead)
        return;
    HOLD_LOCK(&collector->lock);
    collected_list *queue = &collector->queue;
    size_t needed = MAX(batch->count + queue->count, WORTH_WAKING_SIZE);
    if (MAX(batch->capacity, queue->capacity) <= SPARE_ROOM_FACTOR * needed)
        return;
    array_free(batch);
    if (!queue->count)
        array_free(queue);
}

void collector_drain(struct collector *collector)
{
    if (collector->is_ahead)
        eventfd_write(collector->wake_fd, 1);
    else
        drain(collector);
}

void collector_hurry(struct collector *collector)
{
    collector->interval_ms = SHORTEST_INTERVAL_MS;
}

static void end_thread(struct collector *collector)
{
    if (!EXCHANGE(collector->is_running, false))
        return;
    collector->is_stopping = true;
    eventfd_write(collector->wake_fd, 1);
    pthread_join(collector->thread, NULL);
}

void collector_stop(struct collector *collector)
{
    end_thread(collector);
    drain(collector);
    drain(collector); /* for any records that the first put off */
}

void collector_free(struct collector *collector)
{
    if (!collector->sampler)
        return;
    end_thread(collector);
    guard_close(&collector->ready_fd);
    guard_close(&collector->wake_fd);
    array_free(&collector->queue);
    array_free(&collector->stats);
}
