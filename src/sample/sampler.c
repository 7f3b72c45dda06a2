#include "sample/sampler.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file/descriptor.h"
#include "os/perf/access.h"
#include "sample/attribute.h"
#include "sample/channel.h"
#include "sample/thread_stop.h"
#include "target/resumer.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum {
    TRACKING_SHARE = 16, /* a tracking ring is this many times smaller than a ring of samples */
    SMALLEST_TRACKING_SIZE = 64 << 10,
    EXEC_RECORDS_SIZE = 256,   /* an exec writes more than this to the tracking ring */
    THREADS_TO_ALLOW_FOR = 64, /* no thread's ring takes more than its share of what is left */
    THREAD_RINGS_SIZE =
        128 << 20, /* past this they are as small as can be, whatever may be locked */
    BLOCKING_THREADS_TO_ALLOW_FOR = 8,
    BUDGET_PARTS = 4
};

int sampler_init(struct sampler *sampler, const struct sampler_options *options, tly_error *error)
{
    memset(sampler, 0, offsetof(struct sampler, scratch));
    sampler->options = *options;
    sampler->options.is_per_thread |= sampler_stops_threads(options);
    sampler->smallest_ring = options->ring_pages;
    sampler->lockable_pages = access_lockable_bytes() / getpagesize();
    sampler->random = clock_now_ns();
    pthread_mutex_init(&sampler->lock, NULL);
    struct perf_event_attr counts_loss = attribute_of_dummy();
    counts_loss.read_format = PERF_FORMAT_LOST;
    sampler->is_loss_exact = attribute_is_known(&counts_loss);

    sampler->poll_fd = descriptor_claim(epoll_create1(EPOLL_CLOEXEC));
    sampler->request_fd = descriptor_claim(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (sampler->poll_fd < 0 || sampler->request_fd < 0)
        return FAIL_SYSTEM(error, MIN(sampler->poll_fd, sampler->request_fd),
                           "cannot start sampling");
    if (epoll_ctl(sampler->poll_fd, EPOLL_CTL_ADD, sampler->request_fd,
                  &(struct epoll_event){.events = EPOLLIN}))
        return FAIL_SYSTEM(error, errno, "cannot start sampling");
    if (__builtin_popcountll(options->ring_pages) != 1 || options->ring_pages > 1 << 20)
        return FAIL(error, EINVAL, "a buffer's pages must be a power of two, up to 1048576");
    if (!(options->jitter >= 0 && options->jitter < 1))
        return FAIL(error, EINVAL, "jitter must be below 100%%");
    return 0;
}

static void close_channels(void *context)
{
    struct sampler *sampler = context;
    while (sampler->channels.count)
        channel_remove(sampler, sampler->channels.count - 1);
}

void sampler_free(struct sampler *sampler)
{
    sampler_release(sampler);
    close_channels(sampler);
    resumer_stop(TAKE(sampler->resumer));
    descriptor_close(&sampler->poll_fd);
    descriptor_close(&sampler->request_fd);
    array_free(&sampler->channels);
    array_free(&sampler->queue);
    array_free(&sampler->events);
    map_free(&sampler->counters_by_id);
    map_free(&sampler->counters_by_stop_fd);
    pthread_mutex_destroy(&sampler->lock);
}

static size_t pages_for(size_t bytes)
{
    size_t pages = 1;
    while (pages * getpagesize() < bytes)
        pages *= 2;
    return pages;
}

/* Below this, a ring could not take one sample while another waits to be read. */
static size_t fewest_pages(const struct sampled_event *event)
{
    return pages_for(2 * attribute_sample_size(&event->attr));
}

static int add_member(struct sampler *sampler, struct sampled_event *member, tly_error *error)
{
    if (member - sampler->events.items - member->leader >= GROUP_LIMIT)
        return FAIL(error, E2BIG, "a group holds at most %d events", GROUP_LIMIT);
    struct perf_event_attr *leader = &sampler->events.items[member->leader].attr;
    leader->sample_type |= PERF_SAMPLE_READ;
    leader->read_format |= PERF_FORMAT_GROUP;
    struct perf_event_attr *attr = &member->attr;
    attr->sample_type = SAMPLER_FIELDS;
    attr->sample_period = attr->sample_regs_user = attr->branch_sample_type = 0;
    attr->sample_stack_user = attr->freq = 0;
    return 0;
}

int sampler_add_event(struct sampler *sampler, const struct sampled_event *event, tly_error *error)
{
    if (!ARRAY_PUSH(&sampler->events, *event))
        return FAIL_MEMORY(error);
    struct sampled_event *added = ARRAY_LAST(&sampler->events);
    struct perf_event_attr *attr = &added->attr;
    attr->sample_type |= SAMPLER_FIELDS;
    attr->read_format = PERF_FORMAT_ID | (sampler->is_loss_exact ? PERF_FORMAT_LOST : 0);
    attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
    attr->exclude_callchain_kernel |= attr->exclude_kernel;
    attr->disabled = event->leader == sampler->events.count - 1;
    if (event->is_only_read)
        return add_member(sampler, added, error);
    if (event->is_tracking)
        return 0;
    TRY(thread_stop_prepare_event(sampler, added, error));
    if (fewest_pages(added) > sampler->options.ring_pages)
        return FAIL(error, EINVAL, "samples of %s need a buffer of at least %zu pages", event->name,
                    fewest_pages(added));
    return 0;
}

static void set_watermark(struct sampled_event *event, size_t pages)
{
    event->attr.watermark = true;
    event->attr.wakeup_watermark = MIN(pages * getpagesize() / WAKE_SHARE, UINT32_MAX);
}

static size_t tracking_pages(size_t sample_pages)
{
    return MAX(sample_pages / TRACKING_SHARE, pages_for(SMALLEST_TRACKING_SIZE));
}

size_t sampler_pages_per_cpu(size_t ring_pages)
{
    return 1 + ring_pages + 1 +
           tracking_pages(ring_pages); /* each ring has a page of its own state */
}

static bool is_short_of_memory(int code)
{
    return code == -EPERM || code == -ENOMEM;
}

static int fail_to_map(int code, tly_error *error)
{
    if (code != -EPERM)
        return FAIL_SYSTEM(error, code, "cannot map a buffer for samples");
    code = FAIL(error, EPERM, "this user may not lock enough memory for the samples' buffers");
    error_hint(error, "raise `ulimit -l` or kernel.perf_event_mlock_kb");
    return code;
}

/* A thread's own rings */

static size_t pages_left(const struct sampler *sampler, size_t budget)
{
    return budget - MIN(budget, sampler->locked_pages);
}

/* The last part of what may be locked goes in the smallest rings: the top of a stack is better than
 * no samples. */
static uint32_t thread_stack_size(struct sampler *sampler, const struct perf_event_attr *attr)
{
    size_t rest = attribute_sample_size(attr) - attr->sample_stack_user;
    size_t room = pages_for(4 * rest) * getpagesize() / 2 - rest;
    if (attr->sample_stack_user <= room ||
        pages_left(sampler, sampler->lockable_pages) > sampler->lockable_pages / BUDGET_PARTS)
        return attr->sample_stack_user;
    sampler->has_shortened_stacks = true;
    return room;
}

/* A thread that blocks loses nothing by a small ring, so few of those get more than they need. */
static size_t thread_ring_pages(const struct sampler *sampler, const struct sampled_event *event)
{
    size_t budget = MIN(sampler->lockable_pages, THREAD_RINGS_SIZE / (size_t)getpagesize());
    size_t share = sampler->options.blocks
                       ? pages_left(sampler, budget / BUDGET_PARTS) / BLOCKING_THREADS_TO_ALLOW_FOR
                       : pages_left(sampler, budget) / THREADS_TO_ALLOW_FOR;
    size_t pages = sampler->options.ring_pages;
    while (pages > fewest_pages(event) && pages > share)
        pages /= 2;
    return pages;
}

static int fill_thread_channel(struct sampler *sampler, struct channel *channel, size_t leader,
                               bool awaits_exec, tly_error *error)
{
    struct sampled_event *event = &sampler->events.items[leader];
    size_t pages = thread_ring_pages(sampler, event);
    set_watermark(event, pages);
    event->attr.enable_on_exec = awaits_exec && !sampler->options.is_paused;
    struct attach_point point = {channel->owner.pid, channel->owner.tid, -1, 0};
    TRY(channel_open_group(sampler, channel, leader, &point, error));
    int code;
    while (is_short_of_memory(code = channel_map(sampler, channel, pages)) &&
           pages > fewest_pages(event))
        pages /= 2;
    if (code < 0)
        return fail_to_map(code, error);
    sampler->smallest_ring = MIN(sampler->smallest_ring, pages);
    TRY(thread_stop_open(sampler, channel->counters.items[0], error));
    code = sampler->is_enabled && !awaits_exec && !sampler->options.is_paused
               ? channel_switch(sampler, channel, true)
               : 0;
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot start sampling %s", event->name) : 0;
}

int sampler_open_thread(struct sampler *sampler, pid_t pid, pid_t tid, bool awaits_exec,
                        tly_error *error)
{
    size_t before = sampler->channels.count;
    const struct ring_owner owner = {pid, tid, .serial = ++sampler->last_serial};
    int code = 0;
    for (size_t i = 0; i < sampler->events.count && !code; i++) {
        if (sampler->events.items[i].leader != i || sampler->events.items[i].is_tracking)
            continue;
        struct channel *channel = channel_add(sampler, owner, -1);
        struct perf_event_attr *attr = &sampler->events.items[i].attr;
        uint32_t stack_size = EXCHANGE(attr->sample_stack_user, thread_stack_size(sampler, attr));
        code = channel ? fill_thread_channel(sampler, channel, i, awaits_exec, error)
                       : FAIL_MEMORY(error);
        attr->sample_stack_user = stack_size;
    }
    while (code && sampler->channels.count > before)
        channel_remove(sampler, sampler->channels.count - 1);
    return code;
}

int sampler_add_thread(struct sampler *sampler, pid_t tid, tly_error *error)
{
    if (tgkill(getpid(), tid, 0))
        return FAIL(error, ESRCH, "this process has no thread %d", tid);
    LOCK(sampler);
    ARRAY_EACH (channel, &sampler->channels)
        if ((*channel)->owner.tid == tid && !(*channel)->has_ended)
            return 0;
    int code = sampler_open_thread(sampler, getpid(), tid, false, error);
    return code == -ESRCH ? FAIL(error, ESRCH, "thread %d has ended", tid) : code;
}

/* A ring for each CPU */

static struct channel *channel_of_cpu(struct sampler *sampler, int cpu, bool is_tracking)
{
    ARRAY_EACH (channel, &sampler->channels)
        if ((*channel)->cpu == cpu && (*channel)->is_tracking == is_tracking)
            return *channel;
    struct channel *channel = channel_add(sampler, (struct ring_owner){-1, -1}, cpu);
    if (channel)
        channel->is_tracking = is_tracking;
    return channel;
}

static int open_on_cpu(struct sampler *sampler, const struct attach_point *point, tly_error *error)
{
    for (size_t i = 0; i < sampler->events.count; i++) {
        struct sampled_event *event = &sampler->events.items[i];
        bool is_elsewhere = event->cpus && !cpus_has(event->cpus, point->cpu);
        if (event->leader != i || is_elsewhere ||
            (sampler->options.is_per_thread && !event->is_tracking))
            continue;
        size_t pages = sampler->options.ring_pages;
        set_watermark(event, event->is_tracking ? tracking_pages(pages) : pages);
        /* A process's command line and its files can be read only while it lives. */
        if (event->is_tracking && !event->attr.context_switch && !event->attr.mmap_data)
            event->attr.wakeup_watermark = EXEC_RECORDS_SIZE;
        event->attr.inherit = point->pid > 0;
        event->attr.enable_on_exec = sampler->target->spec->kind == TARGET_COMMAND &&
                                     (event->is_tracking || !sampler->options.is_paused);
        struct channel *channel = channel_of_cpu(sampler, point->cpu, event->is_tracking);
        TRY(channel ? channel_open_group(sampler, channel, i, point, error) : FAIL_MEMORY(error));
    }
    return 0;
}

static int open_at_point(void *context, const struct attach_point *point, tly_error *error)
{
    struct sampler *sampler = context;
    if (point->cpu >= 0)
        return open_on_cpu(sampler, point, error);
    CPUS_EACH (cpu, &sampler->target->cpus)
        TRY(open_on_cpu(sampler, &(struct attach_point){point->pid, point->tid, cpu, 0}, error));
    return 0;
}

static int map_cpu_rings(struct sampler *sampler)
{
    size_t pages = sampler->options.ring_pages;
    ARRAY_EACH (each, &sampler->channels)
        if ((*each)->counters.count)
            TRY(channel_map(sampler, *each, (*each)->is_tracking ? tracking_pages(pages) : pages));
    return 0;
}

static bool can_halve_rings(const struct sampler *sampler)
{
    ARRAY_EACH (event, &sampler->events)
        if (!event->is_tracking && fewest_pages(event) >= sampler->options.ring_pages)
            return false;
    return true;
}

/* What others of this user have locked shows only on trying. The watermark is part of an event,
 * so smaller rings mean opening everything again. */
static int attach_on_cpus(struct sampler *sampler, struct target *target, tly_error *error)
{
    const struct target_attacher attacher = {open_at_point, close_channels, sampler};
    for (;;) {
        TRY(target_attach(target, &attacher, error));
        int code = map_cpu_rings(sampler);
        if (!is_short_of_memory(code) || !can_halve_rings(sampler))
            return code < 0 ? fail_to_map(code, error) : 0;
        close_channels(sampler);
        sampler->smallest_ring = sampler->options.ring_pages /= 2;
    }
}

int sampler_attach(struct sampler *sampler, struct target *target, tly_error *error)
{
    sampler->target = target;
    if (sampler->options.is_per_thread && target_is_on_cpus(target->spec->kind))
        return FAIL(
            error, EINVAL,
            "only a command, processes or threads can block, jitter or be sampled by function");
    TRY(attach_on_cpus(sampler, target, error));
    return sampler->options.is_per_thread ? thread_stop_observe(sampler, target, error) : 0;
}

int sampler_follow(struct sampler *sampler, struct target *target, tly_error *error)
{
    TRY(target_follow(target, error));
    LOCK(sampler);
    return error_pass_on(error, &sampler->refusal);
}

static int switch_channel(const struct sampler *sampler, const struct channel *channel,
                          bool is_enabled, tly_error *error)
{
    int code = channel_switch(sampler, channel, is_enabled);
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot %s sampling", is_enabled ? "start" : "stop")
                    : 0;
}

int sampler_switch(struct sampler *sampler, bool is_enabled, tly_error *error)
{
    LOCK(sampler);
    sampler->is_enabled = is_enabled;
    if (is_enabled && sampler->target && sampler->target->spec->kind == TARGET_COMMAND)
        return 0;
    ARRAY_EACH (channel, &sampler->channels) {
        if (!is_enabled || (*channel)->is_tracking || !sampler->options.is_paused)
            TRY(switch_channel(sampler, *channel, is_enabled, error));
    }
    return 0;
}

int sampler_pause(struct sampler *sampler, pid_t tid, bool is_paused, tly_error *error)
{
    LOCK(sampler);
    if (tid < 0)
        sampler->options.is_paused = is_paused;
    ARRAY_EACH (channel, &sampler->channels)
        if (!(*channel)->is_tracking && (tid < 0 || (*channel)->owner.tid == tid))
            TRY(switch_channel(sampler, *channel, !is_paused && !sampler->is_released, error));
    return 0;
}

void sampler_update_stats(struct sampler *sampler, struct sampled_event *events)
{
    LOCK(sampler);
    channels_update_stats(sampler);
    ARRAY_EACH (event, &sampler->events)
        *events++ = *event;
}
