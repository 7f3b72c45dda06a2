#include "sample/probe.h"

#include "base/scope.h"
#include "sample/attribute.h"
#include "sample/thread_stop.h"

/* A dead thread's channel may linger under the same number, but the kernel refuses its ring. */
static int join_ring(struct sampler *sampler, int fd, size_t event, pid_t tid)
{
    ARRAY_EACH (each, &sampler->channels) {
        struct channel *channel = *each;
        if (channel->owner.tid != tid || channel->counters.items[0]->event != event ||
            kernel_perf_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->counters.items[0]->fd) < 0)
            continue;
        struct counter probe = {fd, .event = event, .is_probe = true, .channel = channel};
        TRY(channel_adopt(sampler, probe, NULL));
        return thread_stop_open(sampler, *ARRAY_LAST(&channel->counters), NULL);
    }
    return -ESRCH; /* it has gone, or its lack of a ring has failed the recording already */
}

static void close_probe(struct sampler *sampler, int fd)
{
    uint64_t id = 0;
    kernel_perf_ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    kernel_perf_ioctl(fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
    struct counter *probe = counter_in(&sampler->counters_by_id, id);
    if (probe) {
        channel_update_stats(sampler, probe->channel);
        map_remove(&sampler->counters_by_stop_fd, probe->stop_fd);
        probe->fd = probe->stop_fd = -1;
    }
    kernel_perf_close(fd);
}

int probe_open(struct sampler *sampler, const struct event *calls, pid_t tid,
               const struct perf_event_attr *aim)
{
    LOCK(sampler);
    size_t event = 0;
    while (sampler->events.items[event].calls != calls)
        event++;
    struct perf_event_attr attr = attribute_aimed_as(sampler->events.items[event].attr, *aim);
    attr.enable_on_exec = false;
    int fd = kernel_perf_open(&attr, tid, -1, -1, 0);
    TRY(fd);
    int code = join_ring(sampler, fd, event, tid);
    if (code < 0)
        close_probe(sampler, fd);
    return code ?: fd;
}

void probe_close(struct sampler *sampler, int fd)
{
    LOCK(sampler);
    close_probe(sampler, fd);
}
