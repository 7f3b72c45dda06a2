#include "os/perf/ring.h"

#include "base/error.h"

#include <sys/mman.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t pages)
{
    size_t page_size = getpagesize();
    *ring = (struct ring){0};
    TRY(kernel_perf_map(fd, (pages + 1) * page_size, PROT_READ | PROT_WRITE, &ring->page));
    ring->data = (const uint8_t *)ring->page + page_size;
    ring->size = pages * page_size;
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->page)
        kernel_perf_unmap(ring->page, ring->size + getpagesize());
    ring->page = NULL;
}

static void drop_batch(struct ring *ring)
{
    ring->corruptions++;
    ring->tail = ring->head;
    ring_release(ring);
}

bool ring_begin(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    if (ring->head - ring->tail <= ring->size && ring->head % sizeof(uint64_t) == 0) {
        ring->wild_head = 0;
    } else if (ring->wild_head && ring->head - ring->wild_head <= ring->size) {
        /* It has gone on from where it jumped to, so it is the tail that is wrong. */
        ring->tail = ring->wild_head;
        ring->wild_head = 0;
        ring_release(ring);
    } else {
        ring->corruptions++;
        ring->wild_head = ring->head;
        ring->head = ring->tail;
    }
    return ring->tail != ring->head;
}

const struct perf_event_header *ring_next(struct ring *ring, void *scratch, size_t scratch_size)
{
    if (ring->tail == ring->head)
        return NULL;
    size_t start = ring->tail & (ring->size - 1), to_edge = ring->size - start;
    const struct perf_event_header *record = (const void *)(ring->data + start);
    size_t size = start % sizeof(uint64_t) ? 0 : record->size;
    bool wraps = size > to_edge;
    if (!size || size % sizeof(uint64_t) || size > ring->head - ring->tail ||
        (wraps && size > scratch_size)) {
        drop_batch(ring);
        return NULL;
    }
    ring->tail += size;
    if (!wraps)
        return record;
    memcpy(scratch, record, to_edge);
    memcpy((uint8_t *)scratch + to_edge, ring->data, size - to_edge);
    return scratch;
}

void ring_release(struct ring *ring)
{
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

size_t ring_room(const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
    uint64_t used = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - tail;
    return used < ring->size ? ring->size - used : 0;
}
