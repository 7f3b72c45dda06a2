/* Reading the buffer that the kernel writes an event's records to. One reader at a time. All but
 * ring_map and ring_unmap may be called from a signal handler. */
#pragma once

#include "base/cursor.h"
#include "os/perf/kernel.h"

enum {
    RECORD_SIZE_LIMIT = UINT16_MAX
};

struct ring {
    struct perf_event_mmap_page *page;
    const uint8_t *data;
    size_t size;
    uint64_t tail, head;  /* the part of the current batch that is still to be read */
    uint64_t wild_head;   /* an impossible one from the last batch, or 0 */
    uint64_t corruptions; /* batches dropped, whole or in part, for an impossible head or size */
};

/* `pages` is a power of two. -EPERM means that too much memory is locked. */
int ring_map(struct ring *ring, int fd, size_t pages);
/* Takes a zeroed ring too. */
void ring_unmap(struct ring *ring);

/* Makes a batch of all that the kernel has written and ring_next has not given. False if that is
 * nothing. */
bool ring_begin(struct ring *ring);
/* The batch's next record, or NULL at its end. One that wraps is joined in `scratch`, which is
 * 8-byte aligned and holds the largest record that the event can write. */
const struct perf_event_header *ring_next(struct ring *ring, void *scratch, size_t scratch_size);
/* The next record's 64-bit word at `offset`, without moving on. */
static inline uint64_t ring_peek(const struct ring *ring, size_t offset)
{
    uint64_t word;
    memcpy(&word, ring->data + ((ring->tail + offset) & (ring->size - sizeof word)), sizeof word);
    return word;
}
/* How many more bytes the kernel can write. Any thread may ask. */
size_t ring_room(const struct ring *ring);
/* Gives the kernel back the room of the records that ring_next gave. */
void ring_release(struct ring *ring);

static inline struct cursor record_body(const struct perf_event_header *record)
{
    return cursor_over(record + 1, record->size - sizeof *record);
}

static inline bool record_is_in_kernel(const struct perf_event_header *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
}
