#include "sample/thread_stop.h"

#include "base/random.h"
#include "base/scope.h"
#include "os/clock.h"
#include "os/file/descriptor.h"
#include "os/proc/tasks.h"
#include "os/process/signals.h"
#include "sample/attribute.h"
#include "target/resumer.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

/* One of our own threads may hold a lock that the drain's callback needs, so it gives up. */
static const struct timespec own_thread_patience = {.tv_sec = 10};

struct sampler_hold sampler_lock(struct sampler *sampler)
{
    struct sampler_hold hold = {sampler};
    sigset_t stop_signal = signals_only(LISTENER_SIGNAL);
    if (sampler->options.blocks && !sampler->target)
        pthread_sigmask(SIG_BLOCK, &stop_signal, &hold.signals);
    pthread_mutex_lock(&sampler->lock);
    return hold;
}

void sampler_unlock(const struct sampler_hold *hold)
{
    pthread_mutex_unlock(&hold->sampler->lock);
    if (hold->sampler->options.blocks && !hold->sampler->target)
        signals_restore(&hold->signals);
}

/* Waiting for a drain */

static void wake_waiters(struct sampler *sampler)
{
    syscall(SYS_futex, &sampler->drains_ended, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
}

void thread_stop_end_drain(struct sampler *sampler, uint32_t drain)
{
    sampler->drains_ended = drain;
    sampler->is_drain_overdue = false;
    if (sampler_stops_threads(&sampler->options))
        wake_waiters(sampler);
}

void sampler_release(struct sampler *sampler)
{
    sampler->is_released = true;
    sampler->drains_ended++;
    wake_waiters(sampler);
}

/* Waits for a drain that begins after this call. Safe in a signal handler. */
static void await_drain(struct sampler *sampler, const struct timespec *patience)
{
    uint32_t wanted = sampler->drains_begun + 1;
    if (eventfd_write(descriptor_checked(sampler->request_fd), 1) && errno == EBADF)
        return;
    sampler->stops++;
    for (uint32_t ended; (int32_t)((ended = sampler->drains_ended) - wanted) < 0;) {
        if (sampler->is_released || sampler->is_drain_overdue)
            return;
        if (syscall(SYS_futex, &sampler->drains_ended, FUTEX_WAIT_PRIVATE, ended, patience) &&
            errno == ETIMEDOUT)
            sampler->is_drain_overdue = true;
    }
}

/* This process's threads */

static bool lacks_room(const struct channel *channel)
{
    return ring_room(&channel->ring) < channel->headroom;
}

/* Signals merge, so only the ring can tell whether this one came from its stop event. */
static void wait_in_handler(void *context)
{
    const struct channel *channel = context;
    if (lacks_room(channel) && channel->sampler->drainer != gettid())
        await_drain(channel->sampler, &own_thread_patience);
}

/* Stop events */

bool thread_stop_is_possible(const struct sampled_event *event)
{
    return !event->is_only_read && !attribute_needs_kernel(&event->attr) &&
           (event->attr.exclude_kernel || event->fallbacks.may_omit_kernel);
}

int thread_stop_prepare_event(const struct sampler *sampler, struct sampled_event *event,
                              tly_error *error)
{
    if (!sampler_stops_threads(&sampler->options))
        return 0;
    if (sampler->options.jitter > 0 && event->attr.freq)
        return FAIL(error, EINVAL, "jitter needs a fixed period for %s, and not a frequency",
                    event->name);
    if (event->leader != (size_t)(event - sampler->events.items))
        return FAIL(error, EINVAL, "%s is sampled within a group, so it cannot block or jitter",
                    event->name);
    if (!thread_stop_is_possible(event))
        return FAIL(error, EINVAL,
                    "%s is sampled in the kernel, where no thread can stop to block or jitter",
                    event->name);
    attribute_omit_kernel(&event->attr);
    return 0;
}

static int route_stop_signal(const struct sampler *sampler, int fd, pid_t tid)
{
    return signals_send_from(fd, sampler->target ? SIGSTOP : LISTENER_SIGNAL, tid);
}

/* A separate stop event can skip samples only if it counts exactly as the sampled event does. */
static uint64_t samples_between_stops(const struct sampler *sampler, const struct channel *channel,
                                      const struct perf_event_attr *attr)
{
    bool keeps_step = attr->type == PERF_TYPE_SOFTWARE && !attribute_is_clock(attr) && !attr->freq;
    if (!keeps_step || sampler->options.jitter > 0 || attr->sample_period > UINT32_MAX)
        return 1;
    /* A signal can make a page fault start again, so a stop at every one might never end. */
    uint64_t fewest = attr->sample_period == 1 ? 2 : 1;
    return MAX(channel->ring.size / 2 / attribute_sample_size(attr), fewest);
}

static int open_second_event(const struct perf_event_attr *sampled, uint64_t samples, pid_t tid)
{
    struct perf_event_attr stop_event = attribute_of_dummy();
    stop_event.config = sampled->config;
    stop_event.sample_period = sampled->sample_period * samples;
    stop_event.enable_on_exec = sampled->enable_on_exec;
    return kernel_perf_open(&stop_event, tid, -1, -1, 0);
}

int thread_stop_open(struct sampler *sampler, struct counter *counter, tly_error *error)
{
    if (!sampler_stops_threads(&sampler->options))
        return 0;
    struct channel *channel = counter->channel;
    const struct perf_event_attr *attr = &sampler->events.items[counter->event].attr;
    uint64_t samples = samples_between_stops(sampler, channel, attr);
    channel->headroom = (samples + 1) * attribute_sample_size(attr);
    if (!sampler->target && !channel->listener)
        TRY(listener_add(&channel->listener, channel->owner.tid, wait_in_handler, channel, error));
    int fd = samples > 1 ? open_second_event(attr, samples, channel->owner.tid) : counter->fd;
    counter->stop_fd = MAX(fd, -1);
    int code = fd < 0 ? fd : route_stop_signal(sampler, fd, channel->owner.tid);
    if (code < 0)
        return code == -ESRCH ? code : FAIL_SYSTEM(error, code, "cannot make a thread stop");
    return map_put(&sampler->counters_by_stop_fd, fd, (uintptr_t)counter) ? 0 : FAIL_MEMORY(error);
}

/* Another process's threads */

/* Its thread has just been sampled and is stopped, so the new period runs in full. */
static void draw_period(struct sampler *sampler, struct counter *counter)
{
    uint64_t mean = sampler->events.items[counter->event].attr.sample_period;
    uint64_t spread = (uint64_t)((double)mean * sampler->options.jitter);
    uint64_t period = mean - spread + random_below(&sampler->random, 2 * spread + 1);
    if (ARRAY_PUSH(&counter->changes, (struct period_change){clock_now_ns(), period}) &&
        kernel_perf_ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period) < 0)
        counter->changes.count--;
}

static bool must_wait(struct sampler *sampler, int stop_fd, pid_t tid)
{
    LOCK(sampler);
    struct counter *counter = counter_in(&sampler->counters_by_stop_fd, stop_fd);
    if (counter && sampler->options.jitter > 0)
        draw_period(sampler, counter);
    /* Stop events that fire together send one signal, so check all of the thread's rings. */
    ARRAY_EACH (channel, &sampler->channels)
        if ((*channel)->owner.tid == tid && lacks_room(*channel))
            return true;
    return false;
}

static bool signal_arrived(void *context, const struct followed_task *task, const siginfo_t *info)
{
    struct sampler *sampler = context;
    if (info->si_signo != SIGSTOP || info->si_code != POLL_IN)
        return false;
    if (must_wait(sampler, info->si_fd, task->tid))
        await_drain(sampler, NULL);
    return true;
}

static int task_began(void *context, const struct followed_task *task, tly_error *error)
{
    struct sampler *sampler = context;
    LOCK(sampler);
    resumer_track(sampler->resumer, task->pid, true);
    bool awaits_exec = !task->creator && sampler->target->spec->kind == TARGET_COMMAND;
    int code = sampler_open_thread(sampler, task->pid, task->tid, awaits_exec, error);
    if (code < 0 && code != -ESRCH && !sampler->refusal.code && error)
        sampler->refusal = *error;
    return code == -ESRCH ? 0 : code;
}

static int task_execed(void *context, const struct followed_task *task, pid_t former_tid,
                       tly_error *error)
{
    (void)error;
    struct sampler *sampler = context;
    LOCK(sampler);
    resumer_track(sampler->resumer, task->pid, true);
    ARRAY_EACH (each, &sampler->channels) {
        struct channel *channel = *each;
        if (channel->owner.tid != former_tid || former_tid == task->tid)
            continue;
        channel->owner.tid = task->tid;
        if (sampler_stops_threads(&sampler->options))
            route_stop_signal(sampler, channel->counters.items[0]->stop_fd, task->tid);
    }
    return 0;
}

static void task_ended(void *context, const struct followed_task *task)
{
    struct sampler *sampler = context;
    if (task->tid == task->pid)
        resumer_track(sampler->resumer, task->pid, false);
    if (!task->omission)
        return;
    sampler->omission = task->omission;
    /* The thread lives on, and nobody would take a stop event's SIGSTOP from it. */
    LOCK(sampler);
    ARRAY_EACH (channel, &sampler->channels)
        if ((*channel)->owner.tid == task->tid)
            ARRAY_EACH (counter, &(*channel)->counters)
                fcntl(descriptor_checked((*counter)->stop_fd), F_SETFL,
                      DESCRIPTOR_ASYNC & ~O_ASYNC);
}

/* Only a process with a stop event's SIGSTOP still on its way needs the resumer's SIGCONT. */
static void following_ends(void *context)
{
    struct sampler *sampler = context;
    sampler_switch(sampler, false, NULL);
    LOCK(sampler);
    if (!sampler->resumer)
        return;
    ARRAY_EACH (channel, &sampler->channels)
        resumer_track(sampler->resumer, (*channel)->owner.pid, false);
    ARRAY_EACH (channel, &sampler->channels)
        if (task_signals_read((*channel)->owner.tid).pending & SIGNAL_BIT(SIGSTOP))
            resumer_track(sampler->resumer, (*channel)->owner.pid, true);
}

int thread_stop_observe(struct sampler *sampler, struct target *target, tly_error *error)
{
    if (sampler_stops_threads(&sampler->options))
        TRY(resumer_start(&sampler->resumer, error));
    const struct follow_observer observer = {task_began,     task_execed,    task_ended,
                                             signal_arrived, following_ends, sampler};
    return target_observe(target, &observer, error);
}
