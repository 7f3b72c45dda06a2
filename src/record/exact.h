/* Records a command under the translator: the cost of each instruction and each path of calls or,
 * with `options->period`, every Nth event.
 *
 * Call exact_recorder_open, target_open, exact_recorder_run, target_close and
 * exact_recorder_close, in that order. */
#pragma once

#include "exact/engine.h"
#include "record/recorder.h"

struct exact_recorder;

/* Sets `spec` up to run its command translated. `options` must outlive the recorder. Call
 * exact_recorder_close even if this fails. */
int exact_recorder_open(struct exact_recorder **recorder, const struct record_options *options,
                        struct exact_options engine, struct target_spec *spec, tly_error *error);
/* Runs the target to its end, and gives the sink the whole recording. Until the target has ended,
 * the sink is called from another thread. */
int exact_recorder_run(struct exact_recorder *recorder, struct target *target,
                       const struct record_sink *sink, tly_error *error);
const struct record_stats *exact_recorder_stats(const struct exact_recorder *recorder);
void exact_recorder_close(struct exact_recorder *recorder);

/* For several recordings of one run, in place of exact_recorder_run. */

int exact_recorder_await(struct exact_recorder *recorder, struct target *target, tly_error *error);
/* Gives the sink a recording of what those tasks have run so far. It carries no names, so its
 * reader needs exact_recorder_object as profile_options.find_opened. */
int exact_recorder_write(struct exact_recorder *recorder, const size_t *tasks, size_t count,
                         const struct record_sink *sink, tly_error *error);
struct object *exact_recorder_object(void *recorder, const char *path, const struct build_id *id);
struct exact_engine *exact_recorder_engine(const struct exact_recorder *recorder);
