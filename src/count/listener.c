#include "count/listener.h"

#include "os/self.h"
#include "os/signals.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* They are used again but never freed, so a handler can walk the list with no lock. */
struct listener {
    struct listener *next;
    bool is_taken;
    uint64_t thread;  /* its self_token, or 0 */
    unsigned running; /* handlers that may be in `wake` */
    pid_t pid;
    void (*wake)(void *context);
    void *context;
};

static struct listener *listeners;
static struct sigaction earlier_action;

#define LOAD_IN_ORDER(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE_IN_ORDER(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

static void pass_on(int number, siginfo_t *information, void *machine)
{
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN)
        return;
    if (earlier_action.sa_flags & SA_SIGINFO)
        earlier_action.sa_sigaction(number, information, machine);
    else
        earlier_action.sa_handler(number);
}

static void handle_signal(int number, siginfo_t *information, void *machine)
{
    int saved_errno = errno;
    for (struct listener *each = LOAD_IN_ORDER(listeners); each; each = each->next) {
        if (LOAD_IN_ORDER(each->thread) != self_token)
            continue;
        __atomic_add_fetch(&each->running, 1, __ATOMIC_SEQ_CST);
        if (LOAD_IN_ORDER(each->thread) == self_token)
            each->wake(each->context);
        __atomic_sub_fetch(&each->running, 1, __ATOMIC_SEQ_CST);
    }
    errno = saved_errno;
    if (information->si_code != POLL_IN)
        pass_on(number, information, machine);
}

static void install_handler(void)
{
    self_stay_loaded();
    sigaction(LISTENER_SIGNAL, NULL, &earlier_action);
    struct sigaction action = {.sa_sigaction = handle_signal,
                               .sa_mask = earlier_action.sa_mask,
                               .sa_flags = SA_SIGINFO | SA_RESTART |
                                           (earlier_action.sa_flags & SA_ONSTACK)};
    sigaction(LISTENER_SIGNAL, &action, NULL);
}

static struct listener *take_listener(void)
{
    for (struct listener *each = LOAD_IN_ORDER(listeners); each; each = each->next)
        if (!__atomic_exchange_n(&each->is_taken, true, __ATOMIC_SEQ_CST))
            return each;
    struct listener *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    *added = (struct listener){LOAD_IN_ORDER(listeners), .is_taken = true};
    while (!__atomic_compare_exchange_n(&listeners, &added->next, added, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        continue;
    return added;
}

int listener_add(struct listener **added, void (*wake)(void *context), void *context,
                 tly_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    struct listener *listener = *added = take_listener();
    if (!listener)
        return FAIL_MEMORY(error);
    listener->wake = wake;
    listener->context = context;
    listener->pid = getpid();
    STORE_IN_ORDER(listener->thread, self_take_token());
    return 0;
}

int listener_hear(int fd, tly_error *error)
{
    int code = signals_send_from(fd, LISTENER_SIGNAL, gettid());
    return code < 0 ? FAIL_SYSTEM(error, code, "cannot direct its signal to this thread") : 0;
}

void listener_remove(struct listener *listener)
{
    if (!listener)
        return;
    STORE_IN_ORDER(listener->thread, 0);
    if (listener->pid != getpid()) /* a handler that was running at the fork never returns here */
        return;
    while (LOAD_IN_ORDER(listener->running))
        sched_yield();
    STORE_IN_ORDER(listener->is_taken, false);
}
