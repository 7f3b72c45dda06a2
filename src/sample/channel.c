#include "sample/channel.h"

#include "base/scope.h"
#include "event/refusal.h"
#include "os/file/descriptor.h"
#include "sample/attribute.h"

#include <sys/epoll.h>

struct channel *channel_add(struct sampler *sampler, struct ring_owner owner, int cpu)
{
    AUTO_FREE struct channel *channel = malloc(sizeof *channel);
    if (!channel || !ARRAY_PUSH(&sampler->channels, channel))
        return NULL;
    *channel = (struct channel){sampler, .owner = owner, .cpu = cpu};
    return TAKE(channel);
}

struct placement {
    const struct attach_point *point;
    int group_fd;
};

static int open_at(const struct perf_event_attr *attr, const void *context)
{
    const struct placement *to = context;
    return kernel_perf_open(attr, to->point->tid, to->point->cpu, to->group_fd, to->point->flags);
}

/* The first opening settles the attribute for all the others. */
static int open_negotiating(struct sampled_event *event, const struct placement *to)
{
    if (event->calls) { /* its probes come and go, so a dummy holds their ring */
        struct perf_event_attr holder = attribute_aimed_as(event->attr, attribute_of_dummy());
        return open_at(&holder, to);
    }
    if (event->is_negotiated)
        return open_at(&event->attr, to);
    int fd = negotiate(&event->attr, event->fallbacks, open_at, to);
    event->is_negotiated = fd >= 0;
    return fd;
}

static int explain(const struct sampled_event *event, const struct attach_point *point, int code,
                   tly_error *error)
{
    tly_error why;
    event_explain_refusal(&event->attr, point->flags ? -1 : point->tid, point->cpu, code, &why);
    code = FAIL(error, code, "cannot sample %s: %s", event->name, why.message);
    error_hint(error, "%s", why.hint);
    return code;
}

int channel_adopt(struct sampler *sampler, struct counter opened, tly_error *error)
{
    opened.stop_fd = -1;
    int code = kernel_perf_ioctl(opened.fd, PERF_EVENT_IOC_ID, (uintptr_t)&opened.id);
    if (code < 0)
        return FAIL_SYSTEM(error, code, "cannot identify %s",
                           sampler->events.items[opened.event].name);
    struct channel *channel = opened.channel;
    AUTO_FREE struct counter *counter = malloc(sizeof *counter);
    if (!counter || !ARRAY_RESERVE(&channel->counters, channel->counters.count + 1) ||
        !map_put(&sampler->counters_by_id, opened.id, (uintptr_t)counter))
        return FAIL_MEMORY(error);
    *counter = opened;
    channel->counters.items[channel->counters.count++] = TAKE(counter);
    return 0;
}

/* Returns the descriptor. */
static int open_counter(struct sampler *sampler, struct channel *channel, size_t position,
                        const struct attach_point *point, int group_fd, tly_error *error)
{
    struct sampled_event *event = &sampler->events.items[position];
    int fd = open_negotiating(event, &(struct placement){point, group_fd});
    if (fd < 0)
        return fd == -ESRCH ? fd : explain(event, point, fd, error);
    int code =
        channel_adopt(sampler, (struct counter){fd, .event = position, .channel = channel}, error);
    if (code < 0)
        kernel_perf_close(fd);
    return code ?: fd;
}

int channel_open_group(struct sampler *sampler, struct channel *channel, size_t leader,
                       const struct attach_point *point, tly_error *error)
{
    int group_fd = open_counter(sampler, channel, leader, point, -1, error);
    TRY(group_fd);
    for (size_t i = leader + 1; i < sampler->events.count; i++) {
        struct sampled_event *member = &sampler->events.items[i];
        if (member->leader != leader)
            break;
        member->attr.inherit = sampler->events.items[leader].attr.inherit;
        TRY(open_counter(sampler, channel, i, point, group_fd, error));
    }
    return 0;
}

static bool is_leader(const struct sampler *sampler, const struct counter *counter)
{
    return sampler->events.items[counter->event].leader == counter->event;
}

int channel_map(struct sampler *sampler, struct channel *channel, size_t pages)
{
    int owner = channel->counters.items[0]->fd;
    TRY(ring_map(&channel->ring, owner, pages));
    sampler->locked_pages += pages + 1;
    ARRAY_EACH (each, &channel->counters) {
        struct counter *counter = *each;
        if (sampler->events.items[counter->event].is_only_read)
            continue;
        if (counter->fd != owner)
            TRY(kernel_perf_ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, owner));
        /* All are polled, since each falls silent when its own tasks have ended. One whose
         * descriptor the program has moved can't be taken out again, so it goes by its ID. */
        struct epoll_event interest = {.events = EPOLLIN, .data.u64 = counter->id};
        if (epoll_ctl(descriptor_checked(sampler->poll_fd), EPOLL_CTL_ADD, counter->fd, &interest))
            return -errno;
    }
    return 0;
}

void channel_stop_polling(const struct sampler *sampler, const struct counter *counter)
{
    epoll_ctl(descriptor_checked(sampler->poll_fd), EPOLL_CTL_DEL, descriptor_checked(counter->fd),
              NULL);
}

static void channel_unmap(struct sampler *sampler, struct channel *channel)
{
    if (!channel->ring.page)
        return;
    ARRAY_EACH (counter, &channel->counters)
        channel_stop_polling(sampler, *counter);
    sampler->locked_pages -= channel->ring.size / getpagesize() + 1;
    ring_unmap(&channel->ring);
}

static bool has_own_stop_event(const struct counter *counter)
{
    return counter->stop_fd >= 0 && counter->stop_fd != counter->fd;
}

int channel_switch(const struct sampler *sampler, const struct channel *channel, bool is_enabled)
{
    unsigned long request = is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    ARRAY_EACH (each, &channel->counters) {
        const struct counter *counter = *each;
        if (counter->is_probe && (is_enabled || counter->fd < 0))
            continue;
        /* No sample may be taken while its stop event is off. */
        if (has_own_stop_event(counter) && is_enabled)
            TRY(kernel_perf_ioctl(counter->stop_fd, request, 0));
        if (is_leader(sampler, counter))
            TRY(kernel_perf_ioctl(counter->fd, request, 0));
        if (has_own_stop_event(counter) && !is_enabled)
            TRY(kernel_perf_ioctl(counter->stop_fd, request, 0));
    }
    return 0;
}

static void update_counter_stats(struct sampler *sampler, struct counter *counter)
{
    struct sampled_event *event = &sampler->events.items[counter->event];
    uint64_t words[1 + 3 * GROUP_LIMIT];
    ssize_t size = kernel_perf_read(counter->fd, words, sizeof words);
    struct counter_reader reader =
        counter_reader_over(event->attr.read_format, cursor_over(words, MAX(size, 0)));
    struct counter_value now;
    sampler->has_lost_descriptor |=
        size == -EBADF || (has_own_stop_event(counter) && !descriptor_is_ours(counter->stop_fd));
    if (!counter_reader_next(&reader, &now))
        return;
    if (now.lost > counter->lost) {
        uint64_t more = now.lost - EXCHANGE(counter->lost, now.lost);
        event->lost += more;
        counter->channel->owner.lost += more;
    }
    if (now.value > counter->count)
        event->count += now.value - EXCHANGE(counter->count, now.value);
}

void channel_update_stats(struct sampler *sampler, struct channel *channel)
{
    ARRAY_EACH (counter, &channel->counters)
        if ((*counter)->fd >= 0 && !sampler->events.items[(*counter)->event].is_only_read)
            update_counter_stats(sampler, *counter);
}

void channels_update_stats(struct sampler *sampler)
{
    ARRAY_EACH (channel, &sampler->channels)
        channel_update_stats(sampler, *channel);
}

static void free_counter(struct sampler *sampler, struct counter *counter)
{
    map_remove(&sampler->counters_by_id, counter->id);
    map_remove(&sampler->counters_by_stop_fd, counter->stop_fd);
    if (has_own_stop_event(counter))
        kernel_perf_close(counter->stop_fd);
    if (!counter->is_probe)
        kernel_perf_close(counter->fd);
    array_free(&counter->changes);
    free(counter);
}

void channel_forget_probes(struct sampler *sampler, struct channel *channel)
{
    struct counter **counters = channel->counters.items;
    for (size_t i = channel->counters.count; i--;)
        if (counters[i]->fd < 0 && ring_room(&channel->ring) == channel->ring.size) {
            free_counter(sampler, counters[i]);
            counters[i] = counters[--channel->counters.count];
        }
}

void channel_remove(struct sampler *sampler, size_t position)
{
    struct channel *channel = sampler->channels.items[position];
    sampler->channels.items[position] = sampler->channels.items[--sampler->channels.count];
    listener_remove(channel->listener);
    channel_unmap(sampler, channel);
    ARRAY_EACH (counter, &channel->counters)
        free_counter(sampler, *counter);
    array_free(&channel->counters);
    free(channel);
}
