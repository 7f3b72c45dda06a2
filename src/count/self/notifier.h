/* A session's notifications. */
#pragma once

#include "base/scope.h"
#include "count/self/subscription.h"
#include "os/process/listener.h"

struct notifier {
    struct listener *listener; /* NULL until something is delivered in the thread */
    int poll_fd;               /* -1 until something is delivered by descriptor */
    uint64_t holder;           /* the self_token of the thread that holds notifications, or 0 */
    size_t count;
    struct subscription subscriptions[]; /* one for each spec */
};

/* Takes NULL. Call it before closing the counters. */
void notifier_close(struct notifier *notifier);

struct notifier_hold {
    struct notifier *notifier; /* NULL if there is nothing to release */
    sigset_t signals;
};

struct notifier_hold notifier_hold(struct notifier *notifier);
void notifier_release(struct notifier_hold *hold);

/* Until the end of the scope, no callback or dispatching thread can start or stop the session or
 * change a period. It nests, takes NULL and is async-signal-safe. */
#define HOLD_NOTIFICATIONS(notifier)                                                               \
    AUTO(notifier_release) struct notifier_hold hold_ = notifier_hold(notifier)
