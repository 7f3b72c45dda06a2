#include "translator/instruments/pmu/relay.h"

#include "translator/instruments/pmu/descriptors.h"
#include "translator/instruments/pmu/record.h"
#include "translator/instruments/pmu/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

struct relay {
    uint64_t source, owner; /* the serial numbers of the events with the two rings */
    struct perf_event_mmap_page *page;
    size_t size; /* of the data */
};

static struct relay *relays;
static _Atomic size_t relay_count;

/* The source's ring gets the size of the owner's. Mapping one again gives the same ring. */
static int add_relay(const struct event *source, const struct event *owner)
{
    size_t size = owner->ring.size;
    if (!size || relay_count == MAX_EVENTS)
        return -EINVAL;
    void *page = reserve(PAGE_BYTES + size);
    long start = SYSTEM(mmap, page, PAGE_BYTES + size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED, descriptor_of(source), 0);
    if (is_failure(start)) {
        release(page, PAGE_BYTES + size);
        return (int)start;
    }
    relays = relays ?: reserve(MAX_EVENTS * sizeof *relays);
    relays[relay_count++] = (struct relay){source->serial, owner->serial, page, size};
    return 0;
}

/* Replaces the program's mapping of the kernel's ring. */
static int take_over(struct event *owner)
{
    struct ring *ring = &owner->ring;
    if (ring->mapping_count != 1 || ring->mapper != process_of(thread_current()->task) ||
        ring->overwrites || ring->size > MAX_RING_BYTES)
        return -EINVAL;
    TRY(add_relay(owner, owner));
    int code = ring_create(owner) ?: ring_show(ring, ring->address, ring->protection);
    if (code)
        ring_free(owner);
    return code;
}

/* The kernel's further events join the first one's ring. */
static int attach(const struct event *source, const struct event *owner)
{
    for (size_t i = 0; i < relay_count; i++) {
        const struct event *first = event_with_serial(relays[i].source);
        if (first && relays[i].owner == owner->serial)
            return SYSTEM(ioctl, descriptor_of(source), PERF_EVENT_IOC_SET_OUTPUT,
                          descriptor_of(first));
    }
    return add_relay(source, owner);
}

int relay_redirect(struct event *event, struct event *output)
{
    if (output && output->is_kernels && !ring_of(output))
        TRY(take_over(output));
    TRY(ring_redirect(event, output));
    int code = event->is_kernels ? attach(event, event_at(event->output)) : 0;
    if (code)
        event->output = 0;
    return code;
}

/* What does not fit stays where it is, so that the kernel counts any loss. */
static void move_records(const struct relay *relay, struct event *owner)
{
    const char *data = (char *)relay->page + PAGE_BYTES;
    uint64_t head = __atomic_load_n(&relay->page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = relay->page->data_tail; tail < head;) {
        const struct perf_event_header *header = (const void *)(data + tail % relay->size);
        if (!ring_has_room(&owner->ring, header->size))
            return;
        record_begin(header->type, header->misc);
        for (size_t at = sizeof *header; at < header->size; at += sizeof(uint64_t))
            record_add(*(const uint64_t *)(data + (tail + at) % relay->size));
        tail += header->size;
        __atomic_store_n(&relay->page->data_tail, tail, __ATOMIC_RELEASE);
        ring_write(owner, record_made());
    }
}

void relays_run(void)
{
    if (!relay_count)
        return;
    HOLD_PMU_LOCK;
    for (size_t i = relay_count; i--;) {
        struct event *owner = event_with_serial(relays[i].owner);
        if (owner && owner->ring.slab) {
            move_records(&relays[i], owner);
        } else {
            release(relays[i].page, PAGE_BYTES + relays[i].size);
            relays[i] = relays[--relay_count];
        }
    }
}

void relays_forget(void)
{
    relay_count = 0;
}
