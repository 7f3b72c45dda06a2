#include "translator/instruments/pmu/mapping.h"

#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/ring.h"

#include <sys/mman.h>

struct ring_mapping {
    uint64_t start, end, serial;
};

static ARRAY(struct ring_mapping) ring_mappings;

/* One that is too large is refused as if it passed the limit on locked memory. */
static int check_mapping(const struct event *event, uint64_t size, const long arguments[6])
{
    uint64_t data_size = size - PAGE_BYTES;
    if (!(arguments[3] & MAP_SHARED) || arguments[5] || !size || data_size & (data_size - 1) ||
        (event->cpu < 0 && event->attr.inherit) || event->output ||
        (event->ring.slab && event->ring.size != data_size))
        return -EINVAL;
    return data_size > MAX_RING_BYTES ? -EPERM : 0;
}

/* Returns whether the ring is ours. */
static int prepare(uint64_t serial, uint64_t size, const long arguments[6])
{
    HOLD_PMU_LOCK;
    const struct event *event = event_with_serial(serial);
    if (!event || (event->is_kernels && !event->ring.slab))
        return false;
    return check_mapping(event, size, arguments) ?: true;
}

static void release_ring(struct event *event)
{
    if (!event || !event->ring.mapping_count || --event->ring.mapping_count)
        return;
    ring_free(event);
    event_release(event);
}

static int hold_ring(const struct ring_mapping *mapping, int protection, bool is_ours)
{
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(mapping->serial);
    if (!event)
        return is_ours ? -EBADF : 0;
    struct ring *ring = &event->ring;
    uint64_t mapper = process_of(thread_current()->task);
    if (!ring->mapping_count)
        *ring = (struct ring){.size = mapping->end - mapping->start - PAGE_BYTES,
                              .address = mapping->start,
                              .protection = protection,
                              .mapper = mapper,
                              .overwrites = !(protection & PROT_WRITE)};
    ring->mapping_count++;
    ring->mapper = ring->mapper == mapper ? mapper : 0;
    if (!is_ours)
        return 0;
    event_note_use(event);
    int code = (ring->slab ? 0 : ring_create(event)) ?: ring_show(ring, mapping->start, protection);
    if (code)
        release_ring(event);
    return code;
}

/* For one of our rings, an anonymous mapping finds the place. */
long pmu_mmap(struct thread *thread, uint64_t serial, const long given[6])
{
    uint64_t size = round_up(given[1], PAGE_BYTES);
    int is_ours = prepare(serial, size, given);
    TRY(is_ours);
    const long anonymous[6] = {given[0], given[1], given[2], given[3] | MAP_ANONYMOUS, -1};
    long start = dispatch_call(thread, SYS_mmap, is_ours ? anonymous : given);
    if (is_failure(start))
        return start;
    struct ring_mapping mapping = {start, start + size, serial};
    int code = hold_ring(&mapping, given[2], is_ours);
    if (code) {
        SYSTEM(munmap, start, size);
        return code;
    }
    HOLD_IMAGE_LOCK;
    CHECKED_PUSH(&ring_mappings, mapping);
    return start;
}

void pmu_unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    for (size_t i = ring_mappings.count; is_for_good && i--;) {
        struct ring_mapping *mapping = &ring_mappings.items[i];
        if (start > mapping->start || end < mapping->end)
            continue;
        HOLD_PMU_LOCK;
        release_ring(event_with_serial(mapping->serial));
        *mapping = ring_mappings.items[--ring_mappings.count];
    }
}

void pmu_forget_mappings(void)
{
    ring_mappings.count = 0;
}
