#include "perfdata/order.h"

#include "base/scope.h"

enum {
    RUN_LIMIT = 1 << 16 /* a run is freed whole, so a long one is kept in pieces */
};

/* The record's body follows, padded to 8 bytes. */
struct queued {
    uint64_t time, offset;
    uint32_t event;
    uint16_t misc, size;
    uint32_t type;
    bool swapped;
};

struct order_run {
    ARRAY(uint8_t) bytes;
    size_t at;
    uint64_t first_time, last_time, number;
};

static void run_free(struct order_run *run)
{
    if (run)
        array_free(&run->bytes);
    free(run);
}

static bool comes_first(const struct order_run *a, const struct order_run *b)
{
    return a->first_time != b->first_time ? a->first_time < b->first_time : a->number < b->number;
}

static void sift_up(struct order_run **heap, size_t position)
{
    for (; position && comes_first(heap[position], heap[(position - 1) / 2]);
         position = (position - 1) / 2)
        heap[position] = EXCHANGE(heap[(position - 1) / 2], heap[position]);
}

static void sift_down(struct order_run **heap, size_t count)
{
    for (size_t position = 0, child; (child = 2 * position + 1) < count; position = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], heap[position]))
            break;
        heap[position] = EXCHANGE(heap[child], heap[position]);
    }
}

static size_t size_of(const struct order_run *run)
{
    return sizeof *run + run->bytes.capacity;
}

static int start_run(struct order_queue *queue, uint64_t time, size_t size)
{
    if (!queue->spare && !(queue->spare = calloc(1, sizeof *queue->spare)))
        return -ENOMEM;
    struct order_run *run = queue->spare;
    if (!ARRAY_RESERVE(&run->bytes, size) || !ARRAY_PUSH(&queue->heap, run))
        return -ENOMEM;
    run->bytes.count = run->at = 0;
    run->first_time = time;
    run->number = queue->run_count++;
    sift_up(queue->heap.items, queue->heap.count - 1);
    queue->open = TAKE(queue->spare);
    queue->size += size_of(run);
    return 0;
}

int order_push(struct order_queue *queue, uint64_t time, const struct perfdata_record *record)
{
    size_t body_size = cursor_left(&record->body);
    size_t size = sizeof(struct queued) + roundup(body_size, 8);
    struct order_run *run = queue->open;
    if (!run || time < run->last_time)
        TRY(start_run(queue, time, size));
    else if (run->bytes.count + size > RUN_LIMIT)
        TRY(start_run(queue, time, MAX(size, RUN_LIMIT)));
    run = queue->open;

    size_t before = size_of(run);
    if (!ARRAY_RESERVE(&run->bytes, run->bytes.count + size))
        return -ENOMEM;
    queue->size += size_of(run) - before;
    struct queued *queued = (struct queued *)(run->bytes.items + run->bytes.count);
    *queued = (struct queued){time,      record->offset, record->event,       record->misc,
                              body_size, record->type,   record->body.swapped};
    memcpy(queued + 1, record->body.at, body_size);
    run->bytes.count += size;
    run->last_time = time;
    return 0;
}

static void retire_first_run(struct order_queue *queue)
{
    struct order_run *run = queue->heap.items[0];
    queue->heap.items[0] = queue->heap.items[--queue->heap.count];
    queue->size -= size_of(run);
    if (queue->open == run)
        queue->open = NULL;
    run_free(EXCHANGE(queue->spare, run));
}

bool order_pop(struct order_queue *queue, uint64_t limit, struct perfdata_record *record)
{
    if (!queue->heap.count || queue->heap.items[0]->first_time > limit)
        return false;
    struct order_run *run = queue->heap.items[0];
    const struct queued *queued = (const struct queued *)(run->bytes.items + run->at);
    *record = (struct perfdata_record){queued->type, queued->misc, queued->event, queued->offset,
                                       cursor_over(queued + 1, queued->size)};
    record->body.swapped = queued->swapped;
    run->at += sizeof *queued + roundup(queued->size, 8);
    if (run->at < run->bytes.count)
        run->first_time = ((const struct queued *)(run->bytes.items + run->at))->time;
    else
        retire_first_run(queue);
    sift_down(queue->heap.items, queue->heap.count);
    return true;
}

void order_free(struct order_queue *queue)
{
    ARRAY_EACH (run, &queue->heap)
        run_free(*run);
    array_free(&queue->heap);
    run_free(queue->spare);
    *queue = (struct order_queue){0};
}
