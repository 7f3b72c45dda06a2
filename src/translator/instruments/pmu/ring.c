#include "translator/instruments/pmu/ring.h"

#include "translator/instruments/pmu/attribute.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/socket.h"

#include <sys/mman.h>

/* Wide enough never to wrap, and not so wide that a mask made by shifting would fail. */
enum {
    COUNTER_BITS = 63
};

static struct perf_event_mmap_page *page_of(const struct ring *ring)
{
    return arena_slab(arena, ring->slab);
}

static struct event *owner_of(struct event *event)
{
    return event_at(event->output) ?: event;
}

struct ring *ring_of(struct event *event)
{
    return owner_of(event)->ring.slab ? &owner_of(event)->ring : NULL;
}

static uint32_t task_of(const struct event *event)
{
    return event->root_counter ? counter_at(event->root_counter)->task : 0;
}

int ring_redirect(struct event *event, struct event *output)
{
    if (event->ring.mapping_count ||
        (output && (output == event || !ring_of(output) || output->cpu != event->cpu ||
                    (event->cpu < 0 && task_of(output) != task_of(event)) ||
                    attribute_clock(&output->attr) != attribute_clock(&event->attr))))
        return -EINVAL;
    event->output = output ? event_number(owner_of(output)) : 0;
    return 0;
}

int ring_pause(struct event *event, bool is_paused)
{
    struct ring *ring = ring_of(event);
    if (!ring || !ring->size)
        return -EINVAL;
    ring->is_paused = is_paused;
    return 0;
}

int ring_create(struct event *event)
{
    event->ring.slab = pmu_take_slabs(PAGE_BYTES + event->ring.size);
    ring_update_page(event);
    return event->ring.slab ? 0 : -ENOMEM;
}

int ring_show(const struct ring *ring, uint64_t address, int protection)
{
    size_t size = PAGE_BYTES + ring->size;
    if (is_failure(SYSTEM(mremap, page_of(ring), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, address)))
        return -ENOMEM;
    SYSTEM(mprotect, address, size, protection);
    SYSTEM(madvise, address, size, MADV_DONTFORK);
    return 0;
}

void ring_free(struct event *event)
{
    if (event->ring.slab)
        pmu_release_slabs(event->ring.slab, PAGE_BYTES + event->ring.size);
    event->ring = (struct ring){0};
    EVENTS_EACH (other)
        if (other->output == event_number(event))
            other->output = 0;
}

/* While the event counts, its register holds the whole count. */
void ring_update_page(struct event *event)
{
    if (!event->ring.slab)
        return;
    volatile struct perf_event_mmap_page *page = page_of(&event->ring);
    struct counter *root = counter_at(event->root_counter);
    struct reading reading = root ? counter_read(root, true) : event->ended;
    bool is_counting =
        root && counter_is_counting(root) && event_code_is_hardware(event->attr.type);
    page->lock++;
    page->index = is_counting ? event->root_counter : 0;
    page->offset = is_counting ? 0 : (int64_t)reading.of[QUANTITY_COUNT];
    page->time_enabled = reading.of[QUANTITY_ENABLED_NS];
    page->time_running = reading.of[QUANTITY_RUNNING_NS];
    page->cap_bit0_is_deprecated = page->cap_user_rdpmc = true;
    page->pmc_width = COUNTER_BITS;
    page->size = offsetof(struct perf_event_mmap_page, __reserved);
    page->data_offset = PAGE_BYTES;
    page->data_size = event->ring.size;
    page->lock++;
}

bool ring_has_room(const struct ring *ring, size_t size)
{
    uint64_t used = ring->overwrites
                        ? 0
                        : ring->head - __atomic_load_n(&page_of(ring)->data_tail, __ATOMIC_ACQUIRE);
    return !ring->is_paused && used < ring->size && size < ring->size - used;
}

static bool is_wakeup_due(const struct event *event, const struct event *owner, bool is_sample)
{
    const struct ring *ring = &owner->ring;
    uint32_t watermark = owner->attr.watermark ? MIN(owner->attr.wakeup_watermark, ring->size) : 0;
    return ring->head - ring->head_at_wakeup > (watermark ?: ring->size / 2) ||
           (is_sample && !event->attr.watermark && event->attr.wakeup_events &&
            ring->samples_since_wakeup >= event->attr.wakeup_events);
}

void ring_write(struct event *event, const struct perf_event_header *record)
{
    struct event *owner = owner_of(event);
    struct ring *ring = &owner->ring;
    char *data = (char *)page_of(ring) + PAGE_BYTES;
    size_t place = ring->head % ring->size, first = MIN(record->size, ring->size - place);
    memcpy(data + place, record, first);
    memcpy(data, (const char *)record + first, record->size - first);
    ring->head += record->size;
    __atomic_store_n(&page_of(ring)->data_head, ring->head, __ATOMIC_RELEASE);

    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    ring->samples_since_wakeup += is_sample;
    if (!is_wakeup_due(event, owner, is_sample))
        return;
    ring->head_at_wakeup = ring->head;
    ring->samples_since_wakeup = 0;
    EVENTS_EACH (other) {
        if (owner_of(other) == owner) {
            other->has_news = true;
            socket_wake(other);
        }
    }
}
