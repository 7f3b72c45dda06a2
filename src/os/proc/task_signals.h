/* What another thread has pending, and what it would do with a signal. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

struct task_signals {
    uint64_t pending; /* for it or for its process */
    uint64_t handled;
    uint64_t ignored; /* by its choice or by default */
};

/* All are empty if the thread has gone. */
struct task_signals task_signals_read(pid_t tid);
