#include "base/forks.h"

#include "base/atomic.h"

#include <pthread.h>

/* Sections are its readers, and fork is its writer. Busy threads must not put a fork off for ever.
 */
static pthread_rwlock_t sections = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static THREAD_LOCAL int depth;
static int register_failure;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&sections);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&sections);
}

static void in_child(void)
{
    sections = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void add_handlers(void)
{
    register_failure = pthread_atfork(before_fork, in_parent, in_child);
}

int forks_register_handlers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
    return -register_failure;
}

int forks_hold_off(void)
{
    if (!depth)
        pthread_rwlock_rdlock(&sections);
    return depth++;
}

void forks_allow(const int *hold)
{
    depth = *hold;
    if (!depth)
        pthread_rwlock_unlock(&sections);
}
