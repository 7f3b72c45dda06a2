/* Starting afresh when the code cache is full. Nothing waits for the other threads: the flushing
 * thread begins an empty cache and a new image, and each other thread moves over when it next comes
 * to the translator. A cache is used again once no thread is in it. */
#pragma once

#include "translator/core/thread.h"

/* Flushes if that is due, and moves the calling thread to the current cache. Needs the lock. */
void flush_catch_up(struct thread *thread);
