#include "count/self/subscription.h"

#include "base/random.h"
#include "base/scope.h"
#include "count/session.h"
#include "os/perf/decode.h"

/* A handler empties the ring at once, unless its signal is blocked. An event loop takes longer. */
static const size_t ring_bytes[] = {
    [TLY_DELIVER_IN_THREAD] = 16 << 10, [TLY_DELIVER_BY_FD] = 128 << 10};

static struct counter_spec *spec_of(const struct subscription *subscription)
{
    return &subscription->session->own.plan.specs.items[subscription->spec];
}

static struct counter *counter_of(const struct subscription *subscription)
{
    return &subscription->session->own.instance->counters[subscription->spec];
}

int subscription_fd(const struct subscription *subscription)
{
    return counter_of(subscription)->fd;
}

static uint64_t draw_period(struct subscription *subscription, uint64_t mean)
{
    uint64_t reach = (__uint128_t)mean * subscription->options.jitter_percent / 100;
    return MIN(mean - reach + random_below(&subscription->random, 2 * reach + 1), INT64_MAX);
}

static uint64_t due_at(const struct subscription *subscription, uint64_t raw)
{
    return subscription->due_at_origin +
           (raw - MIN(raw, subscription->origin)) / subscription->period;
}

static uint64_t count_now(const struct subscription *subscription)
{
    struct own_thread *own = &subscription->session->own;
    instance_refresh_group(own->instance, &own->plan, subscription->spec);
    return counter_reading(counter_of(subscription)).raw;
}

uint64_t subscription_due(const struct subscription *subscription)
{
    /* A timer can fire a little before its clock event has counted the whole period. */
    return MAX(due_at(subscription, count_now(subscription)),
               subscription->delivered + subscription->missed);
}

static void begin_periods(struct subscription *subscription, uint64_t period)
{
    uint64_t raw = count_now(subscription);
    subscription->due_at_origin = subscription->period ? due_at(subscription, raw) : 0;
    subscription->origin = raw;
    subscription->period = period;
}

void subscription_configure(struct subscription *subscription, const tly_notify_options *options)
{
    subscription->options = *options;
    subscription->random = options->seed;
    struct counter_spec *spec = spec_of(subscription);
    struct perf_event_attr *attr = &spec->attr;
    spec->has_opened = false; /* a PMU's terms for sampling are not those for counting */
    attr->precise_ip = spec->part->attr.precise_ip;
    attr->freq = 0;
    attr->sample_period = draw_period(subscription, options->period);
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ;
    attr->wakeup_events = 1;
}

int subscription_attach(struct subscription *subscription, tly_error *error)
{
    const struct counter *counter = counter_of(subscription);
    if (counter->fd < 0)
        return FAIL(error, ENOTSUP, "%s", counter->reason);
    size_t page_size = getpagesize();
    size_t pages = MAX(ring_bytes[subscription->options.delivery] / page_size, 1);
    int code = ring_map(&subscription->ring, counter->fd, pages);
    if (code < 0) {
        code = FAIL_SYSTEM(error, code, "cannot map its buffer");
        error_hint(error, "raise 'ulimit -l' or kernel.perf_event_mlock_kb");
        return code;
    }
    /* These page faults would otherwise be counted as the program's. */
    ring_release(&subscription->ring);
    for (size_t at = 0; at < subscription->ring.size; at += page_size)
        (void)*(const volatile uint8_t *)&subscription->ring.data[at];
    begin_periods(subscription, spec_of(subscription)->attr.sample_period);
    return 0;
}

/* A running counter that is given a period overflows at its very next event, so it is paused. */
static int change_period(struct subscription *subscription, uint64_t period)
{
    tly_session *session = subscription->session;
    if (session->is_on && self_token != session->own.token)
        return -EBUSY; /* the pause would hide some of that thread's events */
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, false));
    int code =
        kernel_perf_ioctl(subscription_fd(subscription), PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
    if (code == 0) {
        spec_of(subscription)->attr.sample_period = period;
        begin_periods(subscription, period);
    }
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, true));
    return code;
}

int subscription_set_period(struct subscription *subscription, uint64_t period)
{
    HOLD_NOTIFICATIONS(subscription->session->notifier);
    TRY(change_period(subscription, draw_period(subscription, period)));
    subscription->options.period = period;
    subscription->options.later_period = 0;
    return 0;
}

/* Puts the group's counts from the record in place of the present ones. Returns this counter's. */
static uint64_t use_recorded_counts(const struct subscription *subscription,
                                    struct counter_reader reader, tly_count *counts)
{
    const struct own_thread *own = &subscription->session->own;
    struct counter_value value;
    uint64_t ours = 0;
    for (size_t i = instance_leader_of(own->instance, subscription->spec);
         i < own->plan.specs.count; i++) {
        if (own->instance->counters[i].fd < 0)
            continue;
        if (!counter_reader_next(&reader, &value))
            break;
        uint64_t raw = own->instance->counters[i].carried.raw + value.value;
        size_t event = own->plan.specs.items[i].event;
        if (counts[event].status == TLY_COUNTED &&
            own->plan.events->events.items[event].parts.count == 1)
            counts[event].value = counts[event].raw = raw;
        ours = i == subscription->spec ? raw : ours;
    }
    return ours;
}

static uint64_t book_delivery(struct subscription *subscription, uint64_t raw, uint64_t *period)
{
    HOLD_NOTIFICATIONS(subscription->session->notifier);
    /* A record from before the period changed can't tell what was missed; the next one does. */
    uint64_t due = raw > subscription->origin ? due_at(subscription, raw) : 0;
    uint64_t accounted = ++subscription->delivered + subscription->missed,
             missed = due - MIN(due, accounted);
    subscription->missed += missed;
    *period = subscription->period;
    if (subscription->options.later_period || subscription->options.jitter_percent) {
        subscription->options.period =
            EXCHANGE(subscription->options.later_period, 0) ?: subscription->options.period;
        /* If the kernel refuses it, the old period goes on, and the next call shows that. */
        change_period(subscription, draw_period(subscription, subscription->options.period));
    }
    return missed;
}

static bool deliver_sample(struct subscription *subscription, struct cursor body)
{
    tly_session *session = subscription->session;
    struct perf_event_attr attr = {.sample_type = spec_of(subscription)->attr.sample_type,
                                   .read_format = WITH_TIMES | PERF_FORMAT_GROUP};
    struct sample sample;
    if (!sample_decode(&attr, body, &sample))
        return false;
    tly_count counts[session->events.events.count];
    tly_read(session, counts, LENGTH_OF(counts));
    size_t index = spec_of(subscription)->event;
    tly_overflow overflow = {session,           session->events.events.items[index].name,
                             sample.ip,         session->pid,
                             session->own.tid,  .counts = counts,
                             LENGTH_OF(counts), index};
    uint64_t raw = use_recorded_counts(
        subscription, counter_reader_over(attr.read_format, sample.counters), counts);
    overflow.missed = book_delivery(subscription, raw, &overflow.period);
    subscription->options.callback(&overflow, subscription->options.context);
    return true;
}

static void note_throttling(const struct subscription *subscription)
{
    STORE(counter_of(subscription)->reason,
          "it overflowed so often that the kernel paused it, so it may fall short; use a longer "
          "period, or raise kernel.perf_event_max_sample_rate");
    anchors_drop(subscription->session->own.fast_read.anchors);
}

int subscription_deliver(struct subscription *subscription)
{
    uint64_t scratch[8 + PLAN_MOST_IN_GROUP];
    int calls = 0;
    if (!ring_begin(&subscription->ring))
        return 0;
    /* A callback that forks leaves its child with no ring. */
    for (const struct perf_event_header *record;
         own_thread_is_original(&subscription->session->own) &&
         (record = ring_next(&subscription->ring, scratch, sizeof scratch));) {
        if (record->type == PERF_RECORD_THROTTLE)
            note_throttling(subscription);
        else if (record->type == PERF_RECORD_SAMPLE)
            calls += deliver_sample(subscription, record_body(record));
    }
    if (own_thread_is_original(&subscription->session->own))
        ring_release(&subscription->ring);
    return calls;
}
