/* Telling an x86 instruction that reads memory and writes it back from one that only writes. */
#pragma once

#include "object/zydis.h"

#include <sys/types.h>

/* 1 if the thread's instruction that ends at `end` is such an update, and 0 if not. It opens
 * `zydis` if that is closed. */
int updates_look_before(struct zydis *zydis, pid_t tid, uint64_t end, tly_error *error);
