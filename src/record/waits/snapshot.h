/* Every thread's stack at one moment, as a recording with one sample of WALL_EVENT for each.
 *
 * No thread is stopped: that would make calls such as epoll_wait fail. Blocked threads are read
 * through /proc, and running ones are sampled. */
#pragma once

#include "record/recorder.h"

struct snapshot;

/* `target` is of processes or threads. Whatever it returns, call snapshot_close. */
int snapshot_open(struct snapshot **snapshot, const struct target *target, tly_error *error);
struct recorded_event snapshot_event(void);
int snapshot_take(struct snapshot *snapshot, const struct record_sink *sink, tly_error *error);
/* Sentences on what is missing. */
const struct intern *snapshot_notes(const struct snapshot *snapshot);
/* As recorder_object. */
struct object *snapshot_object(void *snapshot, const char *path, const struct build_id *id);
void snapshot_close(struct snapshot *snapshot);
