#include "count/self/subscription.h"

#include "base/random.h"
#include "base/scope.h"
#include "count/session.h"
#include "os/perf/decode.h"

/* A handler empties the ring at once, unless its signal is blocked. An event loop takes longer. */
static const size_t ring_bytes[] = {
    [TLY_DELIVER_IN_THREAD] = 16 << 10, [TLY_DELIVER_BY_FD] = 128 << 10};

static struct slot *slot_of(const struct watch *watch)
{
    return &watch->session->own.plan.slots.items[watch->slot];
}

static struct counter *counter_of(const struct watch *watch)
{
    return &watch->session->own.site->counters[watch->slot];
}

int watch_fd(const struct watch *watch)
{
    return counter_of(watch)->fd;
}

static uint64_t draw_period(struct watch *watch, uint64_t mean)
{
    uint64_t reach = (__uint128_t)mean * watch->options.jitter_percent / 100;
    return MIN(mean - reach + random_below(&watch->random, 2 * reach + 1), INT64_MAX);
}

static uint64_t due_at(const struct watch *watch, uint64_t raw)
{
    return watch->due_at_origin + (raw - MIN(raw, watch->origin)) / watch->period;
}

static uint64_t count_now(const struct watch *watch)
{
    struct own_thread *own = &watch->session->own;
    site_refresh_group(own->site, &own->plan, watch->slot);
    return counter_reading(counter_of(watch)).raw;
}

uint64_t watch_due(const struct watch *watch)
{
    /* A timer can fire a little before its clock event has counted the whole period. */
    return MAX(due_at(watch, count_now(watch)), watch->delivered + watch->missed);
}

static void begin_periods(struct watch *watch, uint64_t period)
{
    uint64_t raw = count_now(watch);
    watch->due_at_origin = watch->period ? due_at(watch, raw) : 0;
    watch->origin = raw;
    watch->period = period;
}

void watch_configure(struct watch *watch, const tly_notify_options *options)
{
    watch->options = *options;
    watch->random = options->seed;
    struct slot *slot = slot_of(watch);
    struct perf_event_attr *attr = &slot->attr;
    slot->has_opened = false; /* a PMU's terms for sampling are not those for counting */
    attr->precise_ip = slot->part->attr.precise_ip;
    attr->freq = 0;
    attr->sample_period = draw_period(watch, options->period);
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ;
    attr->wakeup_events = 1;
}

int watch_attach(struct watch *watch, tly_error *error)
{
    const struct counter *counter = counter_of(watch);
    if (counter->fd < 0)
        return FAIL(error, ENOTSUP, "%s", counter->reason);
    size_t page_size = getpagesize();
    size_t pages = MAX(ring_bytes[watch->options.delivery] / page_size, 1);
    int code = ring_map(&watch->ring, counter->fd, pages);
    if (code < 0) {
        code = FAIL_SYSTEM(error, code, "cannot map its buffer");
        error_hint(error, "raise 'ulimit -l' or kernel.perf_event_mlock_kb");
        return code;
    }
    /* These page faults would otherwise be counted as the program's. */
    ring_release(&watch->ring);
    for (size_t at = 0; at < watch->ring.size; at += page_size)
        (void)*(const volatile uint8_t *)&watch->ring.data[at];
    begin_periods(watch, slot_of(watch)->attr.sample_period);
    return 0;
}

/* A running counter that is given a period overflows at its very next event, so it is paused. */
static int change_period(struct watch *watch, uint64_t period)
{
    tly_session *session = watch->session;
    if (session->is_on && self_token != session->own.token)
        return -EBUSY; /* the pause would hide some of that thread's events */
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, false));
    int code = kernel_perf_ioctl(watch_fd(watch), PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
    if (code == 0) {
        slot_of(watch)->attr.sample_period = period;
        begin_periods(watch, period);
    }
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, true));
    return code;
}

int watch_set_period(struct watch *watch, uint64_t period)
{
    HOLD_NOTIFICATIONS(watch->session->notifier);
    TRY(change_period(watch, draw_period(watch, period)));
    watch->options.period = period;
    watch->options.later_period = 0;
    return 0;
}

/* Puts the group's counts from the record in place of the present ones. Returns this counter's. */
static uint64_t use_recorded_counts(const struct watch *watch, struct counter_reader reader,
                                    tly_count *counts)
{
    const struct own_thread *own = &watch->session->own;
    struct counter_value value;
    uint64_t ours = 0;
    for (size_t i = site_leader_of(own->site, watch->slot); i < own->plan.slots.count; i++) {
        if (own->site->counters[i].fd < 0)
            continue;
        if (!counter_reader_next(&reader, &value))
            break;
        uint64_t raw = own->site->counters[i].carried.raw + value.value;
        size_t event = own->plan.slots.items[i].event;
        if (counts[event].status == TLY_COUNTED &&
            own->plan.events->events.items[event].parts.count == 1)
            counts[event].value = counts[event].raw = raw;
        ours = i == watch->slot ? raw : ours;
    }
    return ours;
}

static uint64_t book_delivery(struct watch *watch, uint64_t raw, uint64_t *period)
{
    HOLD_NOTIFICATIONS(watch->session->notifier);
    /* A record from before the period changed can't tell what was missed; the next one does. */
    uint64_t due = raw > watch->origin ? due_at(watch, raw) : 0;
    uint64_t accounted = ++watch->delivered + watch->missed, missed = due - MIN(due, accounted);
    watch->missed += missed;
    *period = watch->period;
    if (watch->options.later_period || watch->options.jitter_percent) {
        watch->options.period = EXCHANGE(watch->options.later_period, 0) ?: watch->options.period;
        /* If the kernel refuses it, the old period goes on, and the next call shows that. */
        change_period(watch, draw_period(watch, watch->options.period));
    }
    return missed;
}

static bool deliver_sample(struct watch *watch, struct cursor body)
{
    tly_session *session = watch->session;
    struct perf_event_attr attr = {.sample_type = slot_of(watch)->attr.sample_type,
                                   .read_format = WITH_TIMES | PERF_FORMAT_GROUP};
    struct sample sample;
    if (!sample_decode(&attr, body, &sample))
        return false;
    tly_count counts[session->events.events.count];
    tly_read(session, counts, LENGTH_OF(counts));
    size_t index = slot_of(watch)->event;
    tly_overflow overflow = {session,           session->events.events.items[index].name,
                             sample.ip,         session->pid,
                             session->own.tid,  .counts = counts,
                             LENGTH_OF(counts), index};
    uint64_t raw =
        use_recorded_counts(watch, counter_reader_over(attr.read_format, sample.counters), counts);
    overflow.missed = book_delivery(watch, raw, &overflow.period);
    watch->options.callback(&overflow, watch->options.context);
    return true;
}

static void note_throttling(const struct watch *watch)
{
    STORE(counter_of(watch)->reason,
          "it overflowed so often that the kernel paused it, so it may fall short; use a longer "
          "period, or raise kernel.perf_event_max_sample_rate");
    anchors_drop(watch->session->own.shortcut.anchors);
}

int watch_deliver(struct watch *watch)
{
    uint64_t scratch[8 + PLAN_MOST_IN_GROUP];
    int calls = 0;
    if (!ring_begin(&watch->ring))
        return 0;
    /* A callback that forks leaves its child with no ring. */
    for (const struct perf_event_header *record;
         own_thread_is_original(&watch->session->own) &&
         (record = ring_next(&watch->ring, scratch, sizeof scratch));) {
        if (record->type == PERF_RECORD_THROTTLE)
            note_throttling(watch);
        else if (record->type == PERF_RECORD_SAMPLE)
            calls += deliver_sample(watch, record_body(record));
    }
    if (own_thread_is_original(&watch->session->own))
        ring_release(&watch->ring);
    return calls;
}
