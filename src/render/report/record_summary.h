/* The summary that `record` prints when it ends. */
#pragma once

#include "record/recorder.h"

#include <stdio.h>

void record_summary_write(FILE *out, const struct record_stats *stats, const char *path,
                          uint64_t size);
