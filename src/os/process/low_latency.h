#pragma once

#include <stdint.h>

/* What punctual_ask changed. A zeroed one has nothing to restore. */
struct punctuality {
    long slack_ns;
    uint64_t slice_ns;
};

/* Asks that the calling thread be woken on time, even on a busy CPU. It needs no privilege, and
 * gains no more CPU time. Children would inherit it, so restore it before starting one. */
struct punctuality punctual_ask(void);
void punctual_restore(const struct punctuality *earlier);
/* For a thread that must not fall behind. With privilege, it also takes the highest priority. */
void punctual_insist(void);
