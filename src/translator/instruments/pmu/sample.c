/* The records that hold counts. A sample's address is that of the instruction that overflowed the
 * counter, and its registers and stack are those that the instruction left. */
#include "translator/core/arch.h"
#include "translator/instruments/pmu/reading.h"
#include "translator/instruments/pmu/record.h"
#include "translator/instruments/pmu/ring.h"

enum {
    ROOM_AFTER_STACK = 512
};

#define UNKNOWN_DATA_SOURCE                                                                        \
    (PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |     \
     PERF_MEM_S(TLB, NA))

static void add_if(uint64_t is_wanted, uint64_t word)
{
    if (is_wanted)
        record_add(word);
}

/* If they can't be had, the record is lost. */
static bool add_counts(struct counter *counter)
{
    uint64_t words[MAX_READ_WORDS];
    size_t size = reading_format(event_at(counter->event), counter, words) * sizeof *words;
    memcpy(record_extend(size), words, size);
    if (!size)
        record_lose(event_at(counter->event));
    return size;
}

void final_counts_write(struct counter *counter)
{
    struct record_origin origin = record_origin_of(counter);
    record_begin(PERF_RECORD_READ, 0);
    record_add_pair(origin.task->pid, origin.task->tid);
    if (!add_counts(counter))
        return;
    record_add_origin(&origin);
    record_send(&origin);
}

/* By frame pointers, as the kernel does. */
static void add_call_chain(const struct thread *thread, const struct perf_event_attr *attr,
                           struct sample_place place)
{
    uint64_t *count = record_extend(sizeof *count);
    *count = 0;
    if (attr->exclude_callchain_user)
        return;
    record_add(PERF_CONTEXT_USER);
    ++*count;
    uint64_t most = attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
    struct {
        uint64_t next, return_address;
    } frame = {thread->registers[REGISTER_FRAME], place.address};
    do
        record_add(frame.return_address);
    while (++*count <= most && !place.is_exiting &&
           !copy_checked(&frame, (void *)frame.next, sizeof frame));
}

static void add_registers(const struct thread *thread, uint64_t mask)
{
    record_add(PERF_SAMPLE_REGS_ABI_64);
    for (; mask; mask &= mask - 1)
        record_add(registers_sample(thread, __builtin_ctzll(mask)));
}

static void add_stack(const struct thread *thread, size_t wanted)
{
    size_t size = MIN(wanted, record_room() - ROOM_AFTER_STACK), copied = 0;
    record_add(size);
    char *copy = memset(record_extend(size), 0, size);
    uint64_t top = thread->registers[REGISTER_SP];
    for (size_t piece; copied < size; copied += piece) {
        piece = MIN(size - copied, PAGE_BYTES - (top + copied) % PAGE_BYTES);
        if (copy_checked(copy + copied, (void *)(top + copied), piece))
            break;
    }
    add_if(size, copied);
}

void sample_write(const struct thread *thread, struct counter *counter, struct sample_place place)
{
    if (!ring_of(event_at(counter->event)))
        return;
    struct record_origin origin = record_origin_of(counter);
    const struct perf_event_attr *attr = &origin.event->attr;
    uint64_t type = attr->sample_type, id = origin.event->id;
    record_begin(PERF_RECORD_SAMPLE,
                 PERF_RECORD_MISC_USER | (attr->precise_ip ? PERF_RECORD_MISC_EXACT_IP : 0));
    add_if(type & PERF_SAMPLE_IDENTIFIER, id);
    add_if(type & PERF_SAMPLE_IP, place.address);
    if (type & PERF_SAMPLE_TID)
        record_add_pair(origin.task->pid, origin.task->tid);
    add_if(type & PERF_SAMPLE_TIME, origin.time);
    add_if(type & PERF_SAMPLE_ADDR, 0);
    add_if(type & PERF_SAMPLE_ID, id);
    add_if(type & PERF_SAMPLE_STREAM_ID, id);
    add_if(type & PERF_SAMPLE_CPU, origin.task->pmu.cpu);
    add_if(type & PERF_SAMPLE_PERIOD, counter->period);
    if (type & PERF_SAMPLE_READ && !add_counts(counter))
        return;
    if (type & PERF_SAMPLE_CALLCHAIN)
        add_call_chain(thread, attr, place);
    add_if(type & PERF_SAMPLE_RAW, sizeof(uint32_t)); /* a size, and that many bytes of 0 */
    if (type & PERF_SAMPLE_REGS_USER)
        add_registers(thread, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER)
        add_stack(thread, place.is_exiting ? 0 : attr->sample_stack_user);
    add_if(type & PERF_SAMPLE_WEIGHT_TYPE, 0);
    add_if(type & PERF_SAMPLE_DATA_SRC, UNKNOWN_DATA_SOURCE);
    add_if(type & PERF_SAMPLE_TRANSACTION, 0);
    if (type & PERF_SAMPLE_REGS_INTR)
        add_registers(thread, attr->sample_regs_intr);
    add_if(type & PERF_SAMPLE_PHYS_ADDR, 0);
    add_if(type & PERF_SAMPLE_CGROUP, 0);
    add_if(type & PERF_SAMPLE_DATA_PAGE_SIZE, 0);
    add_if(type & PERF_SAMPLE_CODE_PAGE_SIZE, PAGE_BYTES);
    record_send(&origin);
}
