/* Finds when a followed thread last went to sleep, which is the only way to tell how much of an
 * interrupted system call's timeout has passed. The kernel logs the thread's context switches to a
 * one-page ring buffer in overwrite mode, so nothing has to read it until it is needed. */
#pragma once

#include "os/perf/kernel.h"

/* A zeroed one is closed. */
struct sleep_log {
    struct perf_event_mmap_page *page;
};

/* Leaves it closed if the kernel refuses, or the logs have used their share of locked memory. */
void sleep_log_open(struct sleep_log *log, pid_t tid);
void sleep_log_close(struct sleep_log *log);

struct sleep {
    uint64_t began_ns, ended_ns; /* clock_now_ns; 0 if there was none */
};

/* The sleep from which a stopped thread woke just before its stop. `since_ns` is when the thread
 * was last let run, or the log was opened. A sleep that is older than the log begins there. */
struct sleep sleep_log_last(const struct sleep_log *log, uint64_t since_ns);
