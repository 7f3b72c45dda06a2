/* Lets our events and the kernel's share a ring. Only the kernel can write to a ring of its own, so
 * the program gets one of ours, and the kernel's is mapped out of its sight. After each system
 * call, this process moves that ring's records over. */
#pragma once

#include "translator/instruments/pmu/events.h"

/* PERF_EVENT_IOC_SET_OUTPUT, where at least one of the two is ours. Returns 0 or -errno. */
int relay_redirect(struct event *event, struct event *output);

/* These two are called without the lock. The second is for the child of a fork. */
void relays_run(void);
void relays_forget(void);
