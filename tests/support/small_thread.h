/* For measured programs that start thousands of threads. */
#pragma once

#include <pthread.h>
#include <unistd.h>

enum {
    EXIT_NO_ROOM = 3
};

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &small, function, argument))
        _exit(EXIT_NO_ROOM);
    return thread;
}
