/* A call of poll, select, epoll_wait or their kin, which is to be made several times with shorter
 * timeouts. */
#pragma once

#include "translator/linux/scheduler/scheduler.h"

#include <time.h>

enum {
    SELECT_SETS = 3
};

enum poll_kind {
    CALL_POLLS,
    CALL_SELECTS,
    CALL_EPOLLS
};

struct poll_call {
    long number;
    const long *arguments;
    enum poll_kind kind;
    const struct poll_form *form;
    uint64_t deadline;                           /* as program_clock_now counts */
    uint64_t sets[SELECT_SETS][MAX_POLLED / 64]; /* as they were, since select overwrites them */
    size_t set_size;
    long changed_arguments[6];
    struct timespec changed_timeout;
};

/* The functions below take only such calls. */
bool is_poll_call(long number);
/* Returns 0 or the call's failure. */
long poll_call_read(struct poll_call *call, long number, const long arguments[6]);
/* The address of its signal mask, or 0. */
long poll_call_mask(long number, const long arguments[6]);
/* Arguments that make it wait that many nanoseconds. They last until this is next called. */
long *poll_call_for(struct poll_call *call, uint64_t length);
/* False for a select whose sets can't be kept, so that it can be made only once. */
bool poll_call_keep_sets(struct poll_call *call);
void poll_call_write_sets(const struct poll_call *call);
/* Updates the program's timeout, where the kernel would. */
void poll_call_tell_time_left(const struct poll_call *call);
