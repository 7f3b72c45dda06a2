/* Scope guards: a variable declared with one is released when it goes out of scope. */
#pragma once

#include "base/forks.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `AUTO(map_free) struct map seen = {0};` calls map_free(&seen). */
#define AUTO(release) __attribute__((cleanup(release), unused))

/* Defines `name`, a guard that calls `release` on a pointer unless it is NULL. */
#define DEFINE_GUARD(name, type, release)                                                          \
    __attribute__((unused)) static inline void name(__typeof__(type) *pointer)                     \
    {                                                                                              \
        if (*pointer)                                                                              \
            release(*pointer);                                                                     \
    }

static inline void guard_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void guard_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

DEFINE_GUARD(guard_fclose, FILE *, fclose)
DEFINE_GUARD(guard_closedir, DIR *, closedir)

#define AUTO_FREE AUTO(guard_free)
#define AUTO_CLOSE AUTO(guard_close)
#define AUTO_FCLOSE AUTO(guard_fclose)
#define AUTO_CLOSEDIR AUTO(guard_closedir)

DEFINE_GUARD(guard_unlock, pthread_mutex_t *, pthread_mutex_unlock)

/* Holds the mutex to the end of the scope. No child of fork finds it held; see forks.h. */
#define HOLD_LOCK(mutex)                                                                           \
    HOLD_OFF_FORKS;                                                                                \
    AUTO(guard_unlock) pthread_mutex_t *held_ = (mutex);                                           \
    pthread_mutex_lock(held_)

#define EXCHANGE(variable, replacement)                                                            \
    ({                                                                                             \
        __typeof__(variable) old_ = (variable);                                                    \
        (variable) = (replacement);                                                                \
        old_;                                                                                      \
    })

/* Take the value out of a guarded variable, so that it outlives the scope. */
#define TAKE(pointer) EXCHANGE(pointer, NULL)
#define TAKE_FD(fd) EXCHANGE(fd, -1)
