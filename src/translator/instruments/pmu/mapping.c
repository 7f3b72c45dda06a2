#include "translator/instruments/pmu/mapping.h"

#include "translator/core/dispatch.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/ring.h"

#include <sys/mman.h>

struct ring_mapping {
    uint64_t start, end, serial;
};

static ARRAY(struct ring_mapping) ring_mappings;

/* Returns the ring's slab. One that is too large is refused as if it passed the limit on locking.
 */
static long hold_ring(uint64_t serial, uint64_t size, const long arguments[6], pid_t mapper)
{
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial);
    if (!event || event->is_kernels)
        return CALL_IS_KERNELS;
    struct ring *ring = &event->ring;
    uint64_t data_size = size - PAGE_BYTES;
    if (!(arguments[3] & MAP_SHARED) || arguments[5] || !size || data_size & (data_size - 1) ||
        (event->cpu < 0 && event->attr.inherit) || event->output ||
        (ring->slab && ring->size != data_size))
        return -EINVAL;
    if (size > SLAB_SIZE)
        return -EPERM;
    if (!ring->slab)
        *ring = (struct ring){pmu_take_slab(), data_size, .mapper = mapper,
                              .overwrites = !(arguments[2] & PROT_WRITE)};
    if (!ring->slab)
        return -ENOMEM;
    ring->mapping_count++;
    ring->mapper = ring->mapper == mapper ? mapper : 0;
    ring_update_page(event);
    return ring->slab;
}

static void release_ring(uint64_t serial)
{
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial);
    if (!event || --event->ring.mapping_count)
        return;
    ring_free(event);
    event_release(event);
}

/* An ordinary mapping finds the place, and the slab's pages then replace it. */
long pmu_mmap(struct thread *thread, uint64_t serial, const long arguments[6])
{
    uint64_t size = round_up(arguments[1], PAGE_BYTES);
    long slab = hold_ring(serial, size, arguments, thread->task->pid);
    TRY(slab);
    long start = dispatch_call(
        thread, SYS_mmap,
        (const long[6]){arguments[0], size, arguments[2], arguments[3] | MAP_ANONYMOUS, -1});
    if (!is_failure(start) && is_failure(SYSTEM(mremap, arena_slab(arena, slab), 0, size,
                                                MREMAP_MAYMOVE | MREMAP_FIXED, start))) {
        SYSTEM(munmap, start, size);
        start = -ENOMEM;
    }
    if (is_failure(start)) {
        release_ring(serial);
        return start;
    }
    SYSTEM(mprotect, start, size, arguments[2]);
    SYSTEM(madvise, start, size, MADV_DONTFORK);
    HOLD_IMAGE_LOCK;
    struct ring_mapping mapping = {start, start + size, serial};
    checked_memory(ARRAY_PUSH(&ring_mappings, mapping) ? ring_mappings.items : NULL);
    return start;
}

void pmu_unmapped(uint64_t start, uint64_t end, bool is_for_good)
{
    for (size_t i = ring_mappings.count; is_for_good && i--;) {
        struct ring_mapping *mapping = &ring_mappings.items[i];
        if (start > mapping->start || end < mapping->end)
            continue;
        release_ring(mapping->serial);
        *mapping = ring_mappings.items[--ring_mappings.count];
    }
}

void pmu_forget_mappings(void)
{
    ring_mappings.count = 0;
}
