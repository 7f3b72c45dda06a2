#include "os/perf/decode.h"

#include "base/array.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD,
    BRANCH_COUNTERS = 1U << 19, /* PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8 */
    FORMAT_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    SAMPLE_ID_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
    LAST_WORDS = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
                 PERF_SAMPLE_CODE_PAGE_SIZE,
};

static inline uint64_t word_if(struct cursor *cursor, uint64_t is_present)
{
    return is_present ? cursor_u64(cursor) : 0;
}

static inline size_t words_of(uint64_t fields)
{
    return (size_t)__builtin_popcountll(fields) * WORD;
}

static inline struct cursor take_items(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_part(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

static inline void take_thread_and_time(uint64_t type, struct cursor *body,
                                        struct sample_id *origin)
{
    origin->pid = type & PERF_SAMPLE_TID ? cursor_u32(body) : 0;
    origin->tid = type & PERF_SAMPLE_TID ? cursor_u32(body) : 0;
    origin->time = word_if(body, type & PERF_SAMPLE_TIME);
}

static inline void take_ids_and_cpu(uint64_t type, struct cursor *body, struct sample_id *origin)
{
    if (type & PERF_SAMPLE_ID)
        origin->id = cursor_u64(body);
    word_if(body, type & PERF_SAMPLE_STREAM_ID);
    origin->cpu = 0;
    if (type & PERF_SAMPLE_CPU) {
        origin->cpu = cursor_u32(body);
        cursor_u32(body);
    }
}

static struct cursor take_counters(uint64_t format, struct cursor *body)
{
    struct cursor ahead = *body;
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(&ahead) : 1;
    cursor_bytes(&ahead, words_of(format & FORMAT_TIMES));
    cursor_items(&ahead, count, WORD + words_of(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
    return cursor_part(body, ahead.overrun ? UINT64_MAX : cursor_left(body) - cursor_left(&ahead));
}

static struct cursor take_branches(uint64_t branch_type, struct cursor *body)
{
    uint64_t count = cursor_u64(body);
    word_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    struct cursor branches = take_items(body, count, BRANCH_SIZE);
    if (branch_type & BRANCH_COUNTERS)
        cursor_items(body, count, WORD);
    return branches;
}

static struct sample_registers take_registers(uint64_t mask, struct cursor *body)
{
    struct sample_registers registers = {.abi = cursor_u64(body)};
    if (registers.abi != PERF_SAMPLE_REGS_ABI_NONE) {
        registers.mask = mask;
        registers.values = cursor_part(body, words_of(mask));
    }
    return registers;
}

static void take_stack(struct cursor *body, struct sample *sample)
{
    sample->stack_room = cursor_u64(body);
    struct cursor room = cursor_part(body, sample->stack_room);
    uint64_t copied = word_if(body, sample->stack_room);
    sample->stack = cursor_part(&room, MIN(copied, cursor_left(&room)));
}

static uint64_t take_weight(uint64_t type, struct cursor *body)
{
    uint64_t weight = word_if(body, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    return type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight : weight;
}

/* Every field is assigned: clearing the whole sample first would cost as much as decoding it. */
bool sample_decode(const struct perf_event_attr *attr, struct cursor body, struct sample *sample)
{
    const uint64_t type = attr->sample_type;
    const struct cursor none = {0};
    sample->origin.id = word_if(&body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(&body, type & PERF_SAMPLE_IP);
    take_thread_and_time(type, &body, &sample->origin);
    sample->address = word_if(&body, type & PERF_SAMPLE_ADDR);
    take_ids_and_cpu(type, &body, &sample->origin);
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->sample_period;
    sample->counters = type & PERF_SAMPLE_READ ? take_counters(attr->read_format, &body) : none;
    sample->callchain =
        type & PERF_SAMPLE_CALLCHAIN ? take_items(&body, cursor_u64(&body), WORD) : none;
    sample->raw = type & PERF_SAMPLE_RAW ? cursor_part(&body, cursor_u32(&body)) : none;
    sample->branches =
        type & PERF_SAMPLE_BRANCH_STACK ? take_branches(attr->branch_sample_type, &body) : none;

    sample->user_registers = (struct sample_registers){0};
    sample->stack = none;
    sample->stack_room = 0;
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = take_registers(attr->sample_regs_user, &body);
    if (type & PERF_SAMPLE_STACK_USER)
        take_stack(&body, sample);
    sample->weight = take_weight(type, &body);
    sample->data_source = word_if(&body, type & PERF_SAMPLE_DATA_SRC);
    /* Nothing uses the other fields, but the record must have room for them. */
    word_if(&body, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        take_registers(attr->sample_regs_intr, &body);
    if (type & LAST_WORDS)
        cursor_bytes(&body, words_of(type & LAST_WORDS));
    if (type & PERF_SAMPLE_AUX)
        cursor_bytes(&body, cursor_u64(&body));
    return !body.overrun;
}

size_t sample_id_size(const struct perf_event_attr *attr)
{
    return attr->sample_id_all ? words_of(attr->sample_type & SAMPLE_ID_FIELDS) : 0;
}

bool sample_id_decode(const struct perf_event_attr *attr, struct cursor *body,
                      struct sample_id *origin)
{
    *origin = (struct sample_id){0};
    size_t size = sample_id_size(attr);
    if (size > cursor_left(body))
        return false;
    if (!size)
        return true;
    struct cursor tail = *body;
    *body = cursor_part(&tail, cursor_left(&tail) - size);
    take_thread_and_time(attr->sample_type, &tail, origin);
    take_ids_and_cpu(attr->sample_type, &tail, origin);
    if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
        origin->id = cursor_u64(&tail);
    return true;
}

bool sample_peek_id(const struct perf_event_attr *attr, uint32_t type, struct cursor body,
                    uint64_t *id)
{
    const uint64_t fields = attr->sample_type;
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    bool is_at_edge = fields & PERF_SAMPLE_IDENTIFIER;
    if (!is_at_edge && !(fields & PERF_SAMPLE_ID))
        return false;
    if (type == PERF_RECORD_SAMPLE)
        cursor_bytes(&body, is_at_edge ? 0 : words_of(fields & before));
    else if (attr->sample_id_all)
        cursor_bytes(&body,
                     cursor_left(&body) - WORD - (is_at_edge ? 0 : words_of(fields & after)));
    else
        return false;
    *id = cursor_u64(&body);
    return !body.overrun;
}

static void take_times(struct counter_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    reader->time_enabled = word_if(cursor, reader->format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    reader->time_running = word_if(cursor, reader->format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

struct counter_reader counter_reader_over(uint64_t read_format, struct cursor counters)
{
    struct counter_reader reader = {.cursor = counters, .format = read_format, .left = 1};
    if (read_format & PERF_FORMAT_GROUP) {
        reader.left = cursor_u64(&reader.cursor);
        take_times(&reader);
    }
    return reader;
}

bool counter_reader_next(struct counter_reader *reader, struct counter_value *counter)
{
    if (!reader->left)
        return false;
    reader->left--;
    counter->value = cursor_u64(&reader->cursor);
    if (!(reader->format & PERF_FORMAT_GROUP))
        take_times(reader);
    counter->id = word_if(&reader->cursor, reader->format & PERF_FORMAT_ID);
    counter->lost = word_if(&reader->cursor, reader->format & PERF_FORMAT_LOST);
    return !reader->cursor.overrun;
}
