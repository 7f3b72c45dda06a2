#include "count/self/subscription.h"

#include "base/random.h"
#include "base/scope.h"
#include "count/session.h"
#include "os/perf/decode.h"

/* A handler empties the ring at once, unless its signal is blocked. An event loop takes longer. */
static const size_t ring_bytes[] = {
    [TLY_DELIVER_IN_THREAD] = 16 << 10, [TLY_DELIVER_BY_FD] = 128 << 10};

static struct counter_spec *spec_of(const struct subscription *self)
{
    return &self->session->own.plan.specs.items[self->spec];
}

static struct counter *counter_of(const struct subscription *self)
{
    return &self->session->own.instance->counters[self->spec];
}

int subscription_fd(const struct subscription *self)
{
    return counter_of(self)->fd;
}

static uint64_t draw_period(struct subscription *self, uint64_t mean)
{
    uint64_t reach = (__uint128_t)mean * self->options.jitter_percent / 100;
    return MIN(mean - reach + random_below(&self->random, 2 * reach + 1), INT64_MAX);
}

static uint64_t due_at(const struct subscription *self, uint64_t raw)
{
    return self->due_at_origin + (raw - MIN(raw, self->origin)) / self->period;
}

static uint64_t count_now(const struct subscription *self)
{
    struct own_thread *own = &self->session->own;
    instance_refresh_group(own->instance, &own->plan, self->spec);
    return counter_reading(counter_of(self)).raw;
}

uint64_t subscription_due(const struct subscription *self)
{
    /* A timer can fire a little before its clock event has counted the whole period. */
    return MAX(due_at(self, count_now(self)), self->delivered + self->missed);
}

static void begin_periods(struct subscription *self, uint64_t period)
{
    uint64_t raw = count_now(self);
    self->due_at_origin = self->period ? due_at(self, raw) : 0;
    self->origin = raw;
    self->period = period;
}

void subscription_configure(struct subscription *self, const tly_notify_options *options)
{
    self->options = *options;
    self->random = options->seed;
    struct counter_spec *spec = spec_of(self);
    struct perf_event_attr *attr = &spec->attr;
    spec->has_opened = false; /* a PMU's terms for sampling are not those for counting */
    attr->precise_ip = spec->part->attr.precise_ip;
    attr->freq = 0;
    attr->sample_period = draw_period(self, options->period);
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ;
    attr->wakeup_events = 1;
}

int subscription_attach(struct subscription *self, tly_error *error)
{
    const struct counter *counter = counter_of(self);
    if (counter->fd < 0)
        return FAIL(error, ENOTSUP, "%s", counter->reason);
    size_t page_size = getpagesize();
    size_t pages = MAX(ring_bytes[self->options.delivery] / page_size, 1);
    int code = ring_map(&self->ring, counter->fd, pages);
    if (code < 0) {
        code = FAIL_SYSTEM(error, code, "cannot map its buffer");
        error_hint(error, "raise 'ulimit -l' or kernel.perf_event_mlock_kb");
        return code;
    }
    /* These page faults would otherwise be counted as the program's. */
    ring_release(&self->ring);
    for (size_t at = 0; at < self->ring.size; at += page_size)
        (void)*(const volatile uint8_t *)&self->ring.data[at];
    begin_periods(self, spec_of(self)->attr.sample_period);
    return 0;
}

/* A running counter that is given a period overflows at its very next event, so it is paused. */
static int change_period(struct subscription *self, uint64_t period)
{
    tly_session *session = self->session;
    if (session->is_on && self_token != session->own.token)
        return -EBUSY; /* the pause would hide some of that thread's events */
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, false));
    int code = kernel_perf_ioctl(subscription_fd(self), PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
    if (code == 0) {
        spec_of(self)->attr.sample_period = period;
        begin_periods(self, period);
    }
    if (session->is_on)
        TRY(own_thread_switch_counters(&session->own, true));
    return code;
}

int subscription_set_period(struct subscription *self, uint64_t period)
{
    HOLD_NOTIFICATIONS(self->session->notifier);
    TRY(change_period(self, draw_period(self, period)));
    self->options.period = period;
    self->options.later_period = 0;
    return 0;
}

/* Puts the group's counts from the record in place of the present ones. Returns this counter's. */
static uint64_t use_recorded_counts(const struct subscription *self, struct counter_reader reader,
                                    tly_count *counts)
{
    const struct own_thread *own = &self->session->own;
    struct counter_value value;
    uint64_t ours = 0;
    for (size_t i = instance_leader_of(own->instance, self->spec); i < own->plan.specs.count; i++) {
        if (own->instance->counters[i].fd < 0)
            continue;
        if (!counter_reader_next(&reader, &value))
            break;
        uint64_t raw = own->instance->counters[i].carried.raw + value.value;
        size_t event = own->plan.specs.items[i].event;
        if (counts[event].status == TLY_COUNTED &&
            own->plan.events->events.items[event].parts.count == 1)
            counts[event].value = counts[event].raw = raw;
        ours = i == self->spec ? raw : ours;
    }
    return ours;
}

static uint64_t count_delivery(struct subscription *self, uint64_t raw, uint64_t *period)
{
    HOLD_NOTIFICATIONS(self->session->notifier);
    /* A record from before the period changed can't tell what was missed; the next one does. */
    uint64_t due = raw > self->origin ? due_at(self, raw) : 0;
    uint64_t accounted = ++self->delivered + self->missed, missed = due - MIN(due, accounted);
    self->missed += missed;
    *period = self->period;
    if (self->options.later_period || self->options.jitter_percent) {
        self->options.period = EXCHANGE(self->options.later_period, 0) ?: self->options.period;
        /* If the kernel refuses it, the old period goes on, and the next call shows that. */
        change_period(self, draw_period(self, self->options.period));
    }
    return missed;
}

static bool deliver_sample(struct subscription *self, struct cursor body)
{
    tly_session *session = self->session;
    struct perf_event_attr attr = {.sample_type = spec_of(self)->attr.sample_type,
                                   .read_format = WITH_TIMES | PERF_FORMAT_GROUP};
    struct sample sample;
    if (!sample_decode(&attr, body, &sample))
        return false;
    tly_count counts[session->events.events.count];
    tly_read(session, counts, LENGTH_OF(counts));
    size_t index = spec_of(self)->event;
    tly_overflow overflow = {session,           session->events.events.items[index].name,
                             sample.ip,         session->pid,
                             session->own.tid,  .counts = counts,
                             LENGTH_OF(counts), index};
    uint64_t raw =
        use_recorded_counts(self, counter_reader_over(attr.read_format, sample.counters), counts);
    overflow.missed = count_delivery(self, raw, &overflow.period);
    self->options.callback(&overflow, self->options.context);
    return true;
}

static void note_throttling(const struct subscription *self)
{
    STORE(counter_of(self)->reason,
          "it overflowed so often that the kernel paused it, so it may fall short; use a longer "
          "period, or raise kernel.perf_event_max_sample_rate");
    checkpoints_drop(self->session->own.fast_read.checkpoints);
}

int subscription_deliver(struct subscription *self)
{
    uint64_t scratch[8 + PLAN_MOST_IN_GROUP];
    int calls = 0;
    if (!ring_begin(&self->ring))
        return 0;
    /* A callback that forks leaves its child with no ring. */
    for (const struct perf_event_header *record;
         own_thread_is_original(&self->session->own) &&
         (record = ring_next(&self->ring, scratch, sizeof scratch));) {
        if (record->type == PERF_RECORD_THROTTLE)
            note_throttling(self);
        else if (record->type == PERF_RECORD_SAMPLE)
            calls += deliver_sample(self, record_body(record));
    }
    if (own_thread_is_original(&self->session->own))
        ring_release(&self->ring);
    return calls;
}
