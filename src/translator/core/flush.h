/* Replaces the code cache when it is full. The flushing thread starts an empty cache and a new
 * image without waiting for the other threads, each of which switches over when it next enters the
 * translator. An old cache is reused once no thread is running in it. */
#pragma once

#include "translator/core/thread.h"

/* Flushes if that is due, and moves the calling thread to the current cache. Needs the lock. */
void flush_catch_up(struct thread *thread);
