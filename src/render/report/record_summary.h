/* What `record` says when it ends. */
#pragma once

#include "record/recorder.h"

#include <stdio.h>

void record_summary_write(FILE *out, const struct record_stats *stats,
                          const struct recorded_event *events, const char *path, uint64_t size);
void record_summary_write_exact(FILE *out, uint64_t instructions, uint64_t period, const char *path,
                                uint64_t size);
