#include "os/process/listener.h"

#include "base/scope.h"
#include "os/process/self.h"
#include "os/process/signals.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* They are used again but never freed, so a handler can walk the list with no lock. */
struct listener {
    struct listener *next;
    bool is_taken;
    uint64_t thread;  /* its self_token, its number with BY_NUMBER, or 0 */
    unsigned running; /* handlers that may be in `wake` */
    pid_t pid;
    void (*wake)(void *context);
    void *context;
};

/* Another thread's token can't be had. */
#define BY_NUMBER(pid, tid) (1ULL << 63 | (uint64_t)(pid) << 32 | (uint64_t)(tid))

static struct listener *listeners;
static bool has_any_by_number;
static struct sigaction earlier_action;

#define LOAD_IN_ORDER(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE_IN_ORDER(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void pass_on(int number, siginfo_t *information, void *machine)
{
    if (!is_function(&earlier_action))
        return;
    if (earlier_action.sa_flags & SA_SIGINFO)
        earlier_action.sa_sigaction(number, information, machine);
    else
        earlier_action.sa_handler(number);
}

static void handle_signal(int number, siginfo_t *information, void *machine)
{
    int saved_errno = errno;
    uint64_t numbered =
        LOAD_IN_ORDER(has_any_by_number) ? BY_NUMBER(getpid(), gettid()) : self_token;
    for (struct listener *each = LOAD_IN_ORDER(listeners); each; each = each->next) {
        uint64_t thread = LOAD_IN_ORDER(each->thread);
        if (thread != self_token && thread != numbered)
            continue;
        __atomic_add_fetch(&each->running, 1, __ATOMIC_SEQ_CST);
        if (LOAD_IN_ORDER(each->thread) == thread)
            each->wake(each->context);
        __atomic_sub_fetch(&each->running, 1, __ATOMIC_SEQ_CST);
    }
    errno = saved_errno;
    if (information->si_code != POLL_IN)
        pass_on(number, information, machine);
}

/* A handler that came after ours may call ours, so ours can't in turn pass signals on to it. */
static int install_handler(tly_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool was_installed;
    self_stay_loaded();
    if (forks_register_handlers() < 0)
        return FAIL_MEMORY(error);
    HOLD_LOCK(&lock);
    struct sigaction present;
    sigaction(LISTENER_SIGNAL, NULL, &present);
    if (present.sa_sigaction == handle_signal)
        return 0;
    if (was_installed && is_function(&present) && present.sa_handler != earlier_action.sa_handler) {
        int code = FAIL(error, EBUSY, "the program has replaced libtallyho's handler of SIGURG");
        error_hint(error, "install yours before the first notification or blocking sampler");
        return code;
    }
    was_installed = true;
    earlier_action = present;
    struct sigaction action = {.sa_sigaction = handle_signal,
                               .sa_mask = present.sa_mask,
                               .sa_flags =
                                   SA_SIGINFO | SA_RESTART | (present.sa_flags & SA_ONSTACK)};
    sigaction(LISTENER_SIGNAL, &action, NULL);
    return 0;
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

int listener_add(struct listener **added, pid_t tid, void (*wake)(void *context), void *context,
                 tly_error *error)
{
    TRY(install_handler(error));
    struct listener *listener = *added = take_listener();
    if (!listener)
        return FAIL_MEMORY(error);
    listener->wake = wake;
    listener->context = context;
    listener->pid = getpid();
    if (tid)
        STORE_IN_ORDER(has_any_by_number, true);
    STORE_IN_ORDER(listener->thread, tid ? BY_NUMBER(listener->pid, tid) : self_take_token());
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
