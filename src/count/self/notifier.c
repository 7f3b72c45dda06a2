#include "count/self/notifier.h"

#include "base/sized.h"
#include "count/session.h"
#include "os/file/descriptor.h"
#include "os/process/signals.h"

#include <sys/epoll.h>

#define SUBSCRIPTIONS_EACH(each, notifier)                                                         \
    for (struct subscription * (each) = (notifier)->subscriptions;                                 \
         (each) < (notifier)->subscriptions + (notifier)->count; (each)++)

struct notifier_hold notifier_hold(struct notifier *notifier)
{
    struct notifier_hold hold = {NULL};
    if (!notifier || LOAD(notifier->holder) == self_take_token())
        return hold;
    hold.signals = signals_block_all();
    for (uint64_t none = 0; !__atomic_compare_exchange_n(&notifier->holder, &none, self_token, true,
                                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
         none = 0)
        sched_yield();
    hold.notifier = notifier;
    return hold;
}

void notifier_release(struct notifier_hold *hold)
{
    if (!hold->notifier)
        return;
    __atomic_store_n(&hold->notifier->holder, 0, __ATOMIC_RELEASE);
    signals_restore(&hold->signals);
}

static int deliver(tly_session *session, tly_delivery delivery)
{
    int calls = 0;
    SUBSCRIPTIONS_EACH (each, session->notifier)
        if (each->ring.page && each->options.delivery == delivery && !session_check(session))
            calls += subscription_deliver(each);
    return calls;
}

static void deliver_in_thread(void *session)
{
    deliver(session, TLY_DELIVER_IN_THREAD);
}

static bool is_for_event(const struct subscription *subscription, const char *name)
{
    const struct plan *plan = &subscription->session->own.plan;
    size_t event = plan->specs.items[subscription->spec].event;
    for (size_t i = 0; i <= event; i++) /* of an event that is named twice, only the first */
        if (name && !strcasecmp(plan->events->events.items[i].name, name))
            return i == event;
    return false;
}

static int add_notifier(tly_session *session)
{
    size_t count = session->own.plan.specs.count;
    struct notifier *notifier =
        calloc(1, sizeof *notifier + count * sizeof *notifier->subscriptions);
    if (!notifier)
        return FAIL_MEMORY(&session->error);
    *notifier = (struct notifier){.poll_fd = -1, .count = count};
    for (size_t i = 0; i < count; i++)
        notifier->subscriptions[i] = (struct subscription){session, i};
    session->notifier = notifier;
    return 0;
}

static int route(struct subscription *subscription, tly_error *error)
{
    struct notifier *notifier = subscription->session->notifier;
    if (subscription->options.delivery == TLY_DELIVER_IN_THREAD) {
        if (!notifier->listener)
            TRY(listener_add(&notifier->listener, 0, deliver_in_thread, subscription->session,
                             error));
        return listener_hear(subscription_fd(subscription), error);
    }
    if (notifier->poll_fd < 0)
        notifier->poll_fd = descriptor_claim(epoll_create1(EPOLL_CLOEXEC));
    if (notifier->poll_fd < 0)
        return FAIL_SYSTEM(error, notifier->poll_fd, "cannot make its descriptor");
    /* By edge, or a thread that has ended would keep it readable for ever. */
    struct epoll_event interest = {EPOLLIN | EPOLLET};
    if (epoll_ctl(descriptor_checked(notifier->poll_fd), EPOLL_CTL_ADD,
                  subscription_fd(subscription), &interest))
        return FAIL_SYSTEM(error, errno, "cannot make its descriptor");
    return 0;
}

static int configure(tly_session *session, const char *name, const tly_notify_options *options)
{
    bool has_counter = false;
    SUBSCRIPTIONS_EACH (each, session->notifier) {
        if (is_for_event(each, name)) {
            subscription_configure(each, options);
            has_counter = true;
        }
    }
    if (has_counter)
        return 0;
    ARRAY_EACH (event, &session->events.events)
        if (!strcasecmp(event->name, name))
            return FAIL(&session->error, ENOTSUP, "%s", event->reason ?: "it has no counter");
    return FAIL(&session->error, ENOENT, "it is not among the events given to tly_open");
}

/* Only a counter that was opened with a period can notify, so the counters are opened anew. */
static int rebuild(tly_session *session, const char *name, const tly_notify_options *options)
{
    tly_error *error = &session->error;
    HOLD_NOTIFICATIONS(session->notifier);
    TRY(configure(session, name, options));
    if (session->is_on)
        TRY(own_thread_switch(&session->own, false, error));
    SUBSCRIPTIONS_EACH (each, session->notifier)
        ring_unmap(&each->ring);
    TRY(own_thread_reopen(&session->own, error));
    SUBSCRIPTIONS_EACH (each, session->notifier) {
        if (each->options.callback) {
            TRY(subscription_attach(each, error));
            TRY(route(each, error));
        }
    }
    return session->is_on ? own_thread_switch(&session->own, true, error) : 0;
}

static int add_notification(tly_session *session, const char *name, const tly_notify_options *given)
{
    tly_error *error = &session->error;
    tly_notify_options options;
    TRY(sized_copy(&options, sizeof options, given, "tly_notify_options", error));
    if (!options.callback || (unsigned)options.delivery > TLY_DELIVER_BY_FD)
        return FAIL(error, EINVAL, "give a callback and a known delivery");
    if (!options.period || (options.period | options.later_period) > INT64_MAX)
        return FAIL(error, EINVAL, "a period is from 1 to 2^63 - 1");
    if (options.jitter_percent > 99)
        return FAIL(error, EINVAL, "the jitter is at most 99%%");
    if (options.delivery == TLY_DELIVER_BY_FD && (options.jitter_percent || options.later_period))
        return FAIL(error, EINVAL, "only delivery in the thread can set each period as it begins");
    if (session->other || session->own.token != self_token)
        return FAIL(error, EINVAL, "only a session of the calling thread can notify");
    if (!session->notifier)
        TRY(add_notifier(session));
    return rebuild(session, name, &options);
}

int tly_notify_with(tly_session *session, const char *event, const tly_notify_options *options)
{
    TRY(session_check(session));
    int code = descriptor_explain(add_notification(session, event ?: "", options), &session->error);
    if (code < 0)
        error_prefix(&session->error, "cannot notify on '%s'", event ?: "");
    return code;
}

int tly_notify(tly_session *session, const char *event, uint64_t period, tly_callback *callback,
               void *context)
{
    tly_notify_options options = {sizeof options, callback, context, period};
    return tly_notify_with(session, event, &options);
}

static int check_notifies(const tly_session *session)
{
    TRY(session_check(session));
    return session->notifier ? 0 : -ENOENT;
}

int tly_notify_period(tly_session *session, const char *event, uint64_t period)
{
    TRY(check_notifies(session));
    if (!period || period > INT64_MAX)
        return -EINVAL;
    int code = -ENOENT;
    SUBSCRIPTIONS_EACH (each, session->notifier)
        if (each->ring.page && is_for_event(each, event))
            TRY(code = subscription_set_period(each, period));
    return code;
}

int tly_notify_totals(tly_session *session, const char *event, uint64_t *due, uint64_t *delivered)
{
    TRY(check_notifies(session));
    HOLD_NOTIFICATIONS(session->notifier);
    int code = -ENOENT;
    *due = *delivered = 0;
    SUBSCRIPTIONS_EACH (each, session->notifier) {
        if (each->ring.page && is_for_event(each, event)) {
            *due += subscription_due(each);
            *delivered += each->delivered;
            if (!descriptor_is_ours(subscription_fd(each)))
                return -EBADF;
            code = 0;
        }
    }
    return code;
}

int tly_notify_fd(tly_session *session)
{
    TRY(check_notifies(session));
    int fd = session->notifier->poll_fd;
    return fd < 0 ? -ENOENT : descriptor_is_ours(fd) ? fd : -EBADF;
}

int tly_notify_dispatch(tly_session *session)
{
    int fd = tly_notify_fd(session);
    TRY(fd);
    struct epoll_event edges[session->notifier->count];
    epoll_wait(fd, edges, LENGTH_OF(edges), 0);
    return deliver(session, TLY_DELIVER_BY_FD);
}

void notifier_close(struct notifier *notifier)
{
    if (!notifier)
        return;
    listener_remove(notifier->listener);
    SUBSCRIPTIONS_EACH (each, notifier) {
        if (!each->ring.page || each->session->pid != getpid())
            continue;
        /* A child's copy of the descriptor would keep the signals coming. */
        kernel_perf_ioctl(subscription_fd(each), PERF_EVENT_IOC_DISABLE, 0);
        ring_unmap(&each->ring);
    }
    descriptor_close(&notifier->poll_fd);
    free(notifier);
}
