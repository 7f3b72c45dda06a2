#include "translator/instruments/pmu/reading.h"

#include "translator/instruments/pmu/attribute.h"
#include "translator/instruments/pmu/calls.h"
#include "translator/instruments/pmu/counters.h"
#include "translator/instruments/pmu/descriptors.h"

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

bool group_has_own_event(const struct event *event)
{
    MEMBERS_EACH (member, event)
        if (!member->is_kernels)
            return true;
    return false;
}

/* Where the event's count is among the words that the kernel gives for it. */
static size_t place_in_kernels_reading(const struct event *event)
{
    uint64_t format = event->attr.read_format;
    if (!(format & PERF_FORMAT_GROUP))
        return 0;
    size_t place = 1 + __builtin_popcountll(format & TIMES);
    for (const struct event *member = event_at(event->leader);
         event_at(event->leader)->is_kernels && member != event;
         member = event_at(member->next_member))
        if (member->is_kernels)
            place += 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    return place;
}

static bool read_from_kernel(struct event *event)
{
    uint64_t words[MAX_READ_WORDS];
    size_t place = place_in_kernels_reading(event);
    if (SYSTEM(read, descriptor_of(event), words, sizeof words) <= (long)(place * sizeof *words))
        return false;
    event->ended.of[QUANTITY_COUNT] = words[place];
    return true;
}

static struct reading read_member(struct event *member, const struct counter *beside,
                                  bool with_times)
{
    event_note_use(member);
    struct counter *own =
        beside && !member->is_kernels ? counter_beside(beside, event_number(member)) : NULL;
    return own ? counter_read(own, with_times) : event_read(member, with_times);
}

static uint64_t *add_times(uint64_t *end, uint64_t format, const struct reading *reading)
{
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        *end++ = reading->of[QUANTITY_ENABLED_NS];
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        *end++ = reading->of[QUANTITY_RUNNING_NS];
    return end;
}

static uint64_t *add_identity(uint64_t *end, uint64_t format, const struct event *event)
{
    if (format & PERF_FORMAT_ID)
        *end++ = event->id;
    if (format & PERF_FORMAT_LOST)
        *end++ = event->lost;
    return end;
}

size_t reading_format(struct event *event, struct counter *counter, uint64_t words[MAX_READ_WORDS])
{
    uint64_t format = event->attr.read_format, *end = words + 1;
    if (!(format & PERF_FORMAT_GROUP)) {
        struct reading reading = read_member(event, counter, format & TIMES);
        words[0] = reading.of[QUANTITY_COUNT];
        return add_identity(add_times(end, format, &reading), format, event) - words;
    }
    words[0] = 0;
    MEMBERS_EACH (member, event) {
        if (member->is_kernels && !read_from_kernel(member))
            return 0;
        bool with_times = !words[0]++ && format & TIMES;
        struct reading reading = read_member(member, counter, with_times);
        end = with_times ? add_times(end, format, &reading) : end;
        *end++ = reading.of[QUANTITY_COUNT];
        end = add_identity(end, format, member);
    }
    return end - words;
}

static long format_for_read(uint64_t serial, uint64_t words[MAX_READ_WORDS])
{
    HOLD_PMU_LOCK;
    struct event *event = event_with_serial(serial);
    if (!event || (event->is_kernels &&
                   !(event->attr.read_format & PERF_FORMAT_GROUP && group_has_own_event(event))))
        return CALL_IS_KERNELS;
    size_t count = event_is_void(event) ? 0 : reading_format(event, NULL, words);
    return count ? (long)(count * sizeof *words) : -EIO;
}

long pmu_read(uint64_t serial, void *buffer, size_t size)
{
    uint64_t words[MAX_READ_WORDS];
    long needed = format_for_read(serial, words);
    TRY(needed);
    return size < (size_t)needed ? -ENOSPC : copy_checked(buffer, words, needed) ?: needed;
}
