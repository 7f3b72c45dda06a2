/* The functions of <tallyho/sample.h>. */
#include <tallyho/sample.h>

#include "base/scope.h"
#include "base/sized.h"
#include "event/lookup.h"
#include "os/file/descriptor.h"
#include "sample/attribute.h"
#include "sample/channel.h"

enum {
    DEFAULT_BUFFER_SIZE = 512 << 10,
    KNOWN_FLAGS =
        TLY_SAMPLE_BLOCK | TLY_SAMPLE_STACKS | TLY_SAMPLE_ADDRESSES | TLY_SAMPLE_OTHERS_ONLY
};

struct tly_sampler {
    pid_t pid; /* that opened it */
    struct event_list events;
    struct target_spec spec;
    struct target target;           /* if it is another process */
    ARRAY(struct ring_owner) ended; /* under the sampler's lock */
    struct sampler sampler;
};

static int add_events(tly_sampler *self, const tly_sampler_options *options, tly_error *error)
{
    const struct event *events = self->events.events.items;
    struct sample_rate rate = {options->frequency, options->period};
    ARRAY_EACH (event, &self->events.events)
        TRY(attribute_check_event(event, error));
    uint64_t fields = options->flags & TLY_SAMPLE_STACKS ? PERF_SAMPLE_CALLCHAIN : 0;
    if (options->flags & TLY_SAMPLE_ADDRESSES)
        fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    for (size_t part = 0; part < events->parts.count; part++) {
        size_t leader = self->sampler.events.count;
        for (size_t i = 0; i < self->events.events.count; i++) {
            struct sampled_event sampled;
            TRY(attribute_for_sampling(&sampled, &events[i], events, part, rate, error));
            sampled.leader = leader;
            sampled.attr.sample_type |= fields;
            TRY(sampler_add_event(&self->sampler, &sampled, error));
        }
    }
    return 0;
}

static int attach(tly_sampler *self, pid_t pid, tly_error *error)
{
    self->spec.kind = TARGET_PROCESSES;
    self->spec.omits_existing_children = true;
    if (!ARRAY_PUSH(&self->spec.ids, pid))
        return FAIL_MEMORY(error);
    TRY(target_open(&self->target, &self->spec, error));
    TRY(sampler_attach(&self->sampler, &self->target, error));
    return sampler_follow(&self->sampler, &self->target, error);
}

static int set_up(tly_sampler *self, const char *events, const tly_sampler_options *options,
                  tly_error *error)
{
    const struct sampler_options wanted = {
        .ring_pages = options->buffer_pages ?: (size_t)DEFAULT_BUFFER_SIZE / getpagesize(),
        .is_per_thread = true,
        .blocks = options->flags & TLY_SAMPLE_BLOCK,
    };
    TRY(sampler_init(&self->sampler, &wanted, error));
    if (options->flags & ~KNOWN_FLAGS || options->reserved)
        return FAIL(error, EINVAL, "the options ask for something that this version lacks");
    TRY(event_list_parse(&self->events, events ?: "", lookups_of_public(options->catalog), error));
    if (!self->events.events.count)
        return FAIL(error, EINVAL, "name an event to sample");
    TRY(add_events(self, options, error));
    if (options->pid && options->pid != getpid())
        return attach(self, options->pid, error);
    if (options->pid)
        return FAIL(error, EINVAL, "to sample this program, leave pid 0 and add its threads");
    return options->flags & TLY_SAMPLE_OTHERS_ONLY ? 0 : tly_sampler_add_thread(self, 0, error);
}

int tly_sampler_open(tly_sampler **sampler, const char *events, const tly_sampler_options *given,
                     tly_error *error)
{
    *sampler = NULL;
    tly_sampler_options options;
    TRY(sized_copy(&options, sizeof options, given, "tly_sampler_options", error));
    tly_sampler *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_MEMORY(error);
    self->pid = getpid();
    int code = set_up(self, events, &options, error);
    if (code < 0)
        tly_sampler_close(TAKE(self));
    *sampler = self;
    return code;
}

/* A child of fork has no rings, shares the parent's events, and may find the lock held. */
static int check_process(const tly_sampler *self, tly_error *error)
{
    return self->pid == getpid() ? 0
                                 : FAIL(error, EPERM, "the sampler belongs to the parent process");
}

int tly_sampler_add_thread(tly_sampler *self, int tid, tly_error *error)
{
    TRY(check_process(self, error));
    if (self->target.spec)
        return FAIL(error, EINVAL, "this sampler follows another process's threads by itself");
    return descriptor_explain(sampler_add_thread(&self->sampler, tid ?: gettid(), error), error);
}

int tly_sampler_start(tly_sampler *self, tly_error *error)
{
    TRY(check_process(self, error));
    return descriptor_explain(sampler_switch(&self->sampler, true, error), error);
}

int tly_sampler_stop(tly_sampler *self, tly_error *error)
{
    TRY(check_process(self, error));
    return descriptor_explain(sampler_switch(&self->sampler, false, error), error);
}

int tly_sampler_fd(const tly_sampler *self)
{
    TRY(check_process(self, NULL));
    return descriptor_is_ours(self->sampler.poll_fd) ? self->sampler.poll_fd : -EBADF;
}

struct delivery {
    tly_sampler *self;
    void (*fn)(const tly_sample *, void *);
    void *context;
    int64_t count;
};

static int deliver(void *context, const struct drained_record *drained)
{
    struct delivery *delivery = context;
    const struct sample *sample = drained->sample;
    if (!sample)
        return 0;
    uint64_t stack[4 * PERF_MAX_STACK_DEPTH];
    size_t depth = 0;
    for (struct cursor chain = sample->callchain;
         cursor_left(&chain) && depth < LENGTH_OF(stack);) {
        stack[depth] = cursor_u64(&chain);
        depth += stack[depth] < (uint64_t)PERF_CONTEXT_MAX;
    }
    const tly_sample typed = {
        .pid = (int)sample->origin.pid,
        .tid = (int)sample->origin.tid,
        .cpu = (int)sample->origin.cpu,
        .is_in_kernel = record_is_in_kernel(drained->record),
        .batch = drained->owner->batches,
        .time = sample->origin.time,
        .ip = sample->ip,
        .period = sample->period,
        .address = sample->address,
        .latency = sample->weight,
        .data_source = sample->data_source,
        .stack = stack,
        .stack_depth = depth,
        .counts = drained->increases,
        .count_count = drained->increase_count,
    };
    delivery->fn(&typed, delivery->context);
    delivery->count++;
    return 0;
}

static int remember_ended(void *context, const struct ring_owner *owner)
{
    const struct delivery *delivery = context;
    return ARRAY_PUSH(&delivery->self->ended, *owner) ? 0 : -ENOMEM;
}

int64_t tly_sampler_drain(tly_sampler *self, void (*fn)(const tly_sample *, void *), void *context)
{
    TRY(check_process(self, NULL));
    struct delivery delivery = {self, fn, context};
    const struct sampler_visitor visitor = {deliver, remember_ended, &delivery};
    return fn ? sampler_drain(&self->sampler, &visitor) ?: delivery.count : -EINVAL;
}

int tly_sampler_books(tly_sampler *self, tly_sample_books *stats)
{
    TRY(check_process(self, NULL));
    struct sampler *sampler = &self->sampler;
    LOCK(sampler);
    channels_update_stats(sampler);
    *stats = (tly_sample_books){
        .wakeups = sampler->wakeups,
        .stops = sampler->stops,
        .damaged = sampler->corruptions,
        .is_loss_exact =
            sampler->is_loss_exact && !sampler->corruptions && !sampler->has_lost_descriptor,
        .is_user_only = sampler->events.items->attr.exclude_kernel,
    };
    ARRAY_EACH (event, &sampler->events) {
        stats->kept += event->kept;
        stats->lost += event->lost;
        stats->throttles += event->throttles;
    }
    return sampler->has_lost_descriptor ? -EBADF : 0;
}

int tly_sampler_threads(tly_sampler *self, tly_sampled_thread *threads, size_t n)
{
    TRY(check_process(self, NULL));
    struct sampler *sampler = &self->sampler;
    LOCK(sampler);
    channels_update_stats(sampler);
    AUTO(map_free) struct map row_of = {0};
    size_t ended = self->ended.count, count = 0;
    for (size_t i = 0; i < ended + sampler->channels.count; i++) {
        const struct ring_owner *owner =
            i < ended ? &self->ended.items[i] : &sampler->channels.items[i - ended]->owner;
        /* A thread has a ring for each kind of core. */
        const uint64_t *known = map_find(&row_of, owner->serial);
        size_t row = known ? *known : count++;
        if (!known && row < n)
            threads[row] = (tly_sampled_thread){owner->pid, owner->tid, i < ended};
        if (!map_put(&row_of, owner->serial, row))
            return -ENOMEM;
        if (row < n) {
            threads[row].batches += owner->batches;
            threads[row].kept += owner->kept;
            threads[row].lost += owner->lost;
        }
    }
    return sampler->has_lost_descriptor ? -EBADF : (int)count;
}

int tly_sampler_close(tly_sampler *self)
{
    if (!self)
        return 0;
    TRY(check_process(self, NULL));
    sampler_release(&self->sampler);
    int code = self->target.spec ? target_finish(&self->target, NULL) : 0;
    sampler_free(&self->sampler);
    target_close(&self->target);
    array_free(&self->spec.ids);
    array_free(&self->ended);
    event_list_free(&self->events);
    free(self);
    return code;
}
